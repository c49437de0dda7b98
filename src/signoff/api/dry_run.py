"""A dry run: the items, and what a run on them would cost. Nothing is called or written.

The team's own topology hands out the tasks, and `rehearsal` finds the model calls of a sample.
"""

from collections import defaultdict
from collections.abc import Awaitable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace
from typing import Literal, NamedTuple, Unpack, cast

from signoff.api import rehearsal, stand_in
from signoff.api.rehearsal import Call, Calls, Task
from signoff.api.run import wait
from signoff.api.start import PreparedRun
from signoff.checks import answer_judge, judges, material, user_checks
from signoff.config.result_type import schema_of
from signoff.config.team import Team
from signoff.core.cells import columns_of, has_fields
from signoff.core.chat import Request, Usage, system, user
from signoff.core.contract import Item, Record, Unreadable
from signoff.core.errors import listed
from signoff.core.events import Decisions
from signoff.core.schemas import with_fields
from signoff.core.state import State
from signoff.models import token_counts
from signoff.models.model import Model
from signoff.reuse.columns import column_digests, same_columns
from signoff.reuse.matching import reusable
from signoff.runtime import answer
from signoff.runtime.bound_team import BoundTeam, BoundWorker
from signoff.runtime.delegation import TaskOptions
from signoff.runtime.planning import PlanningContext
from signoff.store import open_store
from signoff.store.journal import BlobCache
from signoff.topologies import flow_of

SAMPLE = 24
"""Of one worker's tasks, about this many are rehearsed, and more if their sizes vary widely."""
ALIKE = 1.1
"""A rehearsed task stands for others whose sizes are within this ratio of each other."""

HEADING_TOKENS = 25
CELL_TOKENS = 10
"""What an accepted result adds to a later prompt: its heading, and each of its cells."""
QUOTE_TOKENS = 50
VERDICT_TOKENS = 30

METHOD = (
    "The run's own requests, counted without a tokenizer, and "
    f"{token_counts.IMAGE:,} tokens to an image. One cell in {stand_in.EMPTY_EVERY} is taken to "
    "be empty, and other values to be in their quotes. Retries and a model's thinking cannot be "
    "known, and add to it."
)


class Listed(Record):
    id: str
    status: Literal["to_do", "reused", "unreadable"]
    tokens: int
    reason: str | None = None


class Cost(Record):
    model_calls: int
    tokens: int
    usd: float | None
    """None if a model has no known price."""


class Estimate(Cost):
    with_all_checks: Cost
    """The same, if every cell that may need a second reader or a second look gets both."""
    method: str
    not_estimated: list[str]


class DryRun(Record):
    items: list[Listed]
    left_out: dict[str, int]
    """As in a result's coverage."""
    estimate: Estimate


def estimate(prepared: PreparedRun) -> DryRun:
    inputs, reused = _from_earlier_runs(prepared)
    forecast = _Forecast(prepared.goal, reused)
    readable = [one for one in prepared.scope.found if isinstance(one, Item)]
    has_work = readable or not prepared.scope.found
    earlier = inputs * _result_tokens(None)
    tasks = [*forecast.team(prepared.setup.bound_team, readable, earlier)] if has_work else []
    sizes = {one.id: _size(one) for one in readable}
    calls = wait(_rehearsed(prepared.goal, tasks, sizes))
    likely, most = (
        [*calls.likely, *forecast.root_checks],
        [*calls.with_all_checks, *forecast.root_checks],
    )
    unpriced = dict.fromkeys(call.model.name for call in most if _price(call) is None)
    cost = Estimate(
        **dict(_total(likely)),
        with_all_checks=_total(most),
        method=METHOD,
        not_estimated=[
            *forecast.unknown,
            *(f"the cost of {name}, whose price is not known: give --price" for name in unpriced),
        ],
    )
    items = [_listed(one, sizes, forecast) for one in prepared.scope.found]
    return DryRun(items=items, left_out=prepared.scope.left_out, estimate=cost)


def _size(item: Item) -> int:
    return token_counts.IMAGE if item.image else token_counts.of_text(item.text)


# From a sample of the tasks to the cost of all


async def _rehearsed(goal: str, tasks: Sequence[Task], sizes: Mapping[str, int]) -> Calls:
    kinds: dict[object, list[tuple[int, Task]]] = defaultdict(list)
    for task in tasks:
        has_image = any(one.image for one in task.items)
        kind = id(task.member), task.options.get("purpose"), task.inputs, has_image
        kinds[kind].append((sum(sizes[one.id] for one in task.items), task))
    found = Calls([], [])
    for sized in kinds.values():
        for row, alike in enumerate(_strata(sized)):
            calls = await rehearsal.rehearse(goal, alike[len(alike) // 2], row)
            for total, some in zip(found, calls, strict=True):
                total += (one._replace(times=len(alike)) for one in some)
    return found


def _strata(sized: Sequence[tuple[int, Task]]) -> list[list[Task]]:
    """The tasks in groups of about one size, each of which its middle task stands for."""
    groups, smallest = list[list[Task]](), 0
    for size, task in sorted(sized, key=lambda pair: pair[0]):
        if not groups or size > ALIKE * smallest or len(groups[-1]) >= len(sized) / SAMPLE:
            groups.append([])
            smallest = size
        groups[-1].append(task)
    return groups


def _total(calls: Sequence[Call]) -> Cost:
    prices = [*map(_price, calls)]
    return Cost(
        model_calls=sum(call.times for call in calls),
        tokens=sum(call.tokens for call in calls),
        usd=None if None in prices else sum(price or 0.0 for price in prices),
    )


def _price(call: Call) -> float | None:
    each = _price_of(call.model, Usage(input=call.input, output=call.output))
    return each and each * call.times


# The tasks


class _Assigned(NamedTuple):
    member: BoundWorker
    items: Sequence[Item]
    inputs: Sequence[BoundWorker] = ()
    """The workers whose results it is given."""


class _StubContext:
    """Stands in for a Context, so that the real topology assigns the tasks. Every task succeeds."""

    def __init__(self, team: Team, bound_team: BoundTeam, items: Sequence[Item]) -> None:
        self.team, self.items = team, [item.id for item in items]
        self.tasks: list[_Assigned] = []
        self._members, self._items = bound_team.members, {item.id: item for item in items}

    async def delegate(self, key: str, worker: str, **options: Unpack[TaskOptions]) -> object:
        names, inputs = options.get("items", ()), options.get("inputs", ())
        items, earlier = [self._items[x] for x in names], [self._members[x.worker] for x in inputs]
        self.tasks.append(_Assigned(self._members[worker], items, earlier))
        return SimpleNamespace(worker=worker, accepted=True, covered=names, handed_to=None)

    async def gather(self, jobs: Iterable[Awaitable[object]], quorum: int | None) -> list[object]:
        return [await job for job in jobs]


class _Forecast:
    """The tasks that a team is expected to have, and what cannot be known in advance."""

    def __init__(self, goal: str, reused: Mapping[str, set[str] | None]) -> None:
        self._goal, self._reused = goal, reused
        self._narrowed: dict[tuple[str, ...], BoundWorker] = {}
        self.root_checks: list[Call] = []
        self.asked: dict[str, list[str]] = {}
        """For each item that has a task: the columns that are asked for, unless that is all."""
        self.unknown: dict[str, None] = {}
        """What the estimate leaves out, as an ordered set."""

    def team(self, bound_team: BoundTeam, items: Sequence[Item], inputs: int) -> Iterator[Task]:
        team, tasks = bound_team.team, self._assigned(bound_team, items)
        for member, given, earlier in tasks:
            if asked := self._still_to_ask(member, given):
                read = inputs + sum(map(_result_tokens, earlier))
                yield from self._with_review(Task(bound_team, asked, given, read, {}))
        writer = tasks[-1].member if tasks and (team.traits.in_stages or not items) else None
        if team.integrator:
            writer, results = bound_team.members[team.integrator], _all_results(tasks)
            options = TaskOptions(task=answer.INTEGRATE, purpose="answer")
            yield from self._with_review(Task(bound_team, writer, [], inputs + results, options))
        for name in (check for check in team.accept if isinstance(check, str)):
            draft = rehearsal.PROSE_TOKENS if writer else _all_results(tasks)
            yield from self._review(bound_team, name, [], draft)
        if not team.accept and writer and writer.worker.traits.is_model:
            self.root_checks.append(self._root_check(bound_team.judge, tasks))

    def is_reused(self, item: str) -> bool:
        return item in self._reused and item not in self.asked

    def _still_to_ask(self, member: BoundWorker, items: Sequence[Item]) -> BoundWorker | None:
        """The worker, with only the columns that are not carried over. None if there are none."""
        reused = [self._reused.get(item.id, set()) for item in items]
        if items and all(one is None for one in reused):
            return None
        if member.bound_team or not items:
            return member
        worker, known = member.worker, set.intersection(*(x for x in reused if x is not None))
        schema = schema_of(worker.result) if worker.result and known else None
        if not (left := [one.name for one in columns_of(schema) if one.name not in known]):
            return None
        is_partly = bool(worker.traits.is_model and has_fields(schema))
        self.asked |= {item.id: left * is_partly for item in items}
        if not (schema and is_partly):
            return member
        if (key := (member.account, *left)) not in self._narrowed:
            typed = with_fields(schema, {name: schema["properties"][name] for name in left})
            self._narrowed[key] = replace(
                member, worker=worker.model_copy(update={"result": typed})
            )
        return self._narrowed[key]

    def _assigned(self, bound_team: BoundTeam, items: Sequence[Item]) -> list[_Assigned]:
        team, traits = bound_team.team, bound_team.team.traits
        splits = "how the goal is split into subtasks" if traits.takes_turns and not items else None
        if what := traits.unpredictable or splits:
            first = bound_team.members[next(iter(team.leads))]
            each = "for each item" if items else "in all"
            self.unknown[f"{what} (counted: one task {each}, for {first.account})"] = None
            return [_Assigned(first, [item]) for item in items] or [_Assigned(first, [])]
        if callable(team.route):
            self.unknown["whom the route chooses (counted: the workers take turns)"] = None
            team = team.model_copy(update={"route": None})
        context = _StubContext(team, bound_team, items)
        wait(flow_of(team)(cast(PlanningContext, context)))
        return context.tasks

    def _with_review(self, task: Task) -> Iterator[Task]:
        member, worker = task.member, task.member.worker
        if member.bound_team:
            yield from self.team(member.bound_team, task.items, task.inputs)
        else:
            yield task
        if worker.traits.spends_outside:
            self.unknown[f"what {member.account} spends outside signoff"] = None
        if worker.traits.is_model and (worker.tools or worker.calls):
            self.unknown[f"{member.account}'s tool loop (counted: one call)"] = None
        if worker.traits.is_model and member.model.window and task.inputs > member.model.window:
            self.unknown[f"the further calls with which {member.account} reads in parts"] = None
        if worker.reviewer:
            draft = _result_tokens(member)
            yield from self._review(task.bound_team, worker.reviewer, task.items, draft)

    def _review(
        self, bound_team: BoundTeam, reviewer: str, items: Sequence[Item], draft: int
    ) -> Iterator[Task]:
        options = user_checks.review_options(self._goal)
        return self._with_review(
            Task(bound_team, bound_team.members[reviewer], items, draft, options)
        )

    def _root_check(self, judge: Model, tasks: Sequence[_Assigned]) -> Call:
        """The judge is shown the answer, and as much of the work and its quotes as has room."""
        messages = [system(answer_judge.ACCEPT), user(self._goal)]
        request = Request(purpose="accept", messages=messages, shape=judges.SHAPE)
        room = material.PAGES * judge.profile.page_size // 4
        work = min(room, _all_results(tasks) + QUOTE_TOKENS * len(tasks))
        read = token_counts.of_request(request, judge) + work + rehearsal.PROSE_TOKENS
        return Call(judge, read, VERDICT_TOKENS)


def _result_tokens(member: BoundWorker | None) -> int:
    typed = member and member.worker.result
    cells = schema_of(typed).get("properties", ()) if typed else ()
    return HEADING_TOKENS + CELL_TOKENS * max(1, len(cells))


def _all_results(tasks: Sequence[_Assigned]) -> int:
    return sum(_result_tokens(task.member) for task in tasks)


def _from_earlier_runs(prepared: PreparedRun) -> tuple[int, dict[str, set[str] | None]]:
    """The number of inputs that `--after` gives, and by item the columns that `--reuse` should
    cover, or None for all."""
    if not prepared.builds_on_earlier:
        return 0, {}
    with closing(open_store(prepared.ledger)) as store:
        started, _ = prepared.first_event(store)
        state, bound_team = State(started, 0.0), prepared.setup.bound_team
        reuse = reusable(store, state, bound_team, BlobCache(store))
        cells = reuse.likely_cells(bound_team) if reuse else {}
    decisions = started.decisions or Decisions()
    types = [None, *started.result_types.values()]
    columns = {name: known for one in types for name, known in column_digests(one).items()}
    for kept in decisions.kept:
        names, last = same_columns(kept.columns, columns), {x.field: x for x in kept.marks}
        given = {new for old, new in names.items() if last[old].verdict != "wrong"}
        for item in kept.items:
            if (known := cells.get(item, set())) is not None:
                cells[item] = known | given
    shown = started.earlier.shown if started.earlier else started.inputs
    return len(shown), cells | dict.fromkeys(decisions.waivers)


def _listed(one: Item | Unreadable, sizes: Mapping[str, int], forecast: _Forecast) -> Listed:
    if isinstance(one, Unreadable):
        return Listed(id=one.id, status="unreadable", tokens=0, reason=one.reason)
    if forecast.is_reused(one.id):
        return Listed(id=one.id, status="reused", tokens=sizes[one.id])
    columns = forecast.asked.get(one.id)
    reason = f"only {listed(columns)}" if columns else None
    return Listed(id=one.id, status="to_do", tokens=sizes[one.id], reason=reason)


def _price_of(model: Model, usage: Usage) -> float | None:
    """Looked up by name, since connecting would need a key."""
    if model.price or model.is_local:
        return model.price.of(usage) if model.price else 0.0
    from genai_prices import Usage as Tokens
    from genai_prices import calc_price

    tokens = Tokens(input_tokens=usage.input, output_tokens=usage.output)
    provider, _, name = model.name.partition(":")
    try:
        if model.base_url:
            found = calc_price(tokens, model.name, provider_api_url=model.base_url)
        else:
            found = calc_price(tokens, name, provider_id=provider)
    except LookupError:
        return None
    return float(found.total_price)
