"""`--reuse`: starts a task with the cells of an earlier run, and accepts it if that is all of them.

A model's cell is carried over if nothing that it depends on has changed: see `matching.py`. A
person's needs only the same source and the same column: see `decisions.py`.
"""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, cached_property

from msgspec import structs

from signoff.checks.verifier import verify_again
from signoff.core import closure
from signoff.core.cells import Cell, Support, has_fields
from signoff.core.contract import Checker, as_text
from signoff.core.errors import clip
from signoff.core.events import CellsCarried, Hash, KeptMarks, Marked, Reused, RootChecked, Verdict
from signoff.core.records import Task
from signoff.core.schemas import with_fields
from signoff.core.stored import StoredReport
from signoff.core.tasks import CHECK
from signoff.reuse.columns import column_digests, same_columns, schema_for
from signoff.reuse.decisions import cells_of, in_columns
from signoff.reuse.earlier_run import TaskDigests
from signoff.reuse.matching import Match, Reuse, obstacle
from signoff.reuse.work import Work, of_cells, renamed
from signoff.runtime.attempts import frame_for
from signoff.runtime.bound_team import BoundTeam, BoundWorker
from signoff.runtime.delegation import TaskRequest
from signoff.runtime.dispatch import judged, submission_for
from signoff.runtime.frame import Extension, Frame, Submission


class CarryOver(Extension):
    """`reuse` is None if no model's work can be reused. People's marks are kept all the same."""

    def __init__(self, reuse: Reuse | None) -> None:
        self._reuse = reuse
        self._kept: dict[tuple[str, ...], list[KeptMarks]] | None = None

    def choose_worker(
        self, frame: Frame, task: str, member: BoundWorker, request: TaskRequest
    ) -> BoundWorker:
        """Keep each item with its earlier worker, though a new item shifts the round robin."""
        items = list(request.options.get("items", ()))
        if opened := frame.state.tasks.get(task):
            earlier_worker: str | None = opened.opened.worker
        else:
            earlier_worker = (
                self._reuse.earlier_worker(member.account, items) if self._reuse else None
            )
        if not (items and earlier_worker) or earlier_worker == member.account:
            return member
        return _peers(frame.bound_team, member).get(earlier_worker, member)

    async def before_attempt(
        self, parent: Frame, member: BoundWorker, task: Task, request: TaskRequest
    ) -> None:
        is_check_in_code = task.opened.draft and not member.worker.traits.is_model
        has_begun = task.attempts or task.verdicts or task.id in parent.state.remote_by_task
        if has_begun or task.carried or is_check_in_code:
            return
        await asyncio.sleep(0)  # let the journal write, and read a stop request, between tasks
        if task.ended or parent.state.stop_requested:
            return
        if start := self._start(parent, member, task, request):
            await start.carry()

    async def after_task(
        self, parent: Frame, member: BoundWorker, task: Task, request: TaskRequest
    ) -> None:
        """A waived item gets no attempt, and keeps the cells that it had."""
        is_untouched = not (task.attempts or task.verdicts or task.carried)
        is_waived = is_untouched and closure.is_waived(parent.state, task)
        if is_waived and (start := self._start(parent, member, task, request)):
            start.record_cells()

    def known_verdict(self, frame: Frame, key: str, answer: Hash | None) -> RootChecked | None:
        reuse = self._reuse
        if reuse and frame.opened and (verdict := reuse.verdict(frame.opened, answer)):
            return RootChecked(frame=frame.id, key=key, verdict=verdict, reused_from=reuse.run)
        return None

    def _start(
        self, parent: Frame, member: BoundWorker, task: Task, request: TaskRequest
    ) -> "_Start | None":
        kept = next(self._marks_for(parent, task), None)
        match = self._reuse.take(task.opened) if self._reuse else None
        if not (kept or match):
            return None
        start = _Start(parent, member, task, request, match, kept)
        start.record_marks()
        return None if task.opened.team else start

    def _marks_for(self, parent: Frame, task: Task) -> Iterator[KeptMarks]:
        state, opened = parent.state, task.opened
        if not state.started.decisions or opened.purpose == "advice":
            return
        if self._kept is None:
            self._kept = defaultdict(list)
            for one in state.started.decisions.kept:
                self._kept[one.items].append(one)
        brief = cache(lambda: TaskDigests(state, parent.journal).of(opened))
        for kept in reversed(self._kept.get((*opened.items,), ())):
            if kept.is_team == opened.team and (
                _has_same_role(kept, task, parent) if kept.items else kept.brief == brief()
            ):
                yield kept


def _has_same_role(kept: KeptMarks, task: Task, parent: Frame) -> bool:
    """An item may go through several tasks, and the marks are on the result of one of them."""
    traits, opened = parent.bound_team.team.traits, task.opened
    # A supervisor words the same step differently each time.
    is_same_question = kept.instruction == opened.instruction or traits.plans or not kept.task
    if opened.purpose != "work" or not is_same_question:
        return False
    workers = {one.account for one in parent.run.bound_team.everyone()}
    peers = {one.account for one in parent.bound_team.members.values()}
    is_anyones = (traits.takes_turns or traits.plans) and kept.worker in peers
    return kept.worker == opened.worker or is_anyones or kept.worker not in workers


class _Start:
    """What one task starts with: an earlier task's work, people's marks, or both."""

    def __init__(
        self,
        parent: Frame,
        member: BoundWorker,
        task: Task,
        request: TaskRequest,
        match: Match | None,
        kept: KeptMarks | None,
    ) -> None:
        self._parent, self._member, self._task, self._request = parent, member, task, request
        self._journal, self._match, self._kept = parent.journal, match, kept
        self._run = str(parent.state.started.reuses)
        self._schema = schema_for(task.opened, parent.state.started, parent.journal)

    @cached_property
    def _columns(self) -> dict[str, str]:
        return column_digests(self._schema)

    @cached_property
    def _marks(self) -> list[Marked]:
        return in_columns(self._kept, self._columns) if self._kept else []

    def record_marks(self) -> None:
        """A crash may have come between two of them, and a person may have marked it since."""
        known = self._parent.state.marks.by_subject.get(self._task.id, ())
        for mark in self._marks[len(known) :]:
            self._journal.record(structs.replace(mark, task=self._task.id))

    async def carry(self) -> None:
        """Accept the task if it has every cell and still passes its checks. If not, it starts with
        the cells that it has."""
        if self._match and self._match.columns and self._match.work.is_unchecked:
            self._match = await self._assessed(self._match, self._match.columns)
        work = self._work()
        if work and all(cell.status == "accepted" for cell in work.cells.values()):
            if await self._accept(work):
                return
            self._match = None
        self.record_cells()

    def record_cells(self) -> None:
        work = self._work()
        if not (work and (self._marks or any(cell.support for cell in work.cells.values()))):
            return
        _, assessment = work.stored(self._journal.put)
        if assessment:
            notes = (cell.note for cell in work.cells.values() if cell.status == "open")
            feedback = "\n".join(filter(None, notes))
            self._journal.record(
                CellsCarried(
                    task=self._task.id, run=self._run, assessment=assessment, feedback=feedback
                )
            )

    # Its cells

    def _work(self) -> Work | None:
        """The earlier work as it was, unless a mark or a column makes a difference."""
        match = self._match
        if match and match.task.accepted and match.columns is None and self._agrees(match.work):
            return match.work
        if not (self._marks or (match and match.work.assessment)):
            return None
        cells = {name: Cell(status="open") for name in self._columns} | self._workers_cells()
        cells |= self._marked_cells(cells)
        report = match.work.report if match else StoredReport()
        return of_cells(cells, report, has_fields=has_fields(self._schema))

    def _agrees(self, work: Work) -> bool:
        """Does it have each value that a person stands behind, and none that they sent back?"""
        cells = work.cells if self._marks else {}
        return all(
            name in cells
            and (cells[name].value == self._journal.load(mark.value)) != (mark.verdict == "wrong")
            for name, mark in {mark.field: mark for mark in self._marks}.items()
        )

    def _workers_cells(self) -> dict[str, Cell]:
        """A person's cell is left to their mark, which may be void."""
        if not (self._match and self._match.work.assessment):
            return {}
        cells = self._match.work.cells
        cells = renamed(cells, self._match.columns or {name: name for name in cells})
        return {name: cell for name, cell in cells.items() if cell.support not in (None, "person")}

    def _marked_cells(self, cells: Mapping[str, Cell]) -> dict[str, Cell]:
        if not self._kept:
            return {}
        names = same_columns(self._kept.columns, self._columns)
        marked = renamed(cells_of(self._kept, self._journal), names)
        for name, mark in {mark.field: mark for mark in self._marks}.items():
            value = self._journal.load(mark.value)
            if mark.verdict == "wrong" and (not cells[name].support or cells[name].value == value):
                note = f"A person sent back {clip(as_text(value))!r}: {mark.reason}"
                marked[name] = Cell(status="open", note=f"{name}: " * mark.has_fields + note)
        return marked

    # Its verdict

    def _submission(self, report: StoredReport) -> Submission:
        parent, member, task = self._parent, self._member, self._task
        frame = frame_for(parent, member, task, f"-reuse{CHECK}")
        if self._match:  # what its reviewer had read
            old = self._match.task
            frame.labels |= old.labels.difference(old.opened.labels)
        return submission_for(frame, parent, member, task, self._request, report)

    async def _accept(self, work: Work) -> bool:
        submission = self._submission(work.report)
        report, assessment = work.stored(self._journal.put)
        supports = {cell.support for cell in work.cells.values()}
        if supports == {"person"} and not obstacle(self._parent.bound_team, self._member):
            verdict: Verdict | None = Verdict(True, ["person"])
        elif self._match:
            by = self._checkers(self._match.task, supports)
            verdict = await verify_again(submission, Verdict(True, by, assessment=assessment))
        else:
            return False
        if not verdict:
            return False
        verdict = verdict if work.is_unchecked else replace(verdict, assessment=assessment)
        old = self._match.task.id if self._match else self._kept.task if self._kept else ""
        accepted = judged(submission, (verdict, "complete", None))
        source = Reused(run=self._run, task=old, report=report)
        self._journal.record(structs.replace(accepted, reused=source))
        return True

    def _checkers(self, old: Task, supports: set[Support | None]) -> list[Checker]:
        if old.accepted:
            return [x for x in old.verdicts[-1].checked_by if x != "person" or self._marks]
        return ["code", "model"] if supports & {"judged", "searched"} else ["code"]

    async def _assessed(self, match: Match, columns: Mapping[str, str]) -> Match | None:
        """Format 1 has no cells, so check those of its report that are still asked for."""
        report, schema = match.work.report, self._schema or {}
        values = {new: (report.result or {}).get(old) for old, new in columns.items()}
        report = structs.replace(report, result=None if report.nothing_found else values)
        typed = with_fields(schema, {name: schema["properties"][name] for name in values})
        submission = structs.replace(self._submission(report), typed=typed)
        verdict = await verify_again(submission, match.task.verdicts[-1])
        if not (verdict and verdict.assessment):
            return None
        work = Work(report, self._journal.assessment(verdict.assessment))
        return Match(match.task, work, {name: name for name in values})


def _peers(bound_team: BoundTeam, member: BoundWorker) -> dict[str, BoundWorker]:
    """By account, the workers that share items with this one by round robin."""
    team = bound_team.team
    leads = [bound_team.members[name] for name, worker in team.leads.items() if worker.is_harmless]
    takes_turns = team.traits.takes_turns and not team.route and member in leads
    return {one.account: one for one in leads} if takes_turns else {}
