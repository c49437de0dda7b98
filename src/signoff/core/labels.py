"""Effects and labels: what work may change, what it has read, and the Rule of Two."""

from collections.abc import Collection, Iterable
from typing import Literal, get_args

Effects = Literal["none", "idempotent", "unsafe"]
Label = Literal["untrusted", "private", "acts"]
Labels = frozenset[Label]

ALL_THREE: Labels = frozenset(get_args(Label))
UNLABELLED: Labels = frozenset()
_SETS: dict[Labels, Labels] = {}


def shared(labels: Collection[Label]) -> Labels:
    """Intern a set of labels. There are only eight, so tasks can share them."""
    found = frozenset(labels)
    return _SETS.setdefault(found, found)


def in_order(labels: Collection[Label]) -> tuple[Label, ...]:
    """Labels as an event stores them."""
    return tuple(sorted(labels)) if labels else ()


def declared(labels: Iterable[Label], effects: Effects) -> Labels:
    """The labels of a worker or a tool. Anything with effects gets `acts`."""
    return frozenset(labels) if effects == "none" else frozenset(labels) | {"acts"}


def exceeds(effects: Effects, allowed: Effects | None) -> bool:
    order = get_args(Effects)
    return order.index(effects) > order.index(allowed or "unsafe")


def carried(labels: Iterable[Label]) -> Labels:
    """The labels that data passes on to its reader: all but `acts`."""
    return frozenset(labels) - {"acts"}


def needs_approval(read: Labels, actor: Labels) -> bool:
    """The Rule of Two: untrusted input, private data and an action together need a person."""
    return read | actor == ALL_THREE
