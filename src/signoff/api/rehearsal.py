"""Rehearses one task, to learn which model calls it makes and how long they are.

The real worker and the real checks build the requests, and `stand_in` answers them. No model, tool
or code of the user's is called, and the events stay in memory.
"""

from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from typing import NamedTuple, cast

from msgspec import structs

from signoff.api import stand_in
from signoff.api.driver import new_run
from signoff.api.scope import snapshot
from signoff.checks.verifier import verify
from signoff.config.result_type import schema_of
from signoff.core.budget import Budget
from signoff.core.chat import Message, Reply, Request
from signoff.core.contract import Item, as_text
from signoff.core.events import FORMAT, ArtifactRef, Hash, Origin, RunStarted
from signoff.core.state import State
from signoff.core.stored import StoredReport
from signoff.core.tasks import CHECK, ROOT
from signoff.models import token_counts
from signoff.models.base import OVERFLOW
from signoff.models.limits import Limits
from signoff.models.model import Model
from signoff.models.pool import ModelPool
from signoff.runtime.attempts import brief_for, frame_for
from signoff.runtime.bound_team import BoundTeam, BoundWorker
from signoff.runtime.delegation import TaskOptions, TaskRequest
from signoff.runtime.dispatch import open_task, submission_for
from signoff.runtime.frame import Assignment, Frame
from signoff.runtime.signals import Suspended
from signoff.store.base import Store
from signoff.store.journal import Journal, blob
from signoff.store.secrets import Secrets
from signoff.tools.kits import OpenKits
from signoff.workers.model import ModelKind

PROSE_TOKENS = 100
"""A result that is written, and not copied from an item."""
INPUT = "Northwind Ltd and Jo Park agreed on 4 May 2031 to pay 1,200 for the use of the hall."
"""Made up. It stands for another task's result, or for a tool's."""


class Call(NamedTuple):
    model: Model
    input: int
    output: int
    times: int = 1

    @property
    def tokens(self) -> int:
        return (self.input + self.output) * self.times


class Calls(NamedTuple):
    likely: list[Call]
    with_all_checks: list[Call]


class Task(NamedTuple):
    bound_team: BoundTeam
    member: BoundWorker
    items: Sequence[Item]
    inputs: int
    """The tokens of the results that it is given."""
    options: TaskOptions


async def rehearse(goal: str, task: Task, row: int) -> Calls:
    """`row` is the task's place among those of its kind that are rehearsed."""
    rehearsal = _Rehearsal(goal, task, row)
    work, likely = await rehearsal.work(), await rehearsal.check("likely")
    most = [*await rehearsal.check("unquoted"), *await rehearsal.check("empty")]
    most = max(likely, most, key=lambda calls: sum(one.tokens for one in calls))
    return Calls([*work, *likely], [*work, *most])


class _Rehearsal:
    def __init__(self, goal: str, task: Task, row: int) -> None:
        self._given, self._row, self._calls = task, row, list[Call]()
        self._member = member = _without_user_code(task.member)
        has_input = bool(task.inputs or (not task.items and _fetches(task.member)))
        journal = _journal(goal, task.items, has_input=has_input)
        run = new_run(journal, task.bound_team, ModelPool(), OpenKits(AsyncExitStack(), None))
        run.stand_in = self._reply
        self._root = root = Frame(run, ROOT, task.bound_team)
        options = task.options | {"items": [one.id for one in task.items]}
        self._request = TaskRequest(member.name, options)
        self._task = open_task(root, "1", member, self._request)
        self._task.begin_attempt()
        self._brief = brief = brief_for(root, member, self._task)
        typed = self._request.result_type(member.worker)
        self._type = schema_of(typed) if typed else None
        texts = {one.id: one.text for one in brief.items} or {x.id: x.text for x in brief.inputs}
        self._reports = stand_in.Reports(self._type, goal, texts)
        self._by_passage = False

    async def work(self) -> list[Call]:
        """The stand-in's replies are empty, so the first call gets the size of a likely one."""
        member, self._calls = self._member, []
        if member.worker.traits.is_model:
            frame = frame_for(self._root, member, self._task)
            assignment = Assignment(frame, member, self._task.opened, self._brief, self._type, True)
            self._by_passage = (await ModelKind().work(assignment)).by_passage
        return [*map(self._filled, self._calls[:1]), *self._calls[1:]]

    async def check(self, values: stand_in.Values) -> list[Call]:
        root, member, task, self._calls = self._root, self._member, self._task, []
        worker, is_work = self._given.member.worker, task.opened.purpose == "work"
        if not is_work or (not self._brief.items and (worker.checks or worker.reviewer)):
            return []  # with nothing to cite, a check of the user's takes the judge's place
        report = self._reports.with_values(values, self._row)
        report = structs.replace(report, by_passage=self._by_passage)
        task.report = root.journal.put(report.encoded())
        frame = frame_for(root, member, task, CHECK)
        submission = submission_for(frame, root, member, task, self._request, report)
        typed = self._type and stand_in.plain_type(self._type)
        with suppress(Suspended):  # a check that overflows the window would stop the run too
            await verify(structs.replace(submission, typed=typed))
        return self._calls

    def _reply(self, request: Request, model: Model) -> Reply:
        if not (model.is_local or _fits(request, model)):
            return OVERFLOW
        text = stand_in.reply_to(request)
        size = token_counts.of_request(request, model), token_counts.of_text(text)
        self._calls.append(Call(model, *size))
        return Reply(message=Message(role="assistant", text=text))

    def _filled(self, call: Call) -> Call:
        report = self._reports.with_values("likely", self._row)
        quotes = [{"field": one.field, "quote": one.quote} for one in report.evidence]
        quotes = [] if call.model.profile.short_forms else quotes
        output = token_counts.of_text(as_text([report.result, quotes]))
        is_prose = not self._brief.items or self._member.worker.format == "text"
        inputs = max(0, self._given.inputs - token_counts.of_text(INPUT))
        output += PROSE_TOKENS * is_prose
        return call._replace(input=call.input + inputs, output=call.output + output)


def _fits(request: Request, model: Model) -> bool:
    return not model.window or Limits(model, None).fits_in(request, model.window)


def _fetches(member: BoundWorker) -> bool:
    return bool(member.worker.tools or member.worker.calls)


def _without_user_code(member: BoundWorker) -> BoundWorker:
    """A result type may have validators, so only its schema is kept."""
    typed = member.worker.result
    schema = None if typed is None else schema_of(typed)
    worker = member.worker.model_copy(update={"checks": [], "reviewer": None, "result": schema})
    return replace(member, worker=worker)


def _journal(goal: str, items: Sequence[Item], *, has_input: bool) -> Journal:
    secrets = Secrets.of_environment()
    blobs = {one.id: blob(snapshot(one), secrets) for one in items}
    name, data = blob(StoredReport(result=INPUT).encoded(), secrets)
    given = ArtifactRef(id="input", version=1, hash=name, worker="worker", items=[], labels=[])
    started = RunStarted(
        format=FORMAT,
        goal=goal,
        items={item: stored for item, (stored, _) in blobs.items()},
        unreadable={},
        files=[],
        inputs=[given] * has_input,
        budget=Budget(),
        origin=Origin(flow=""),
    )
    store = _Blobs(dict([*blobs.values(), (name, data)]))
    return Journal(cast(Store, store), "dry-run", None, State(started, 0.0))


class _Blobs(NamedTuple):
    """All that a journal needs of a store, if it never commits."""

    by_hash: dict[Hash, bytes]

    def blob(self, name: Hash) -> bytes:
        return self.by_hash[name]

    def scan(self, run: str, after: int) -> tuple[()]:
        return ()
