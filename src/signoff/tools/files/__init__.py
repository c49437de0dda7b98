"""Listing, searching, reading, writing and editing files, within the folders of a kit."""

import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from signoff.core.contract import Item
from signoff.core.errors import UsageError, listed
from signoff.inputs.documents import read_document
from signoff.inputs.text import FileError, read_text
from signoff.roster.kits import Files
from signoff.roster.team import Team
from signoff.roster.tool import Excerpt
from signoff.tools.files import disk
from signoff.tools.files.edits import edited
from signoff.tools.files.folders import Folders, Place
from signoff.tools.supplies import Site, Supply, shared

MOST_FILES = 20_000
MOST_MATCHES = 1_000
MOST_CHARACTERS = 1_000_000
LONGEST_LINE = 400

_changing = threading.Lock()
"""Two edits of one file at once would lose one of them."""


def lacking(kit: Files, team: Team) -> str | None:
    for key in ("read", "write"):
        if getattr(kit, key) is None:
            return f"No folder is named for `{key}`. Name one in the team file, or with --set."
    return None


@asynccontextmanager
async def opened(kit: Files, site: Site) -> AsyncIterator[Supply]:
    tools = _Tools(kit, site)
    yield shared([kit.tool(getattr(tools, name)) for name in kit.conducts])


class _Tools:
    """A model reads the docstrings of the public methods."""

    def __init__(self, kit: Files, site: Site) -> None:
        self._kit, self._site = kit, site

    def list_files(self, path: str = "") -> str:
        """List all files, or those in one folder."""
        files, faults = self._files(path)
        return _with_faults([*map(str, files)] or ["There are no files."], faults)

    def search_files(self, words: str, path: str = "") -> str:
        """Find the lines that hold all of these words."""
        if not (wanted := words.lower().split()):
            raise UsageError("Give a word to search for.")
        files, faults = self._files(path)
        found: list[str] = []
        searched = 0
        for file in files:
            try:
                document = self._read(file)
            except UsageError:
                faults.append(str(file))
                continue
            searched += 1
            faults += [f"a part of {file}"] * bool(document.unread)
            matches = islice(_matches(document.text, wanted), MOST_MATCHES + 1)
            found += (f"{file}:{line}" for line in matches)
            if len(found) > MOST_MATCHES:
                raise UsageError(f"Over {MOST_MATCHES:,} lines match. Add a word, or give a path.")
        return _with_faults(found or [f"No line matches. Files searched: {searched}."], faults)

    def read_file(self, path: str, first_line: int = 1, last_line: int | None = None) -> str:
        """Read a file."""
        place = self._folders.to_read(path)
        if not (document := self._read(place)).text.strip():
            return f"{place} is empty."
        lines = document.text.removesuffix("\n").split("\n")
        start = max(first_line, 1) - 1
        if not (chosen := lines[start : last_line if last_line and last_line > 0 else None]):
            raise UsageError(f"{place} has the lines 1 to {len(lines)}.")
        if len(text := "\n".join(chosen)) > MOST_CHARACTERS:
            raise UsageError(
                f"That is over {MOST_CHARACTERS:,} characters. {place} has {len(lines)} lines: "
                "give first_line and last_line, or search it."
            )
        text = text if text.strip() else "Those lines are blank."
        return Excerpt(_with_faults([text], [document.unread])) if document.unread else text

    def write_file(self, path: str, text: str) -> str:
        """Write a whole file."""
        place = self._folders.to_write(path)
        with _changing:
            disk.write(place, text.encode())
        return f"Wrote {len(text)} characters to {place}."

    def edit_file(self, path: str, old: str, new: str) -> str:
        """Replace text that occurs exactly once in a file."""
        place = self._folders.to_write(path)
        if (meant := self._folders.to_read(path)) != place:
            raise UsageError(f"There is no {place} in the workspace. Did you mean '{meant}'?")
        with _changing:
            data, line = edited(str(place), disk.read(place), old, new)
            disk.write(place, data)
        return f"Edited {place} at line {line}."

    @cached_property
    def _folders(self) -> Folders:
        return Folders(self._site.workspace(), self._kit.read or (), self._kit.write or ())

    def _files(self, path: str) -> tuple[list[Place], list[str]]:
        """The files, and the folders that cannot be listed."""
        folders = self._folders
        if path.strip() in ("", ".", "./", "/", "*"):
            tops = [Place(root, root.folder) for root in folders.roots]
        else:
            tops = [folders.to_read(path)]
        files: set[Place] = set()
        faults: list[str] = []
        for found in (found for top in tops for found in disk.files_at(folders, top)):
            if isinstance(found, Place):
                files.add(found)
            else:
                faults.append(str(found))
            if len(files) > MOST_FILES:
                raise UsageError(f"There are over {MOST_FILES:,} files. Give a folder as the path.")
        return sorted(files, key=lambda one: (not one.root.is_workspace, str(one))), faults

    def _read(self, place: Place) -> Item:
        """From a copy, because a reader that took the path would follow a link put there."""
        with TemporaryDirectory() as scratch:
            copy = Path(scratch, place.path.name or "file")
            copy.write_bytes(disk.read(place))
            if place.root.writable and copy.suffix.lower() != ".pdf":
                # What could be edited is shown as it is written: UTF-8 text, even if it is HTML,
                # though not a PDF, which may be all ASCII.
                with suppress(FileError):
                    return Item(id=str(place), text=read_text(copy))
            try:
                document = read_document(copy, self._site.encoding)
            except FileError as error:
                raise UsageError(f"{place}: {error.reason}") from None
        if document.image:
            raise UsageError(f"{place} is an image, and this tool reads only text.")
        return document


def _matches(text: str, wanted: list[str]) -> Iterator[str]:
    for number, line in enumerate(text.split("\n"), 1):
        lowered = line.lower()
        if all(word in lowered for word in wanted):
            is_long = len(line) > LONGEST_LINE
            start = max(0, lowered.index(wanted[0]) - LONGEST_LINE // 2) if is_long else 0
            yield f"{number}: {line[start : start + LONGEST_LINE].strip()}"


def _with_faults(lines: list[str], faults: list[str]) -> str:
    """What was passed over is named, so that it is not taken for absence."""
    return "\n".join([*lines, f"Could not be read: {listed(faults)}"] if faults else lines)
