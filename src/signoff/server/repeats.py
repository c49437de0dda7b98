"""Telling a request that comes again from another that bears the same id."""

import re
from collections import Counter

from signoff.core.contract import Item, Unreadable
from signoff.core.events import RunStarted
from signoff.core.hashing import digest
from signoff.core.values import Values
from signoff.store.secrets import STRUCK
from signoff.teams.scope import Scope, snapshot


def content_of(goal: str, items: Scope) -> str:
    """A document counts by its bytes, since a new converter may give another text."""

    def content(item: Item | Unreadable) -> str | None:
        of_text = digest(snapshot(item)) if isinstance(item, Item) else None
        return items.originals.get(item.id, of_text)

    return digest(goal, [(item.id, content(item)) for item in items.found])


def is_repeat(started: RunStarted, values: Values, goal: str, items: Scope) -> bool:
    assert started.origin.caller, "only a caller's run can be asked for again"
    if started.origin.caller.content:
        return started.origin.caller.content == content_of(goal, items)
    # Format 1 has no digest, and read no upload as a document.
    if {item.id for item in items.found} != {*started.items, *started.unreadable}:
        return False
    return _has_same_words(started.goal, goal) and all(
        _has_same_words(values.load(started.items[item.id])["text"], item.text)
        for item in items.found
        if isinstance(item, Item) and item.places is None and item.id in started.items
    )


def _has_same_words(stored: str, sent: str) -> bool:
    """Format 1 kept a data part with its keys in any order, and struck secrets out for good."""
    then, now = (Counter(re.findall(r"\w+", text)) for text in (stored, sent))
    return STRUCK in stored or then == now
