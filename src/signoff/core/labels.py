"""What work may do to the world, and the Rule of Two."""

from collections.abc import Collection, Iterable
from typing import Literal, get_args

Effects = Literal["none", "idempotent", "unsafe"]
Label = Literal["untrusted", "private", "acts"]
Labels = frozenset[Label]

ALL_THREE: Labels = frozenset(get_args(Label))
UNLABELLED: Labels = frozenset()
_SETS: dict[Labels, Labels] = {}


def shared(labels: Collection[Label]) -> Labels:
    """There are only eight such sets, so no task needs one of its own."""
    found = frozenset(labels)
    return _SETS.setdefault(found, found)


def in_order(labels: Collection[Label]) -> tuple[Label, ...]:
    """As an event holds them."""
    return tuple(sorted(labels)) if labels else ()


def declared(labels: Iterable[Label], effects: Effects) -> Labels:
    """The labels of a worker or tool. Whatever has effects acts."""
    return frozenset(labels) if effects == "none" else frozenset(labels) | {"acts"}


def exceeds(effects: Effects, allowed: Effects | None) -> bool:
    order = get_args(Effects)
    return order.index(effects) > order.index(allowed or "unsafe")


def carried(labels: Iterable[Label]) -> Labels:
    """The labels that follow data. Reading what an actor wrote is not acting."""
    return frozenset(labels) - {"acts"}


def needs_approval(read: Labels, actor: Labels) -> bool:
    """May a context that has read such data not start this actor on its own?"""
    return read | actor == ALL_THREE
