"""Values that a team file declares, that `--set` gives, and that `${NAME}` refers to."""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from signoff.core.contract import Record
from signoff.core.errors import UsageError
from signoff.inputs.text import read_text

_REFERENCE = re.compile(r"\$\{([\w-]+)\}")


class Setting(Record, coerce_numbers_to_str=True):
    """A value that whoever runs the team may give, with `--set NAME=VALUE`."""

    about: str = ""
    kind: Literal["text", "document", "folder", "command"] = "text"
    """document: a file, whose text is the value, or else the text itself.
    folder: relative to where the run starts. command: split into arguments as a shell would."""
    value: str | None = None
    """The default, in which a path is relative to the team file."""
    choices: list[str] | None = None
    required: bool = False
    """A run cannot start without it."""

    def given(self, name: str, typed: str, encoding: str | None, base: Path = Path()) -> str:
        """The value to store in the ledger: a document's text, or a folder's absolute path."""
        if self.choices and typed not in self.choices:
            raise UsageError(f"Set {name} to {' or '.join(self.choices)}, not {typed!r}.")
        path = base / os.path.expanduser(typed)  # noqa: PTH111 (never raises)
        if not typed.strip():
            raise UsageError(f"--set {name} has no value. {self.about}".strip())
        # One word is a file's name, so that a typo in it is not taken for the text.
        if self.kind == "document" and (len(typed.split()) == 1 or os.path.lexists(path)):
            return read_text(path, encoding)
        if self.kind == "folder":
            if not os.path.isdir(path):  # noqa: PTH112 (never raises)
                raise UsageError(f"There is no folder {typed}, for the setting {name}.")
            return str(path.resolve())
        if self.kind == "command":
            _check_command(name, typed)
        return typed


def _check_command(name: str, typed: str) -> None:
    try:
        words = shlex.split(typed)
    except ValueError as error:
        raise UsageError(f"The setting {name} is not a command: {str(error).lower()}.") from None
    if marks := [word for word in words if word in ("|", "||", "&&", ";", ">", ">>", "<")]:
        raise UsageError(
            f"The setting {name} has {marks[0]}, but no shell reads it. Put the steps in a script."
        )


def filled(data: Any, settings: Mapping[str, Setting]) -> Any:
    """The data of a team file, with its references replaced. Other `${…}` stay as they are.

    A lone reference to a setting with no value is null, or in a list nothing.
    """
    if isinstance(data, dict):
        return {key: filled(value, settings) for key, value in data.items()}
    if isinstance(data, list):
        return [one for value in data for one in _in_a_list(value, settings)]
    if not isinstance(data, str):
        return data
    if (lone := _lone(data, settings)) and lone.value is None:
        # Only `check` gets far without a required one.
        return data if lone.required and lone.kind != "folder" else None
    return _REFERENCE.sub(
        lambda found: settings[found[1]].value or "" if found[1] in settings else found[0], data
    )


def _in_a_list(value: Any, settings: Mapping[str, Setting]) -> list[Any]:
    if (lone := _lone(value, settings)) is None:
        return [filled(value, settings)]
    if lone.value is None:
        return [value] if lone.required and lone.kind != "folder" else []
    return shlex.split(lone.value) if lone.kind == "command" else [lone.value]


def _lone(value: Any, settings: Mapping[str, Setting]) -> Setting | None:
    found = _REFERENCE.fullmatch(value) if isinstance(value, str) else None
    return settings.get(found[1]) if found else None
