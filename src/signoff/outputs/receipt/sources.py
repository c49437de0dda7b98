"""Checks a receipt against its sources: changed or new files and rows, and their quotes.

A receipt can name any path, so no message repeats a file's content, or even a reader's error.
"""

import os
import re
import stat
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from signoff.core.contract import Item
from signoff.core.encoding import content_hash, encode
from signoff.core.errors import UsageError, lacks_extra
from signoff.inputs.archives import Archives
from signoff.inputs.discovery import Found, LeftOut, LinkBounds, base_of, files_matching
from signoff.inputs.documents import MissingExtra, read_document
from signoff.inputs.files import identity_of, path_of, read_again, wanted, with_members
from signoff.inputs.rows import read_rows, text_of
from signoff.inputs.text import FileError, name_of, place_of, sha256_of
from signoff.outputs.files import is_export
from signoff.outputs.receipt.format import Receipt, Source, Text, fingerprint
from signoff.outputs.receipt.quotes import QuoteCheck
from signoff.outputs.receipt.verify import Fault, fault
from signoff.store.secrets import Secrets, reveal, struck_out

T = TypeVar("T")

_EMPTY = Item(id="empty", text="")
_CHANGED = "It has changed."
_OPENS = "The run could not open it, and never saw what it holds now."
_STRUCK = (
    " A secret was redacted from it. If it is unchanged, put that secret in a variable whose name "
    "ends in _SECRET, and verify again."
)

_PathOf = Callable[[str], Path]
"""Gives the path for a name in the receipt. A relative one starts from the sources' folder."""

LedgerCopy = Callable[[str], Item | None]
"""Gives the ledger's copy of a source, if the ledger was given."""


class _NotInstalled(Fault):
    """The libraries that read the file are not installed, which whoever verifies can fix."""


class SourceCheck:
    """Reads one file at a time, and checks its quotes while it is in memory."""

    def __init__(
        self, receipt: Receipt, folder: Path, given: Iterable[Item] | None, in_ledger: LedgerCopy
    ) -> None:
        self._receipt, self._folder, self._in_ledger = receipt, folder, in_ledger
        self._given = None if given is None else {item.id: item for item in given}
        self._known = {item.id: item.source for item in receipt.items if item.source}
        self._uploaded = bool(receipt.uploaded)
        if receipt.is_from_format_1 and given is None and self._looks_uploaded():
            self._uploaded = True
            self._known = {name: _as_upload(name, one) for name, one in self._known.items()}
        self._secrets = Secrets.of_environment()
        self._archives = Archives(receipt.encoding)
        self.quotes = QuoteCheck(receipt)
        for name in (name for name, source in self._known.items() if source.image):
            self.quotes.skip(name, "image")
        self.sources = self.converted_differently = self.unopened = 0
        self.quotes_not_found_in: list[str] = []
        self.not_compared: list[str] = []

    def _looks_uploaded(self) -> bool:
        """Guess, for an old receipt: it lists no files, but a file has an item's name."""
        if any(source.kind != "given" for source in self._known.values()):
            return False
        names = {_file_of(name, _as_upload(name, one)) for name, one in self._known.items()}
        return any(os.path.isfile(self._folder / place_of(name)) for name in names)  # noqa: PTH113

    def faults(self, receipt_file: Path) -> Iterator[Fault]:
        known, fileless = self._known, {}
        tables: dict[str, dict[str, Source]] = defaultdict(dict)
        for name, source in known.items():
            if source.kind == "given" or (self._uploaded and name in (self._given or ())):
                fileless[name] = source
            elif source.kind == "file":
                yield from self._file(name, source)
            else:
                tables[_file_of(name, source)][name] = source
        for table, rows in tables.items():
            yield from self._table(table, rows)
        yield from self._unreadable()
        for name in _new_files(self._receipt, self._folder, self._place, receipt_file):
            yield fault("source", name, "This file is new. The run never saw it.")
        yield from self._from_python(fileless)
        for text in self._receipt.texts:
            yield from self._recorded(text)
        for name in self.quotes.waiting:
            if name not in known or known[name].kind == "given":
                yield fault("quote", name, "It is quoted, but the receipt has no such source.")

    def _recorded(self, source: Text) -> Iterator[Fault]:
        if source.id not in self.quotes.waiting:
            return
        if source.text is not None:
            yield from self.quotes.check(source.id, "receipt", source.as_item())
        elif copy := self._in_ledger(source.id):
            yield from self.quotes.check(source.id, "ledger", copy)
        else:
            self.quotes.skip(source.id, "withheld")

    def _unreadable(self) -> Iterator[Fault]:
        for name in (item.id for item in self._receipt.items if item.source is None):
            if name not in self._receipt.unreadable:
                self.unopened += 1
                continue
            then = self._receipt.unreadable[name]
            now = self._hash(name)
            self.sources += bool(then and isinstance(now, str))
            if isinstance(now, Fault):
                self.unopened += not then
                yield from [now] if then else []
            elif now != then:
                yield fault("source", name, _CHANGED if then else _OPENS)

    def _file(self, name: str, source: Source) -> Iterator[Fault]:
        if source.file_sha256:
            yield from self._converted(name, source)
            return
        reader = partial(read_again, is_same=lambda item: self._is_same(item, source))
        item = self._read(name, reader, if_empty=_EMPTY)
        yield from (
            [item] if isinstance(item, Fault) else self._compare(name, source, item, _CHANGED)
        )

    def _converted(self, name: str, source: Source) -> Iterator[Fault]:
        """Compare the file's bytes, since another converter may give a different text."""
        if isinstance(now := self._hash(name), Fault):
            yield now
            return
        self.sources += 1
        item = self._read(name, read_document, if_empty=_EMPTY)
        copies = () if isinstance(item, Fault) else self._copies(item, source)
        same_text = bool(copies) and fingerprint(copies[-1])[0] == source.sha256
        if now != source.file_sha256:
            problem = "The file has changed, though its text has not." if same_text else _CHANGED
            yield fault("source", name, problem)
            yield from self.quotes.check(name, "source", *copies) if copies else ()
        elif same_text:
            yield from self.quotes.check(name, "source", *copies)
        elif isinstance(item, _NotInstalled):
            yield item
        else:
            self.converted_differently += 1
            yield from self._read_differently(name, *copies)

    def _read_differently(self, name: str, *copies: Item) -> Iterator[Fault]:
        """The file is unchanged, and this is not the text that the run had. If a quote is not in
        it, that shows nothing: it may have a new order of columns, or lack what OCR read."""
        self.quotes.find(name, "source", *copies)
        if self.quotes.waiting.get(name) and (copy := self._in_ledger(name)):
            yield from self.quotes.check(name, "ledger", copy)
        elif self.quotes.skip(name, "converted"):
            self.quotes_not_found_in.append(name)

    def _table(self, table: str, sources: dict[str, Source]) -> Iterator[Fault]:
        reader = partial(read_rows, sheet=self._receipt.sheet)
        rows = self._read(table, reader, if_empty=list[Item]())
        if isinstance(rows, Fault):
            is_unchanged = self._hash(table) == self._receipt.table_sha256
            yield from self._unchanged_table(table, [*sources], []) if is_unchanged else [rows]
            return
        names, old = list(sources), [source.hashes for source in sources.values()]
        if names != [f"{table}#{number}" for number in range(1, len(names) + 1)]:
            yield fault("coverage", table, "The receipt does not list its rows one by one from 1.")
        hashes = set(old)
        if self._receipt.is_from_format_1:  # It gave a sheet's values, not what the sheet shows.
            rows = [Item(id=row.id, text=text_of(row.fields), fields=row.fields) for row in rows]
        new = [fingerprint(self._as_stored(row, hashes)) for row in rows]
        if new[: len(old)] != old and self._hash(table) == self._receipt.table_sha256:
            yield from self._unchanged_table(table, names, rows)
            return
        for then, now in align_rows(old, new):
            if then is None:
                assert now is not None
                yield fault(
                    "source", f"{table}#{now + 1}", "This row is new. The run never saw it."
                )
            elif now is None:
                yield fault("source", names[then], "This row was removed.")
            else:
                moved = new[now] in hashes
                problem = "Another row is in its place." if moved else "This row has changed."
                yield from self._compare(names[then], sources[names[then]], rows[now], problem)

    def _unchanged_table(self, table: str, names: list[str], rows: list[Item]) -> Iterator[Fault]:
        """Its bytes are the same, and it gives other rows than it gave the run, or none."""
        self.sources += len(names)
        self.converted_differently += 1
        if len(rows) > len(names):
            problem = f"It is unchanged, but has {len(rows):,} rows. The run saw {len(names):,}."
            yield fault("coverage", table, problem)
        for number, name in enumerate(names):
            yield from self._read_differently(name, *rows[number : number + 1])

    def _from_python(self, sources: dict[str, Source]) -> Iterator[Fault]:
        if self._given is None:
            self.not_compared = [*sources]
            return
        given = dict(self._given)
        for name, source in sources.items():
            if item := given.pop(name, None):
                yield from self._compare(name, source, item, _CHANGED)
            else:
                yield fault("source", name, "It is not among the items that were given.")
        for name in given:
            yield fault("source", name, "This item is new. The run never saw it.")

    def _compare(self, name: str, source: Source, item: Item, problem: str) -> Iterator[Fault]:
        self.sources += 1
        copies = self._copies(item, source)
        hashes, is_image = fingerprint(copies[-1]), item.image is not None
        if (hashes, is_image) != (source.hashes, source.image):
            yield fault("source", name, problem + _STRUCK * source.struck)
        yield from self.quotes.check(name, "source", *copies)

    def _is_same(self, item: Item, source: Source) -> bool:
        return not source.image and fingerprint(self._copies(item, source)[-1]) == source.hashes

    def _copies(self, item: Item, source: Source) -> tuple[Item, ...]:
        """The item as it is, which its regions fit, and lastly as the run would have stored it."""
        stored = self._as_stored(item, {source.hashes})
        return (item,) if stored is item else (item, stored)

    def _as_stored(self, item: Item, hashes: set[tuple[str, str | None]]) -> Item:
        """Redact credentials as the run did before hashing, unless it already matches."""
        if fingerprint(item) in hashes:
            return item
        return Item.model_validate_json(struck_out(self._secrets.mask(encode(item))))

    def _place(self, name: str) -> Path:
        """A caller chose an upload's name, so it must not lead out of the folder."""
        return Path(place_of(reveal(name)) if self._uploaded else reveal(name))

    def _hash(self, name: str) -> str | Fault:
        return self._read(name, lambda path, _: sha256_of(path), if_empty=content_hash(b""))

    def _read(self, name: str, reader: Callable[[Path, str | None], T], if_empty: T) -> T | Fault:
        try:
            with self._archives.on_disk(self._folder / self._place(name)) as path:
                status = path.stat()
                if not stat.S_ISREG(status.st_mode):
                    return fault("source", name, "It is not a regular file, so it was not opened.")
                # The kernel's files claim to be empty, and some of them never end.
                return reader(path, self._receipt.encoding) if status.st_size else if_empty
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return Fault(
                check="source", subject=name, problem="The file is not there.", missing=True
            )
        except MissingExtra:
            why = f"It was not checked: this format {lacks_extra('documents')}"
            return _NotInstalled(check="source", subject=name, problem=why)
        except (OSError, UsageError):
            return fault("source", name, "It can no longer be read as the run read it.")


def _as_upload(name: str, source: Source) -> Source:
    is_row = source.fields_sha256 and re.search(r"#[0-9]+$", name)
    return source.model_copy(update={"kind": "row" if is_row else "file"})


def _file_of(name: str, source: Source) -> str:
    return name.rpartition("#")[0] if source.kind == "row" else name


def _new_files(receipt: Receipt, folder: Path, place: _PathOf, receipt_file: Path) -> Iterator[str]:
    if not receipt.searched:
        return
    names = {item.id for item in receipt.items} | receipt.coverage.left_out.keys()
    known = {os.path.realpath(folder / place(name)) for name in names if "\0" not in name}
    known.add(os.path.realpath(receipt_file))
    left_out = _left_out_whole(receipt)
    for name, found in _found(receipt, folder, place):
        if name in names or name.startswith(left_out) or identity_of(found) in known:
            continue
        known.add(identity_of(found))
        if not (isinstance(found, Path) and is_export(found)):
            yield name


def _found(receipt: Receipt, folder: Path, place: _PathOf) -> Iterator[tuple[str, Found]]:
    """What a run would read today, with the names that it would use."""
    patterns = [place(name) for name in receipt.searched or () if "\0" not in name]
    own = (folder / place(name) for name in receipt.own_files if "\0" not in name)
    ours = [Path(os.path.realpath(path)) for path in own]
    bounds = LinkBounds([folder, *(folder / base_of(pattern, folder) for pattern in patterns)])
    archives, items = Archives(receipt.encoding), {item.id for item in receipt.items}

    def name(found: Found, pattern: Path) -> str:
        path = path_of(found)
        return name_of(path if pattern.is_absolute() else path.relative_to(folder))

    for pattern in patterns:
        files = wanted(files_matching(pattern, bounds, folder), folder / pattern, ours) or ()
        # An archive that is itself an item is one that the run could not open.
        others = (one for one in files if name(one, pattern) not in items)
        with suppress(FileError):  # The pattern leads into an archive, to a folder that is gone.
            members = with_members(others, archives)
            yield from ((name(x, pattern), x) for x in members if not isinstance(x, LeftOut))


def _left_out_whole(receipt: Receipt) -> tuple[str, ...]:
    """A copy of the sources may lack the `.gitignore` that left these folders out."""
    folders = (name for name in receipt.coverage.left_out if name.endswith("/"))
    return tuple(x for x in folders if not any(item.id.startswith(x) for item in receipt.items))


def align_rows(
    old: Sequence[Hashable], new: Sequence[Hashable]
) -> Iterator[tuple[int | None, int | None]]:
    """Pair the old and new index of each row. None marks an added or a removed row.

    This stops one inserted row from making all later rows look changed. It takes linear time, while
    difflib is quadratic on a table with many changes.
    """
    surplus = Counter(old)
    surplus.subtract(new)
    then = now = 0
    while then < len(old) or now < len(new):
        gone = then < len(old) and surplus[old[then]] > 0
        fresh = now < len(new) and surplus[new[now]] < 0
        both_left = then < len(old) and now < len(new)
        if both_left and (gone == fresh or old[then] == new[now]):
            gone = fresh = True
        elif not both_left:
            gone, fresh = then < len(old), now < len(new)
        yield then if gone else None, now if fresh else None
        if gone:
            surplus[old[then]] -= 1
            then += 1
        if fresh:
            surplus[new[now]] += 1
            now += 1
