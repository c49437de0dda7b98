"""A team set up for one run: each worker with its full name, model, pools and budgets."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass

from signoff.config.team import Team, Worker
from signoff.core.budget import Budget
from signoff.core.errors import suggest
from signoff.core.labels import Effects, Labels, carried
from signoff.models.model import Model

DEFAULT_QUEUE = "default"


@dataclass(frozen=True, slots=True)
class BoundWorker:
    """A member of a `BoundTeam`."""

    name: str
    """Its name within its own team: `reader`."""
    account: str
    """Its full name, which events and budgets use: `research.reader`."""
    worker: Worker
    model: Model
    pools: list[asyncio.Semaphore]
    """An attempt holds a slot in each."""
    bound_team: "BoundTeam | None"
    """Set if the worker is itself a team."""
    queue: str
    effects: Effects
    labels: Labels
    caps: list[Budget]
    """The budgets of the worker and of its team, if they limit anything."""

    @property
    def stronger(self) -> Model | None:
        """The model that it escalates to."""
        return self.worker.escalate.beside(self.model) if self.worker.escalate else None


class BoundTeam:
    def __init__(
        self,
        team: Team,
        model: Model,
        judge: Model | None = None,
        prefix: str = "",
        item_labels: Labels | None = None,
        queue: str = DEFAULT_QUEUE,
    ) -> None:
        self.queue = team.queue or queue
        self.team, self.model = team, model
        self._judge = team.judge_model or judge
        above = team.item_labels if item_labels is None else item_labels
        self.item_labels = above | carried(team.input_labels or ())
        # Each team has its own pool, so a parent never holds a slot that its children need.
        self._pool = asyncio.Semaphore(team.concurrency)
        self.members = {
            name: self._bind(name, prefix + name, worker) for name, worker in team.workers.items()
        }

    @property
    def judge(self) -> Model:
        return self._judge.beside(self.model) if self._judge else self.model

    def judge_for(self, member: BoundWorker) -> Model:
        return self.judge if self._judge else member.model

    def _bind(self, name: str, account: str, worker: Worker) -> BoundWorker:
        own = worker.model or (worker.team.model if worker.team else None)
        model = own.beside(self.model) if own else self.model
        pools = [asyncio.Semaphore(worker.instances)] if worker.instances else []
        pools += [] if worker.calls else [self._pool]
        queue = worker.queue or self.queue
        bound_team = (
            BoundTeam(worker.team, model, self._judge, f"{account}.", self.item_labels, queue)
            if worker.team
            else None
        )
        budgets = [worker.budget, *([worker.team.budget] if worker.team else [])]
        caps = [budget for budget in budgets if budget != Budget()]
        effects, labels = worker.own_effects, worker.all_labels
        return BoundWorker(
            name, account, worker, model, pools, bound_team, queue, effects, labels, caps
        )

    def member(self, name: str) -> BoundWorker:
        if name not in self.members:
            raise LookupError(f"there is no worker {name!r}. {suggest(str(name), self.members)}")
        return self.members[name]

    def everyone(self) -> Iterator[BoundWorker]:
        return (member for _, member in self.members_with_teams())

    def members_with_teams(self) -> Iterator[tuple["BoundTeam", BoundWorker]]:
        """Every worker at any depth, with the team that it is in."""
        for member in self.members.values():
            yield self, member
            yield from member.bound_team.members_with_teams() if member.bound_team else ()

    def named_models(self) -> Iterator[Model]:
        """Every model that it might call."""
        yield from (self.model, self.judge)
        for member in self.members.values():
            yield from filter(None, [member.model, member.stronger])
            yield from member.bound_team.named_models() if member.bound_team else ()

    def lineups(self) -> Iterator[list[str]]:
        """The workers of each team whose topology gives out work in their order."""
        if not (self.team.traits.is_users or self.team.traits.plans):
            yield [self.members[name].account for name in self.team.leads]
        for member in self.members.values():
            yield from member.bound_team.lineups() if member.bound_team else ()

    def models(self) -> Iterator[Model]:
        """The models that it is sure to call. A judge is only loaded when a step needs it."""
        if self.team.traits.plans:
            yield self.model
        for member in self.members.values():
            if member.worker.traits.is_model:
                yield from filter(None, [member.model, member.stronger])
            yield from member.bound_team.models() if member.bound_team else ()
