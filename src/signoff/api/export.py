"""Exports a result, and checks that this will not overwrite a file that matters.

An input of the run, the ledger and a workbook that a reviewer has saved are never replaced. An
earlier result is replaced only by one that is at least as good. Any other file is replaced only by
a signed-off result, and only if the run cannot have used it. What a tool has read cannot be known,
so any tool call rules that out.
"""

import glob
import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path

from signoff.api import scope
from signoff.core.errors import UsageError
from signoff.core.events import Origin, RunResumed, RunStarted, StepStarted
from signoff.core.result import Result
from signoff.inputs.archives import archive_around
from signoff.inputs.text import read_text
from signoff.outputs import files
from signoff.outputs.export import write_result
from signoff.outputs.files import SIGNED_OFF, Rank, rank_of_file
from signoff.store import Location, open_store
from signoff.store.base import Store
from signoff.store.location import DEFAULT_LEDGER, own_files

_NAME_OTHERS = (".yaml", ".yml", ".json", ".jsonl", ".toml", ".py", ".sh", ".js", ".mjs", ".ts")
"""Team files, code and settings, which may name more files."""
_WORD = re.compile(r"[\w~./\\-]*\w")
_PHRASE = re.compile(r"""[\w~./\\][^"'\n#:,{}\[\]]*\w""")
"""A name may hold spaces."""


def export(result: Result, path: files.Place) -> None:
    """Write a result as .md, .html, .json, .csv, .xlsx or .patch.

    It never replaces an input of the run, a ledger, or a workbook that a reviewer has saved.
    """
    target = Target(path, DEFAULT_LEDGER)
    if started := result._start.event:
        target.check_inputs(started.origin, scope.paths(started))
    else:  # The result was read from JSON, which has only the items' names.
        target.check_inputs(Origin(flow=""), (re.sub(r"#\d+$", "", x.id) for x in result.items))
    write_result(result, path)


class Target:
    """Each check raises UsageError, with the reason and the fix."""

    def __init__(self, path: files.Place, ledger: Location, *, is_ours: bool = False) -> None:
        """`is_ours`: the caller knows that the file is a report that it wrote."""
        files.check_writable(path)
        self._name, self._path, self._ledger = path, files.real(path), ledger
        if self._is_in(own_files(ledger)) or self._is_a_database():
            raise self._refusal("it is a ledger, or a file of one")
        if files.is_reviewed(self._path):
            raise self._refusal("someone has edited that workbook, and their work would be lost")
        self._holds_data = self._path.exists() and self._path.stat().st_size > 0
        self._earlier = rank_of_file(self._path) if self._holds_data else None
        self._is_foreign = self._holds_data and not (self._earlier or is_ours)

    def check_inputs(self, origin: Origin, items: Iterable[str]) -> None:
        """The checks that can be made before a run starts."""
        paths = (Path(origin.folder, name) for name in items)
        if files.is_among(self._path, (archive_around(path) or path for path in paths)):
            raise self._refusal("it is an input of the run")
        self.check_settings(origin.settings.values(), Path(origin.folder))
        self.check_documents(origin.settings.values(), origin.encoding)
        if origin.team_file:
            self.check_definition(Path(origin.folder, origin.team_file), Path(origin.folder))

    def check_documents(self, texts: Collection[str], encoding: str | None) -> None:
        """The ledger stores a setting's document as text, so compare by content."""
        if texts and self._text(encoding) in texts:
            raise self._refusal("it is the document of a setting")

    def check_settings(self, values: Iterable[str], folder: Path) -> None:
        for value in values:
            if files.is_among(self._path, _found(value, [folder])):
                raise self._refusal("it is the document of a setting")
            if self._is_foreign and self._is_in(_named_in(value, [folder])):
                raise self._refusal("a setting names it, or its folder")

    def check_definition(self, file: Path, folder: Path) -> None:
        """`file` defines a team or an eval that runs in `folder`."""
        if files.is_among(self._path, [file]):
            raise self._refusal("it defines the team or its tasks")
        if self._is_foreign and self._is_in(_named_by(file, folder)):
            raise self._refusal(f"{file.name} or its code names it, or its folder")

    def check_run(self, run: str) -> None:
        """Check against everything that the run has done so far."""
        if self._path.exists():
            with closing(open_store(self._ledger)) as store:
                self._check_events(store, run)

    def check_rank(self, new: Rank) -> None:
        if self._earlier and new < self._earlier:
            better = "is signed off" if self._earlier.signed_off else "has more accepted work"
            raise self._refusal(f"it holds an earlier result, which {better}")
        if not self._earlier and new != SIGNED_OFF:
            self.check_unused("this result is not signed off")

    def check_unused(self, reason: str) -> None:
        if self._holds_data:
            raise self._refusal(f"there is such a file already, and {reason}")

    def _check_events(self, store: Store, run: str) -> None:
        began = ended = 0.0
        has_settings = False
        for entry in store.scan(run):
            began, ended = began or entry.at, entry.at
            match entry.event:
                case RunStarted(origin=origin) as started:
                    self.check_inputs(origin, scope.paths(started))
                    has_settings |= bool(origin.settings)
                case RunResumed(origin=origin):
                    self.check_inputs(origin, [])
                case StepStarted(kind="tool", name=tool, request=str(arguments)):
                    self._check_call(tool, store.blob(arguments).decode(), store.workspace(run))
        # The ledger knows a setting's document only by its text, which an edit since would hide.
        changed = self._path.stat().st_mtime
        if self._is_foreign and began < changed and (changed < ended or has_settings):
            raise self._refusal("it has changed since the run began, and the run may have used it")

    def _check_call(self, tool: str, arguments: str, workspace: Path) -> None:
        names = "|".join(re.escape(Path(one).name) for one in (self._name, self._path))
        is_named = re.search(rf"(?<![\w.-])({names})(?![\w-])", arguments)
        # Where the workspace has a file of that name, the call meant that one.
        if is_named and not any(workspace.rglob(glob.escape(self._path.name))):
            raise self._refusal(f"the run gave it to the tool {tool}")
        if self._is_foreign:
            raise self._refusal(f"the tool {tool} may have used it, and it is no earlier result")

    def _text(self, encoding: str | None) -> str | None:
        with suppress(UsageError):
            return read_text(self._path, encoding)
        return None

    def _is_in(self, places: Iterable[Path]) -> bool:
        known = list(places)
        around = (self._path, *self._path.parents)
        return any(files.real(one) in around for one in known) or files.is_among(self._path, known)

    def _is_a_database(self) -> bool:
        with suppress(OSError), self._path.open("rb") as file:
            return file.read(16) == b"SQLite format 3\0"
        return False

    def _refusal(self, reason: str) -> UsageError:
        return UsageError(f"Cannot write {self._name}: {reason}. Choose another name.")


def _named_by(first: Path, folder: Path) -> set[Path]:
    """The files and folders that a file names, and those that they name. No code is run."""
    named, waiting = {files.real(first)}, [first]
    while waiting:
        file = waiting.pop()
        with suppress(OSError):
            new = _named_in(file.read_text("utf-8", "replace"), [file.parent, folder]) - named
            named |= new
            waiting += [one for one in new if one.suffix in _NAME_OTHERS and one.is_file()]
    # A mention of the run's own folder, or of a parent, does not protect every file in it.
    return named - {files.real(folder), *files.real(folder).parents}


def _named_in(text: str, folders: list[Path]) -> set[Path]:
    words = {*_WORD.findall(text), *_PHRASE.findall(text)}
    modules = {f"{word.lstrip('.').replace('.', '/')}.py" for word in words}
    return {path for name in words | modules for path in _found(name, folders)}


def _found(name: str, folders: list[Path]) -> Iterator[Path]:
    """`name` is any text, so use os.path, which never raises."""
    paths = (folder / os.path.expanduser(name) for folder in folders)  # noqa: PTH111
    return (files.real(path) for path in paths if os.path.exists(path))  # noqa: PTH110
