"""The `files` kit: list, search, read, write and edit files within the kit's folders."""

import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from difflib import get_close_matches
from functools import cached_property
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from signoff.config.team import Team
from signoff.config.tools import DocumentText, Excerpt, Files
from signoff.core.contract import Item, describe_unread
from signoff.core.errors import UsageError, listed
from signoff.inputs.documents import read_document
from signoff.inputs.text import FileError, decoded
from signoff.tools.files.folders import Folders, Place, files_at, read_bytes, write_bytes
from signoff.tools.kits import KitContext, ToolFactory, same_tools

MOST_FILES = 20_000
MOST_MATCHES = 1_000
MOST_CHARACTERS = 1_000_000
LONGEST_LINE = 400

_changing = threading.Lock()
"""Two edits of one file at once would lose one of them."""

MOST_LINES_COMPARED = 5_000


def lacking(kit: Files, team: Team) -> str | None:
    for key in ("read", "write"):
        if getattr(kit, key) is None:
            return f"No folder is named for `{key}`. Name one in the team file, or with --set."
    return None


@asynccontextmanager
async def opened(kit: Files, context: KitContext) -> AsyncIterator[ToolFactory]:
    tools = _Tools(kit, context)
    yield same_tools([kit.tool(getattr(tools, name)) for name in kit.tool_traits])


class _Tools:
    """A model reads the docstrings of the public methods."""

    def __init__(self, kit: Files, context: KitContext) -> None:
        self._kit, self._context = kit, context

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
        unread = describe_unread(document.unread)
        read = Excerpt(_with_faults([text], [unread])) if unread else DocumentText(text)
        skipped = sum(len(line) + 1 for line in lines[:start])
        read.places = _places_within(document, skipped, skipped + len(text))
        return read

    def write_file(self, path: str, text: str) -> str:
        """Write a whole file."""
        place = self._folders.to_write(path)
        with _changing:
            write_bytes(place, text.encode())
        return f"Wrote {len(text)} characters to {place}."

    def edit_file(self, path: str, old: str, new: str) -> str:
        """Replace text that occurs exactly once in a file."""
        place = self._folders.to_write(path)
        if (meant := self._folders.to_read(path)) != place:
            raise UsageError(f"There is no {place} in the workspace. Did you mean '{meant}'?")
        with _changing:
            data, line = _edited(str(place), read_bytes(place), old, new)
            write_bytes(place, data)
        return f"Edited {place} at line {line}."

    @cached_property
    def _folders(self) -> Folders:
        workspace, home = self._context.workspace(), self._context.environment().home
        return Folders(workspace, self._kit.read or (), self._kit.write or (), home)

    def _files(self, path: str) -> tuple[list[Place], list[str]]:
        """The files, and the folders that cannot be listed."""
        folders = self._folders
        if path.strip() in ("", ".", "./", "/", "*"):
            tops = [Place(root, root.folder) for root in folders.roots]
        else:
            tops = [folders.to_read(path)]
        files: set[Place] = set()
        faults: list[str] = []
        for found in (found for top in tops for found in files_at(folders, top)):
            if isinstance(found, Place):
                files.add(found)
            else:
                faults.append(str(found))
            if len(files) > MOST_FILES:
                raise UsageError(f"There are over {MOST_FILES:,} files. Give a folder as the path.")
        return sorted(files, key=lambda one: (not one.root.is_workspace, str(one))), faults

    def _read(self, place: Place) -> Item:
        """From a copy, because a reader that took the path would follow a link put there."""
        from signoff.inputs import mail  # which takes long to import, and few runs need

        data = read_bytes(place)
        if place.root.writable and place.path.suffix.lower() not in (".pdf", *mail.ENDINGS):
            # What could be edited is shown as it is written: UTF-8 text, even if it is HTML,
            # though not a PDF or an e-mail, which may be all ASCII.
            with suppress(FileError):
                return Item(id=str(place), text=decoded(place.path, data, None))
        with TemporaryDirectory() as scratch:
            copy = Path(scratch, place.path.name or "file")
            copy.write_bytes(data)
            try:
                document = read_document(copy, self._context.encoding)
            except FileError as error:
                raise UsageError(f"{place}: {error.reason}") from None
        if document.image:
            raise UsageError(f"{place} is an image, and this tool reads only text.")
        return document


def _places_within(document: Item, start: int, end: int) -> list[tuple[int, str]]:
    """The places of `document.text[start:end]`, by their offsets in that."""
    places = {max(0, at - start): name for at, name in document.places or () if at < end}
    return [*places.items()]


def _matches(text: str, wanted: list[str]) -> Iterator[str]:
    for number, line in enumerate(text.split("\n"), 1):
        lowered = line.lower()
        if all(word in lowered for word in wanted):
            is_long = len(line) > LONGEST_LINE
            start = max(0, lowered.index(wanted[0]) - LONGEST_LINE // 2) if is_long else 0
            yield f"{number}: {line[start : start + LONGEST_LINE].strip()}"


def _with_faults(lines: list[str], faults: list[str]) -> str:
    """Name the files that were skipped, or the model would assume that they have no match."""
    return "\n".join([*lines, f"Could not be read: {listed(faults)}"] if faults else lines)


def _edited(name: str, data: bytes, old: str, new: str) -> tuple[bytes, int]:
    """Replace one exact match, and change no other byte. Returns the new content and the line."""
    try:
        text = data.decode()
    except UnicodeDecodeError:
        raise UsageError(f"{name} is not UTF-8 text, so it can only be written whole.") from None
    if not old:
        raise UsageError("`old` is empty. Give the text to replace.")
    if "\r\n" in text and text.count("\r\n") == text.count("\n"):
        # The model was shown `\n` for each line end.
        old, new = (part.replace("\r\n", "\n").replace("\n", "\r\n") for part in (old, new))
    if (first := text.find(old)) < 0:
        raise UsageError(f"{name} does not hold that text. {_nearest(text, old)}")
    line = text.count("\n", 0, first) + 1
    if (second := text.find(old, first + 1)) >= 0:
        again = text.count("\n", 0, second) + 1
        raise UsageError(
            f"That text is in {name} more than once, as at the lines {line} and {again}. "
            "Give more of the text around it."
        )
    return text.replace(old, new).encode(), line


def _nearest(text: str, old: str) -> str:
    lines = [line.strip()[:200] for line in text.split("\n", MOST_LINES_COMPARED)]
    if close := get_close_matches(old.strip().split("\n")[0].strip()[:200], lines, n=1):
        return f"Copy it exactly, spaces included. Line {lines.index(close[0]) + 1} is: {close[0]}"
    return "Read the file, and copy the text exactly."
