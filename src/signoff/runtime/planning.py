"""What the built-in topologies need to plan, beyond the public `Context`."""

from collections.abc import Sequence
from typing import Any

from signoff.config.rule_of_two import all_three
from signoff.core.contract import Item
from signoff.core.errors import clip
from signoff.core.events import CriteriaSet, TaskGivenUp
from signoff.runtime import dispatch
from signoff.runtime.answer import Claims, offer_so_far, propose
from signoff.runtime.context import Context
from signoff.runtime.delegation import Outcome

PREVIEW = 200


class PlanningContext(Context):
    """Adds what a planner is told of the items and workers, and acceptance criteria."""

    @property
    def has_table(self) -> bool:
        """In a follow-up: can its model workers query an earlier run's table?"""
        return self._frame.state.started.earlier is not None

    def previews(self, items: Sequence[str]) -> dict[str, str]:
        """Each item's size and first words. The words are left out where having read them could
        make a worker's action wait for approval."""
        frame = self._frame
        dispatch.check_items(frame, items)
        is_safe = frame.item_labels <= frame.labels or not any(all_three(frame.run.bound_team.team))
        read = self.read if is_safe else frame.item
        return {name: _preview(read(name), with_words=is_safe) for name in items}

    def tools(self, worker: str) -> list[str]:
        """The names of all that a worker can call."""
        return self._frame.run.tool_names(self._frame.bound_team.member(worker).worker)

    def require(self, criteria: Sequence[str]) -> list[str]:
        """Set the acceptance criteria, once, and return their ids. Sign-off then needs each to be
        met, as the root check judges, or waived by a person."""
        frame = self._frame
        frame.step("~criteria")
        if not (known := frame.state.proposals[frame.id].criteria):
            frame.journal.record(CriteriaSet(frame=frame.id, criteria=tuple(criteria)))
        return [*known]

    def give_up(self, outcome: Outcome, reason: str) -> None:
        """Go on without a task that failed. The result names it. Unless the flow has criteria that
        other work meets, it still blocks sign-off, and so do its items."""
        if not self._frame.state.tasks[outcome.id].given_up:
            self._frame.journal.record(TaskGivenUp(task=outcome.id, reason=reason))

    async def offer(self, key: str, answer: Any, meets: Claims) -> None:
        """Before stopping short: give the answer so far, and have the criteria judged."""
        await offer_so_far(self._frame, key, answer, meets)

    async def claim(self, key: str, answer: Any, meets: Claims, *, trial: bool = False) -> str:
        """`propose`, with the work that meets each criterion, by its id."""
        return await propose(self._frame, key, answer, meets, trial=trial)


def _preview(item: Item, *, with_words: bool) -> str:
    if item.image:
        return "an image."
    size = f"{len(item.text):,} characters in {len(item.text.splitlines()):,} lines"
    words = clip(item.text[: 2 * PREVIEW].replace("\n", " ⏎ "), PREVIEW)
    return f"{size}: {words}" if with_words else f"{size}, which only its worker may see."
