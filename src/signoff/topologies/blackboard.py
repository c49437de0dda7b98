"""Blackboard: workers write versioned entries, and wake when the entries that they watch change."""

from collections import Counter
from dataclasses import dataclass

from signoff.runtime.context import Context
from signoff.runtime.delegation import Outcome

WAKE_UPS = 5


@dataclass
class Entry:
    owner: str
    """The first worker that writes it, whose write wins when several come at once."""
    version: int = 0
    content: Outcome | None = None


class Board:
    def __init__(self, ctx: Context) -> None:
        self.ctx = ctx
        self.entries: dict[str, Entry] = {}
        self.writes = {name: worker.writes or name for name, worker in ctx.team.leads.items()}
        self.watches: dict[str, list[str]] = {}
        for name, worker in ctx.team.leads.items():
            above = [entry for entry in self.entries if entry != self.writes[name]]
            self.watches[name] = above if worker.watches is None else worker.watches
            self.entries.setdefault(self.writes[name], Entry(name))
        first = next(iter(self.writes))
        self.awake = {
            n: "The board is empty." for n in self.writes if n == first or not self.watches[n]
        }
        self.latest: dict[str, Outcome] = {}
        self.turns: Counter[str] = Counter()

    def due(self) -> list[str]:
        """The workers to run now. One waits if an earlier one is about to write what it watches."""
        last = list(self.writes)[-1]
        settled = all(one.accepted or one.covered or one.waived for one in self.latest.values())
        if settled and not (self.awake or self.answer or self.turns[last]):
            self.awake[last] = "The board is quiet, and the answer has not been written."
        awake = [name for name in self.writes if name in self.awake]
        return [
            name
            for place, name in enumerate(awake)
            if not any(self.writes[above] in self.watches[name] for above in awake[:place])
        ]

    async def work(self, name: str, why: str) -> Outcome:
        self.turns[name] += 1
        read = dict.fromkeys([*self.watches[name], self.writes[name]])
        return await self.ctx.delegate(
            f"{name}.{self.turns[name]}",
            name,
            items=self.ctx.items,
            inputs=[content for entry in read if (content := self.entries[entry].content)],
            reason=why,
            replaces=[self.latest[name]] if name in self.latest else [],
        )

    def write(self, name: str, outcome: Outcome, read_version: int, why: str) -> None:
        self.latest[name], title = outcome, self.writes[name]
        entry = self.entries[title]
        if not outcome.accepted:
            return
        if entry.version != read_version:
            self.awake[name] = f"Its write was refused: {title} is now at version {entry.version}."
            return
        unchanged = entry.content and entry.content.result == outcome.result
        entry.content = outcome
        if unchanged:
            return
        entry.version += 1
        change = {"owner": entry.owner, "by": name, "task": outcome.id, "why": why}
        self.ctx.record(f"{title} v{entry.version}", lambda: change)
        for watcher, watched in self.watches.items():
            if title in watched and watcher != name:
                self.awake[watcher] = f"{name} wrote version {entry.version} of {title}."

    @property
    def answer(self) -> Outcome | None:
        """The entry that the last worker writes."""
        return self.entries[list(self.writes.values())[-1]].content


async def blackboard(ctx: Context) -> Outcome | None:
    board, most = Board(ctx), ctx.team.rounds or WAKE_UPS
    while due := {name: board.awake.pop(name) for name in board.due()}:
        if exhausted := [name for name in due if board.turns[name] == most]:
            why = f"The board is not quiet: {exhausted[0]} has woken {most} times."
            ctx.stop("stalled", why, code="never_finished")
        read = {title: entry.version for title, entry in board.entries.items()}
        outcomes = await ctx.gather([board.work(name, why) for name, why in due.items()])
        for (name, why), outcome in zip(due.items(), outcomes, strict=True):
            board.write(name, outcome, read[board.writes[name]], why)
        all_accepted = board.answer and all(outcome.accepted for outcome in board.latest.values())
        worth_a_try = ctx.team.accept and all_accepted and board.awake
        key = f"trial.{board.turns.total()}"
        if worth_a_try and not await ctx.propose(key, board.answer, trial=True):
            break
    return board.answer
