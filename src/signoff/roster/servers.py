"""An MCP server, in the shape that other MCP clients read."""

import os
import re
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from signoff.core.contract import Record
from signoff.roster.references import Located

_VARIABLE = re.compile(r"\$\{(?P<name>\w+)(?::-(?P<default>[^}]*))?\}")


class McpServer(Record, coerce_numbers_to_str=True):
    """A program that speaks MCP on stdio, or the URL of one. `${VAR}` is read as it starts."""

    type: Literal["stdio", "http", "streamable-http"] | None = None
    command: str | None = None
    args: list[str] = Field(default_factory=list)
    env: dict[str, str] = Field(default_factory=dict)
    cwd: Located = Field(Path(), validate_default=True)
    url: str | None = None
    headers: dict[str, str] = Field(default_factory=dict)
    timeout: float = Field(60, gt=0)
    """Seconds to wait for it to start, and for each call."""
    trusted: bool = False
    """Believe its hints about what its tools do."""

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either a `command` or a `url`")
        if self.command and (self.headers or self.type not in (None, "stdio")):
            raise ValueError("a server with a `command` has the `type` stdio, and no `headers`")
        if self.url and (self.args or self.env or self.type == "stdio"):
            raise ValueError("a server with a `url` has the `type` http, and no `args` or `env`")
        return self

    @property
    def unset(self) -> list[str]:
        """The variables that it needs and the environment lacks."""
        needed = {found["name"] for found in self._references() if found["default"] is None}
        return sorted(needed - os.environ.keys())

    @property
    def secrets(self) -> set[str]:
        """The variables that it refers to, but for those that only say where files are.

        To strike the value of HOME from the ledger would spoil every path in it.
        """
        names = {found["name"] for found in self._references()}
        return {name for name in names - {"PATH"} if not _is_a_place(os.environ.get(name, ""))}

    def _references(self) -> list[re.Match[str]]:
        texts = [self.command, self.url, *self.args, *self.env.values(), *self.headers.values()]
        return [found for text in texts for found in _VARIABLE.finditer(text or "")]


def expanded(text: str) -> str:
    """With the values of its variables. As in a shell, a default replaces an empty one too."""
    return _VARIABLE.sub(lambda one: os.environ.get(one["name"]) or one["default"] or "", text)


def _is_a_place(value: str) -> bool:
    return Path(value).is_absolute() and os.path.exists(value)  # noqa: PTH110 (never raises)
