"""The model calls that a team is expected to make, and what cannot be known before it runs."""

from collections.abc import Awaitable, Collection, Iterable, Iterator, Sequence
from types import SimpleNamespace
from typing import NamedTuple, Unpack, cast

from signoff.config.result_type import schema_of
from signoff.config.team import Team
from signoff.core.contract import Item, as_text
from signoff.models.model import Model
from signoff.runtime.bound_team import Crew, Seat
from signoff.runtime.context import Context
from signoff.runtime.delegation import Terms
from signoff.teams.blocking import wait
from signoff.topologies import flow_of

BYTES_PER_TOKEN = 3
PROMPT_TOKENS = 430
"""signoff's own instructions to a worker, with the shape of a report."""
SHORT_PROMPT_TOKENS = 150
"""The same for a judge, and for a model that is held to a schema."""
REPLY_TOKENS = 100
RESULT_TOKENS = 30
"""What an accepted result adds to a later prompt."""
IMAGE_TOKENS = 1500

METHOD = (
    f"One attempt for each task, with {BYTES_PER_TOKEN} bytes to a token (high for English), "
    f"{REPLY_TOKENS} tokens to a reply and {IMAGE_TOKENS:,} to an image. Retries add to it."
)


class Call(NamedTuple):
    model: Model
    input: int


def size(item: Item) -> int:
    return IMAGE_TOKENS if item.image else _tokens(item.text)


def _tokens(text: str) -> int:
    return -(-len(text.encode()) // BYTES_PER_TOKEN)


class _Task(NamedTuple):
    seat: Seat
    items: Sequence[Item]
    inputs: int


class _Rehearsal:
    """Stands in for a Context, so that the real flow says who gets what. Every task succeeds."""

    def __init__(self, team: Team, crew: Crew, items: Sequence[Item]) -> None:
        self.team, self.items = team, [item.id for item in items]
        self.tasks: list[_Task] = []
        self._seats, self._items = crew.seats, {item.id: item for item in items}

    async def delegate(self, key: str, worker: str, **terms: Unpack[Terms]) -> object:
        names, inputs = terms.get("items", ()), len(terms.get("inputs", ()))
        self.tasks.append(_Task(self._seats[worker], [self._items[one] for one in names], inputs))
        return SimpleNamespace(accepted=True, covered=names, handed_to=None)

    async def gather(self, jobs: Iterable[Awaitable[object]], quorum: int | None) -> list[object]:
        return [await job for job in jobs]


class Forecast:
    def __init__(self, goal: str, reused: Collection[str]) -> None:
        self._goal, self._reused = _tokens(goal), reused
        self.unknown: dict[str, None] = {}
        """What the calls leave out, as an ordered set."""

    def team(self, crew: Crew, items: Sequence[Item], inputs: int) -> Iterator[Call]:
        team, tasks = crew.team, self._tasks(crew, items)
        for seat, given, earlier in tasks:
            if not given or any(item.id not in self._reused for item in given):
                yield from self._task(crew, seat, given, inputs + earlier)
        writer = tasks[-1].seat if tasks and (team.traits.in_stages or not items) else None
        if team.integrator:
            writer = crew.seats[team.integrator]
            yield from self._task(crew, writer, [], inputs + len(tasks), is_work=False)
        for name in (check for check in team.accept if isinstance(check, str)):
            yield from self._task(crew, crew.seats[name], [], len(tasks), is_work=False)
        if not team.accept and writer and writer.worker.kind == "model":
            yield Call(crew.judge, SHORT_PROMPT_TOKENS + self._goal + REPLY_TOKENS)

    def _tasks(self, crew: Crew, items: Sequence[Item]) -> list[_Task]:
        team, traits = crew.team, crew.team.traits
        splits = "how the goal is split into subtasks" if traits.takes_turns and not items else None
        if what := traits.unpredictable or splits:
            first = crew.seats[next(iter(team.leads))]
            each = "for each item" if items else "in all"
            self.unknown[f"{what} (counted: one task {each}, for {first.account})"] = None
            return [_Task(first, [item], 0) for item in items] or [_Task(first, [], 0)]
        if callable(team.route):
            self.unknown["whom the route chooses (counted: the workers take turns)"] = None
            team = team.model_copy(update={"route": None})
        rehearsal = _Rehearsal(team, crew, items)
        wait(flow_of(team)(cast(Context, rehearsal)))
        return rehearsal.tasks

    def _task(
        self, crew: Crew, seat: Seat, items: Sequence[Item], inputs: int, *, is_work: bool = True
    ) -> Iterator[Call]:
        worker = seat.worker
        if seat.crew:
            yield from self.team(seat.crew, items, inputs)
        elif worker.kind == "model":
            yield self._prompt(seat, items, inputs)
        elif worker.kind != "python":
            self.unknown[f"what {seat.account} spends outside signoff"] = None
        if is_work and "second_reader" in worker.confirm:
            yield Call(crew.judge, 2 * SHORT_PROMPT_TOKENS + self._goal + RESULT_TOKENS)
        if worker.reviewer:
            yield from self._task(crew, crew.seats[worker.reviewer], items, 1, is_work=False)
        elif is_work and not (items or inputs or seat.crew or worker.checks or worker.tools):
            yield Call(crew.judge, SHORT_PROMPT_TOKENS + self._goal + REPLY_TOKENS)

    def _prompt(self, seat: Seat, items: Sequence[Item], inputs: int) -> Call:
        worker, model = seat.worker, seat.model
        typed = 2 * _tokens(as_text(schema_of(worker.result))) if worker.result else 0
        fixed = SHORT_PROMPT_TOKENS if model.profile.short_forms else PROMPT_TOKENS
        read = sum(map(size, items)) + inputs * RESULT_TOKENS
        tokens = fixed + self._goal + _tokens(worker.job) + typed + read
        if worker.tools or worker.calls:
            self.unknown[f"{seat.account}'s tool loop (counted: one call)"] = None
        if model.window and tokens > model.window:
            self.unknown[f"the further calls with which {seat.account} reads in parts"] = None
        return Call(model, tokens)
