"""Skills: folders with a SKILL.md, in the Agent Skills format (agentskills.io).

Real skills bend the format, and its guide for clients says to load them anyway. So a name need not
be in lower case or match its folder, and keys of other programs are ignored.
"""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from hashlib import file_digest
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from signoff.config.references import Located
from signoff.config.tools import as_list, existing
from signoff.config.yaml_file import YamlFile
from signoff.core.encoding import digest
from signoff.core.errors import UsageError
from signoff.inputs.text import read_text

FILE = "SKILL.md"
SKILL_TOOLS = ("load_skill", "read_skill_file")
LONGEST = {"name": 64, "description": 4096}
"""The format allows 1,024 characters for a description, but some published skills have more."""
MOST_FILES, MOST_BYTES = 10_000, 200 * 2**20

_FRONT_MATTER = re.compile(r"(\s*)---[ \t]*(\n.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_BARE_VALUE = re.compile(r"^([\w-]+:[ \t]+)([^\s|>\"'].*(?:\n[ \t]+\S.*)*)", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Skill:
    name: str
    description: str
    body: str
    files: dict[str, Path]
    """By their paths within the skill. No other file is read, or shown to a script."""
    is_on_request: bool
    """Its author does not want a model to pick it unasked."""


def load(folders: Sequence[Path]) -> list[Skill]:
    """Each folder is a skill, or holds skills. Of two with one name, the later is kept."""
    try:
        return [*{one.name: one for folder in folders for one in _skills_in(folder)}.values()]
    except OSError as error:
        raise UsageError(f"Cannot read {error.filename}: {error.strerror}.") from None


def fingerprint(folders: Sequence[Path]) -> str:
    """A digest of the skills' files as they are now, wherever they are kept."""
    return digest([{name: _hash(file) for name, file in s.files.items()} for s in load(folders)])


def _hash(file: Path) -> str:
    with file.open("rb") as opened:
        return file_digest(opened, "sha256").hexdigest()


def _skills_in(folder: Path) -> list[Skill]:
    if main := _main_file(folder):
        return [_read(main)]
    inside = sorted(one for one in folder.iterdir() if one.is_dir() and not _is_left_out(one.name))
    if not (found := [*map(_read, filter(None, map(_main_file, inside)))]):
        raise UsageError(f"there is no {FILE} in {folder}, or in a folder directly inside it.")
    return [one for one in found if not one.is_on_request]


def _main_file(folder: Path) -> Path | None:
    return next((folder / name for name in (FILE, FILE.lower()) if (folder / name).is_file()), None)


def _read(main: Path) -> Skill:
    files, text = _files(main.parent), read_text(main)
    if main.name not in files:
        raise UsageError(f"{main} is a link out of its folder. Link the whole folder instead.")
    if not (found := _FRONT_MATTER.match(text)):
        raise UsageError(f"{main}:1: put `name:` and `description:` first, between two --- lines.")
    front = _front_matter(main, found[1] + found[2])
    keys = front.data() if front.tree else None
    keys = keys if isinstance(keys, dict) else {}
    name, description = (_text(front, keys, key) for key in LONGEST)
    if not (name := "-".join(re.findall(r"[^\W_]+", name.lower()))):
        raise UsageError(f"{main}:{front.locate(('name',))[0]}: a name has letters or digits.")
    body = text[found.end() :].strip()
    if needs := keys.get("compatibility"):
        body = f"It needs: {needs}\n\n{body}"
    return Skill(name, description, body, files, keys.get("disable-model-invocation") is True)


def _front_matter(main: Path, text: str) -> YamlFile:
    """Other programs take a colon in a bare value, as in `description: Use when: …`."""
    try:
        return YamlFile(main, None, "a skill's front matter", text=text)
    except UsageError:
        quoted = _BARE_VALUE.sub(lambda one: one[1] + json.dumps(one[2], ensure_ascii=False), text)
        with suppress(UsageError):
            return YamlFile(main, None, "a skill's front matter", text=quoted)
        raise


def _text(front: YamlFile, keys: dict[str, Any], key: str) -> str:
    value, where = keys.get(key), f"{front.path}:{front.locate((key,))[0]}"
    if not (isinstance(value, str) and value.strip()):
        raise UsageError(f"{where}: give the skill a `{key}`, as text.")
    if len(value := " ".join(value.split())) > LONGEST[key]:
        raise UsageError(f"{where}: its {key} may have {LONGEST[key]:,} characters.")
    return value


def _files(folder: Path) -> dict[str, Path]:
    files, size, home = {}, 0, folder.resolve()
    for file in _walk(home):
        real = Path(os.path.realpath(file))
        if not (real.is_relative_to(home) and real.is_file()):
            continue
        if any(map(_is_left_out, real.relative_to(home).parts)):
            continue
        files[file.relative_to(home).as_posix()] = real
        size += real.stat().st_size
        if len(files) > MOST_FILES or size > MOST_BYTES:
            most = f"{MOST_FILES:,} files and {MOST_BYTES // 2**20} MiB"
            raise UsageError(f"{folder}: a skill may have {most}. Move out what it does not need.")
    return files


def _walk(folder: Path) -> Iterator[Path]:
    for one in sorted(one for one in folder.iterdir() if not _is_left_out(one.name)):
        yield from _walk(one) if one.is_dir() and not one.is_symlink() else [one]


def _is_left_out(name: str) -> bool:
    """A hidden file, such as .env or .git, may hold keys."""
    return name.startswith(".") or name == "__pycache__"


def _valid(folders: list[Path]) -> list[Path]:
    existing(folders)
    try:
        load(folders)
    except UsageError as error:
        raise ValueError(str(error)) from None
    return folders


SkillFolders = Annotated[
    list[Located],
    BeforeValidator(lambda value: as_list(value) or [], json_schema_input_type=str | list[str]),
    AfterValidator(_valid),
]
