"""What people have said of a run's cells, as the state keeps it.

A mark that changes a cell counts for sign-off only once it is applied: see `corrections.py`.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from signoff.core.events import Marked

ANSWER = "answer"
"""The name by which a run's one written answer is marked."""


class Entered(NamedTuple):
    event: Marked
    at: float


class Marks:
    def __init__(self) -> None:
        self.entered: list[Entered] = []
        self.by_subject: dict[str, list[Marked]] = {}
        self.by_item: dict[str, dict[str, Marked]] = {}
        """The latest mark on each field."""
        self.have_changed_work = False
        """From then on, a replay may ask for a recorded step with other inputs."""
        self._on_item: dict[str, list[Marked]] = {}
        self._applied: dict[str, int] = {}
        self._overwritten: set[str] = set()
        """The tasks whose worker has reported again since their marks were applied."""

    def add(self, mark: Marked, at: float) -> None:
        self.entered.append(Entered(mark, mark.made_at or at))
        self.by_subject.setdefault(mark.subject, []).append(mark)
        self._on_item.setdefault(mark.item, []).append(mark)
        self.by_item.setdefault(mark.item, {})[mark.field] = mark

    def note_applied(self, subject: str, count: int) -> None:
        self._applied[subject] = count
        self._overwritten.discard(subject)

    def note_report(self, task: str) -> None:
        if task in self._applied:
            self._overwritten.add(task)

    def forget(self, task: str) -> None:
        """The task is redone from other inputs, so what was said of its result no longer holds."""
        for mark in self.by_subject.get(task, ()):
            if self.by_item[mark.item].get(mark.field) is mark:
                del self.by_item[mark.item][mark.field]

    def standing(self, subject: str) -> dict[str, Marked]:
        """The latest mark on each of its fields."""
        marks = self.by_subject.get(subject, ())
        return {one.field: one for one in marks if self.by_item[one.item].get(one.field) is one}

    def refusals(self, task: str, items: Iterable[str]) -> list[Marked]:
        """The values that were sent back for this task or its items, and not settled since."""
        found: dict[str, list[Marked]] = {}
        on_items = [mark for item in items for mark in self._on_item.get(item, ())]
        for mark in on_items or self.by_subject.get(task, []):
            found[mark.field] = [*found.get(mark.field, ()), mark] * (mark.verdict == "wrong")
        return [mark for marks in found.values() for mark in marks]

    def unapplied(self, subject: str) -> list[Marked]:
        """Its standing marks whose change has not been made yet."""
        marks, standing = self.by_subject.get(subject, []), self.standing(subject)
        new = marks[self._applied.get(subject, 0) :]
        if subject in self._overwritten:
            new += [one for one in standing.values() if one.verdict != "wrong"]
        elif not any(one.is_a_change for one in new):
            return []
        return [one for one in new if standing.get(one.field) is one]

    def waiting(self) -> Iterator[str]:
        """The subjects that have such marks."""
        return filter(self.unapplied, self.by_subject)

    def fill(self, item: str) -> bool:
        """Has a person given every cell of an item that no worker could be given?"""
        given = self.standing(item)
        return bool(given) and all(
            name in given and given[name].verdict != "wrong"
            for name in next(iter(given.values())).columns
        )
