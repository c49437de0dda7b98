"""A dry run: the items, and what a run on them would cost. Nothing is called or written."""

from collections import defaultdict
from collections.abc import Awaitable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace
from typing import Literal, NamedTuple, Unpack, cast

from signoff.api.run import wait
from signoff.api.start import PreparedRun
from signoff.checks import built_in, lists, passages
from signoff.config.result_type import schema_of
from signoff.config.team import Team
from signoff.core.cells import columns_of, has_fields
from signoff.core.chat import Usage
from signoff.core.contract import Item, Record, Unreadable, as_text
from signoff.core.errors import listed
from signoff.core.events import Decisions
from signoff.core.schemas import with_fields
from signoff.core.state import State
from signoff.models.model import Model
from signoff.reuse.columns import column_digests, same_columns
from signoff.reuse.matching import reusable
from signoff.runtime.bound_team import BoundTeam, BoundWorker
from signoff.runtime.context import Context
from signoff.runtime.delegation import TaskOptions
from signoff.store import open_store
from signoff.store.journal import BlobCache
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
CELL_TOKENS = 60
"""What one cell's quotes or question add to a second reader's or a second look's prompt."""

METHOD = (
    f"One attempt for each task, with {BYTES_PER_TOKEN} bytes to a token (high for English), "
    f"{REPLY_TOKENS} tokens to a reply and {IMAGE_TOKENS:,} to an image. Retries add to it."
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
    """The same, if every task that may need a second reader or a second look gets both."""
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
    calls = list(forecast.team(prepared.setup.bound_team, readable, inputs))
    unpriced = [name for name, price in _prices(calls).items() if price is None]
    cost = Estimate(
        **dict(_total([call for call in calls if call.is_expected])),
        with_all_checks=_total(calls),
        method=METHOD,
        not_estimated=[
            *forecast.unknown,
            *(f"the cost of {name}, whose price is not known: give --price" for name in unpriced),
        ],
    )
    items = [_listed(one, forecast) for one in prepared.scope.found]
    return DryRun(items=items, left_out=prepared.scope.left_out, estimate=cost)


class _Call(NamedTuple):
    model: Model
    input: int
    is_expected: bool = True
    """False if only some replies lead to it."""


def _total(calls: Sequence[_Call]) -> Cost:
    prices = _prices(calls).values()
    return Cost(
        model_calls=len(calls),
        tokens=sum(call.input + REPLY_TOKENS for call in calls),
        usd=None if None in prices else sum(price or 0.0 for price in prices),
    )


def _prices(calls: Sequence[_Call]) -> dict[str, float | None]:
    by_model: dict[str, list[_Call]] = defaultdict(list)
    for call in calls:
        by_model[call.model.name].append(call)
    return {name: _cost(same) for name, same in by_model.items()}


def size(item: Item) -> int:
    return IMAGE_TOKENS if item.image else _tokens(item.text)


def _tokens(text: str) -> int:
    return -(-len(text.encode()) // BYTES_PER_TOKEN)


class _Task(NamedTuple):
    member: BoundWorker
    items: Sequence[Item]
    inputs: int


class _StubContext:
    """Stands in for a Context, so that the real topology assigns the tasks. Every task succeeds."""

    def __init__(self, team: Team, bound_team: BoundTeam, items: Sequence[Item]) -> None:
        self.team, self.items = team, [item.id for item in items]
        self.tasks: list[_Task] = []
        self._members, self._items = bound_team.members, {item.id: item for item in items}

    async def delegate(self, key: str, worker: str, **options: Unpack[TaskOptions]) -> object:
        names, inputs = options.get("items", ()), len(options.get("inputs", ()))
        self.tasks.append(_Task(self._members[worker], [self._items[one] for one in names], inputs))
        return SimpleNamespace(accepted=True, covered=names, handed_to=None)

    async def gather(self, jobs: Iterable[Awaitable[object]], quorum: int | None) -> list[object]:
        return [await job for job in jobs]


class _Forecast:
    """The model calls that a team is expected to make, and what cannot be known in advance."""

    def __init__(self, goal: str, reused: Mapping[str, set[str] | None]) -> None:
        self._goal, self._goal_words, self._reused = _tokens(goal), goal, reused
        self.asked: dict[str, list[str]] = {}
        """For each item that has a task: the columns that are asked for, unless that is all."""
        self.unknown: dict[str, None] = {}
        """What the estimate leaves out, as an ordered set."""

    def team(self, bound_team: BoundTeam, items: Sequence[Item], inputs: int) -> Iterator[_Call]:
        team, tasks = bound_team.team, self._tasks(bound_team, items)
        for member, given, earlier in tasks:
            if asked := self._still_to_ask(member, given):
                yield from self._task(bound_team, asked, given, inputs + earlier)
        writer = tasks[-1].member if tasks and (team.traits.in_stages or not items) else None
        if team.integrator:
            writer = bound_team.members[team.integrator]
            yield from self._task(bound_team, writer, [], inputs + len(tasks), is_work=False)
        for name in (check for check in team.accept if isinstance(check, str)):
            yield from self._task(
                bound_team, bound_team.members[name], [], len(tasks), is_work=False
            )
        if not team.accept and writer and writer.worker.traits.is_model:
            yield _Call(bound_team.judge, SHORT_PROMPT_TOKENS + self._goal + REPLY_TOKENS)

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
        schema = schema_of(worker.result) if worker.result else None
        if not (left := [one.name for one in columns_of(schema) if one.name not in known]):
            return None
        is_partly = bool(known and worker.traits.is_model and has_fields(schema))
        self.asked |= {item.id: left * is_partly for item in items}
        if not (schema and is_partly):
            return member
        typed = with_fields(schema, {name: schema["properties"][name] for name in left})
        return replace(member, worker=worker.model_copy(update={"result": typed}))

    def _tasks(self, bound_team: BoundTeam, items: Sequence[Item]) -> list[_Task]:
        team, traits = bound_team.team, bound_team.team.traits
        splits = "how the goal is split into subtasks" if traits.takes_turns and not items else None
        if what := traits.unpredictable or splits:
            first = bound_team.members[next(iter(team.leads))]
            each = "for each item" if items else "in all"
            self.unknown[f"{what} (counted: one task {each}, for {first.account})"] = None
            return [_Task(first, [item], 0) for item in items] or [_Task(first, [], 0)]
        if callable(team.route):
            self.unknown["whom the route chooses (counted: the workers take turns)"] = None
            team = team.model_copy(update={"route": None})
        context = _StubContext(team, bound_team, items)
        wait(flow_of(team)(cast(Context, context)))
        return context.tasks

    def _task(
        self,
        bound_team: BoundTeam,
        member: BoundWorker,
        items: Sequence[Item],
        inputs: int,
        *,
        is_work: bool = True,
    ) -> Iterator[_Call]:
        worker = member.worker
        if member.bound_team:
            yield from self.team(member.bound_team, items, inputs)
        elif worker.traits.is_model:
            yield self._prompt(member, items, inputs)
            if is_work and (items or inputs or worker.tools or worker.calls):
                yield from self._cell_checks(bound_team.judge_for(member), member, items)
        elif worker.traits.spends_outside:
            self.unknown[f"what {member.account} spends outside signoff"] = None
        for _ in range(built_in.model_calls(worker) if is_work else 0):
            yield _Call(bound_team.judge, 2 * SHORT_PROMPT_TOKENS + self._goal + RESULT_TOKENS)
        if worker.reviewer:
            yield from self._task(
                bound_team, bound_team.members[worker.reviewer], items, 1, is_work=False
            )
        elif is_work and not (
            items or inputs or member.bound_team or worker.checks or worker.tools
        ):
            yield _Call(bound_team.judge, SHORT_PROMPT_TOKENS + self._goal + REPLY_TOKENS)

    def _cell_checks(
        self, model: Model, member: BoundWorker, items: Sequence[Item]
    ) -> Iterator[_Call]:
        """A yes or no, or a class, is seldom in its quote. A list always gets a second look."""
        worker = member.worker
        fixed = SHORT_PROMPT_TOKENS + self._goal + _tokens(worker.job)
        if any(item.image for item in items):
            yield _Call(model, fixed + sum(size(item) for item in items if item.image))
            return
        columns = columns_of(schema_of(worker.result) if worker.result else None)
        judged = [one for one in columns if one.options or one.schema.get("type") == "boolean"]
        yield _Call(model, fixed + CELL_TOKENS * len(judged or columns), is_expected=bool(judged))
        longest = max(passages.SHORT, passages.LENGTH * (len(columns) + 1)) // BYTES_PER_TOKEN
        shown = min(sum(map(size, items)), longest) if items else longest
        has_list = any(lists.is_asked_for(one, self._goal_words) for one in columns)
        yield _Call(model, fixed + CELL_TOKENS + shown, is_expected=has_list)

    def _prompt(self, member: BoundWorker, items: Sequence[Item], inputs: int) -> _Call:
        worker, model = member.worker, member.model
        typed = 2 * _tokens(as_text(schema_of(worker.result))) if worker.result else 0
        fixed = SHORT_PROMPT_TOKENS if model.profile.short_forms else PROMPT_TOKENS
        read = sum(map(size, items)) + inputs * RESULT_TOKENS
        tokens = fixed + self._goal + _tokens(worker.job) + typed + read
        if worker.tools or worker.calls:
            self.unknown[f"{member.account}'s tool loop (counted: one call)"] = None
        if model.window and tokens > model.window:
            self.unknown[f"the further calls with which {member.account} reads in parts"] = None
        return _Call(model, tokens)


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


def _listed(one: Item | Unreadable, forecast: _Forecast) -> Listed:
    if isinstance(one, Unreadable):
        return Listed(id=one.id, status="unreadable", tokens=0, reason=one.reason)
    if forecast.is_reused(one.id):
        return Listed(id=one.id, status="reused", tokens=size(one))
    columns = forecast.asked.get(one.id)
    reason = f"only {listed(columns)}" if columns else None
    return Listed(id=one.id, status="to_do", tokens=size(one), reason=reason)


def _cost(calls: list[_Call]) -> float | None:
    """Priced by the mean call, since some prices rise with the size of a request."""
    mean = Usage(input=sum(call.input for call in calls) // len(calls), output=REPLY_TOKENS)
    each = _price(calls[0].model, mean)
    return each and each * len(calls)


def _price(model: Model, usage: Usage) -> float | None:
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
