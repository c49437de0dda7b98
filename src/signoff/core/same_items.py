"""Which items of an earlier run a later run has too. A row is known by its content, not its id."""

from collections import defaultdict, deque
from collections.abc import Iterator

from signoff.core.events import Hash, RunStarted

_CONTEXTS = (slice(0, 3), slice(0, 2), slice(1, 3), slice(1, 2))
"""Equal rows are told apart by their neighbours, and failing that by their order."""


def same_text(then: RunStarted, now: RunStarted) -> dict[str, str]:
    """For each earlier item whose content is unchanged, its id in the later run."""
    is_one_table = then.table and now.table and then.table.file == now.table.file
    old, new = (_rows(then), _rows(now)) if is_one_table else ({}, {})
    others = (name for name in then.items if name not in old and name not in new)
    same = {name: name for name in others if then.items[name] == now.items.get(name)}
    for context in _CONTEXTS:
        same |= dict(_pairs(old, new, context))
    return same


def same_source(then: RunStarted, now: RunStarted) -> dict[str, str]:
    """Also the unchanged files that could not be read, or that are now read as another text."""
    files = [name for name in then.originals if now.has_same_file(name, then)]
    files += [
        name
        for name, reason in then.unreadable.items()
        if name not in then.originals and now.unreadable.get(name) == reason
    ]
    return {name: name for name in files} | same_text(then, now)


_Rows = dict[str, tuple[Hash, ...]]


def _rows(started: RunStarted) -> _Rows:
    """Each row's content, between that of the rows above and below it."""
    ids = [name for name in started.table.ids if name in started.items] if started.table else []
    contents = ["", *(started.items[name] for name in ids), ""]
    return {name: (*contents[place : place + 3],) for place, name in enumerate(ids)}


def _pairs(old: _Rows, new: _Rows, context: slice) -> Iterator[tuple[str, str]]:
    """The rows that are equal in this much context. They are removed from `old` and `new`."""
    waiting: dict[tuple[Hash, ...], deque[str]] = defaultdict(deque)
    for name, contents in old.items():
        waiting[contents[context]].append(name)
    for name, contents in [*new.items()]:
        if equal := waiting.get(contents[context]):
            del old[earlier := equal.popleft()], new[name]
            yield earlier, name
