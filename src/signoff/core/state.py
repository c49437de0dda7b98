"""The state of a run, computed by folding its events in order. Nothing else changes it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from msgspec import structs

from signoff.core import events as e
from signoff.core.audit.progress import Audits
from signoff.core.budget import NOTHING, RUN, Accounts, Spend, forfeit
from signoff.core.labels import UNLABELLED, shared
from signoff.core.marks import ANSWER, Marks
from signoff.core.records import (
    Artifacts,
    Proposal,
    Question,
    RemoteAttempt,
    Requirement,
    Step,
    Task,
)
from signoff.core.tasks import CHECK, ROOT, TaskState, owner

_TOOL_CALL = Spend(tool_calls=1)
_UNTIMED = {e.MarksApplied, e.RunResumed, e.RunTaken, e.RunForked, e.BranchesActed, *e.FROM_PEOPLE}
_UNTIMED_AFTER_A_REQUEST = {*_UNTIMED, e.RunStopped, e.TaskEnded}
"""Events that add nothing to the run's seconds. A stop that a person asked for may be written
long after the last process died."""


_OF_AUDITS = (e.AuditStarted, e.CellAudited, e.AuditKept, e.AuditLapsed)
_NOT_ACTS = frozenset({e.RunStopped, e.MarksApplied, *_OF_AUDITS, *e.FROM_PEOPLE})
_STEPS = frozenset({e.StepStarted, e.StepFinished, e.StepInterrupted})
"""In a run that has stopped, these are an auditing model's calls."""


def fold(entries: Iterable[e.Entry]) -> "State":
    rest = iter(entries)
    first = next(rest)
    assert isinstance(first.event, e.RunStarted), "a store only yields runs that have started"
    state = State(first.event, first.at)
    for entry in rest:
        state.apply(entry.event, entry.at)
    return state


class State:
    def __init__(self, started: e.RunStarted, at: float) -> None:
        self.started = started
        self.length = 1
        """How many events have been applied."""
        self.started_at = at
        self.budget = started.budget
        self.origin = started.origin
        self.workers = started.workers
        self.checks = started.checks
        self.checks_changed = False
        self.rejected: dict[str, str] = {}
        """Accepted tasks that their worker's current checks reject, with the feedback."""
        self.stale: Mapping[str, str] = {}
        self.forks: list[e.RunForked] = []
        """The last says where this run branched, if it is a fork."""
        self.branch_steps: dict[str | None, list[e.UnsafeStep]] = defaultdict(list)
        """The unsafe steps of other branches, by item. Those on no item are under None."""
        self.own_unsafe_steps: set[tuple[str, float]] = set()
        """The step id and start time of each unsafe try, which is how other branches name it."""
        self.scope = [*started.items, *started.unreadable]
        self.files = frozenset(started.files)
        self.stopped: e.RunStopped | None = None
        self.stop_requested: e.StopRequested | None = None
        self.waits_for: list[Question] = []
        """The questions that were open when it stopped."""
        self.last_act: e.Event = started
        """The latest event that is neither a stop nor from a person."""
        self.waivers_at_stop = 0
        self.is_corrected_since_stop = False

        self.tasks: dict[str, Task] = {}
        self.children: dict[str, list[Task]] = defaultdict(list)
        self.steps: dict[str, Step] = {}
        self.calls: dict[str, list[Step]] = defaultdict(list)
        """The tool calls of each frame."""
        self.same_calls: dict[tuple[str, str, str], list[Step]] = defaultdict(list)
        """Those again, by frame, tool and digest of the arguments."""
        self.value_steps: dict[str, list[Step]] = {}
        """By their name."""
        self.artifacts = Artifacts(started.inputs, self.tasks)
        self.proposals: dict[str, Proposal] = defaultdict(Proposal)
        self.settled: dict[tuple[str, str], str] = {}
        """By task and text, the unresolved points that another task has settled."""
        self.questions: dict[str, Question] = {}
        self.asked_about: dict[str, Question] = {}
        self.risks: list[Question] = []
        self.grants: set[str] = set()
        """The hosts, tools and servers that a person has approved for the rest of the run."""
        self.waivers: dict[str, str] = {}
        self.marks = Marks()
        self.audits = Audits(self.marks)
        self.notes: list[str] = []
        self.workspace_labels = UNLABELLED
        """The labels of everything written to the workspace. Whoever reads it inherits them."""

        self.coordinator: e.Process | None = None
        self.remote_attempts: dict[int, RemoteAttempt] = {}
        self.remote_by_task: dict[str, RemoteAttempt] = {}
        """The open remote attempts. They outlive the coordinator that sent them."""
        self.packed: e.Hash | None = None
        self.patch: e.PatchTaken | None = None
        self.intents = 0
        """How many steps have passed the gate, counting each try."""

        self.spent = Accounts()
        self.by_model: dict[str, Spend] = defaultdict(Spend)
        self.in_flight: dict[str, Step] = {}
        self.unsettled: set[str] = set()
        """Unsafe steps that began and have no outcome."""
        self.unsafe_work: dict[str, Task] = {}
        """For each work digest, the first task that started an unsafe step for it."""
        self.first_unsafe_steps: dict[tuple[str, str, str], Step] = {}
        """By work digest, step name and digest of the arguments."""
        self.unsafe_failures: dict[tuple[str, ...], Task] = {}
        """For a worker and its items, the last task that failed after doing something unsafe."""
        self.cost_of_work: dict[str, Spend] = defaultdict(Spend)
        """By worker, without advice such as bids."""
        self.rulings: Counter[tuple[str, bool]] = Counter()
        """By worker and whether it was accepted: the number of attempts at work."""
        self.accepted_size = 0
        """Bytes that all accepted results would add to an integrator's prompt."""
        self.seconds = 0.0
        """Time during which a process drove the run, not counting waits for a person."""
        self._clock = at
        if decisions := started.decisions:
            self.waivers |= decisions.waivers
            for mark in decisions.given:
                self.marks.add(mark, at)

    def apply(self, event: e.Event, at: float) -> None:
        self.length += 1
        kind = type(event)
        untimed = _UNTIMED_AFTER_A_REQUEST if self.stop_requested else _UNTIMED
        if at > self._clock and not (self.stopped or kind in untimed):
            self.seconds += at - self._clock
            self._clock = at
        if kind not in _NOT_ACTS and not (self.stopped and kind in _STEPS):
            self.last_act = event
        _FOLDS[kind](self, event, at)

    def lineage(self, task: str) -> Iterable[Task]:
        """A task, then its ancestors. Empty for ROOT, which is not a task."""
        return self.tasks[task].lineage() if task != ROOT else ()

    def accounts(self, task: str) -> set[str]:
        """The accounts that pay for a task: its worker, the workers above it, and the run."""
        payers, above = {RUN}, self.tasks.get(task)
        while above:
            payers.add(above.opened.worker)
            above = above.parent
        return payers

    def held(self, account: str) -> Spend:
        """What calls in flight have reserved from an account."""
        holds = (step.started for step in self.in_flight.values())
        return sum(
            (s.reserved for s in holds if s.reserved and account in self.accounts(s.task)), NOTHING
        )

    def contents(self) -> Iterator[e.Hash]:
        """The stored values that a replay may load."""
        yield from self.started.items.values()
        yield from (name for ref in self.started.inputs for name in ref.blobs)
        yield from self.started.decisions.blobs if self.started.decisions else ()
        if earlier := self.started.earlier:
            yield from (earlier.table, *earlier.documents.values())
        yield from (task.assessment for task in self.tasks.values() if task.assessment)
        yield from (step.finished.value for step in self.steps.values() if step.finished)
        yield from (task.reused.report for task in self.tasks.values() if task.reused)
        yield from (name for one, _ in self.marks.entered for name in (one.value, one.was))
        yield from (one.table for one in [self.audits.latest] if one)
        yield from (one.patch for one in [self.patch] if one)
        yield from (one.answer for one in self.proposals.values() if one.answer)

    @property
    def canceled(self) -> bool:
        return self.stop_requested is not None and self.stop_requested.stop_reason == "canceled"

    @property
    def awaits_resume(self) -> bool:
        """Has a question that it stopped for been answered?"""
        return any(question.answer is not None for question in self.waits_for)

    @property
    def eval(self) -> str | None:
        """The id of the eval that started the run. None for a fork of such a run."""
        return None if self.forks else self.started.origin.eval

    # The run

    def _run_resumed(self, event: e.RunResumed, at: float) -> None:
        self._abandon_steps()
        self.budget, self.origin, self.workers = event.budget, event.origin, event.workers
        self.checks_changed |= event.checks != self.checks
        self.checks, self.stale = event.checks, event.stale
        if not self.canceled:
            self.stop_requested = None
        self.stopped, self.waits_for, self.coordinator = None, [], None
        self._clock = at

    def _run_taken(self, event: e.RunTaken, at: float) -> None:
        self._abandon_steps()
        self.coordinator, self._clock = event.by, at

    def _run_forked(self, event: e.RunForked, at: float) -> None:
        self.remote_by_task.clear()
        self._abandon_steps()
        self.forks.append(event)
        if self.origin.max_wrong is None:
            self.origin = self.origin.model_copy(update={"max_wrong": event.max_wrong})

    def _branches_acted(self, event: e.BranchesActed, at: float) -> None:
        for step in event.deeds:
            items: list[str | None] = [*step.items]
            for item in items or [None]:
                self.branch_steps[item].append(step)

    def _run_stopped(self, event: e.RunStopped, at: float) -> None:
        self._abandon_steps()
        self.stopped, self.waivers_at_stop = event, len(self.waivers)
        self.is_corrected_since_stop = False
        names = self._blocking_questions() if event.waits_for is None else event.waits_for
        self.waits_for = [self.questions[name] for name in names]

    def _blocking_questions(self) -> list[str]:
        """The last question of each blocked task, and the flow's own that have no answer."""
        last = {one.asked.task: name for name, one in self.questions.items()}
        blocked = [
            last[task] for task in last if task != ROOT and self.tasks[task].state == "blocked"
        ]
        own = (one for one in self.questions.values() if one.asked.task == ROOT)
        return blocked + [one.asked.question for one in own if one.answer is None]

    def _abandon_steps(self, remote: RemoteAttempt | None = None) -> None:
        """Interrupt the steps in flight of a remote attempt or, by default, of the coordinator."""
        for step in [*self.in_flight.values()]:
            if self.remote_by_task.get(step.started.task) is remote:
                self._interrupt(step, forfeit(step.started.reserved), self._clock, "pending")

    # The answer

    def _criteria_set(self, event: e.CriteriaSet, at: float) -> None:
        for number, text in enumerate(event.criteria, 1):
            self.proposals[event.frame].criteria[f"{event.frame}/c{number}"] = Requirement(text)

    def _answer_proposed(self, event: e.AnswerProposed, at: float) -> None:
        proposal = self.proposals[event.frame]
        if event.answer != proposal.answer:
            proposal.withdraw_rulings()
        proposal.answer, proposal.verdict = event.answer, None
        proposal.needs_no_check = not event.needs_check
        for name, tasks in event.meets.items():
            if (was := proposal.criteria[name]).tasks != tasks:
                proposal.criteria[name] = Requirement(was.text, tasks)

    def _criteria_judged(self, event: e.CriteriaJudged, at: float) -> None:
        for name in (*event.met, *event.unmet):
            criterion = self.proposals[event.frame].criteria[name]
            criterion.is_met, criterion.fault = name in event.met, event.unmet.get(name)

    def _point_settled(self, event: e.PointSettled, at: float) -> None:
        self.settled[event.task, event.text] = event.by

    def _root_checked(self, event: e.RootChecked, at: float) -> None:
        proposal = self.proposals[event.frame]
        proposal.verdict = proposal.history[event.key] = event.verdict
        if not (event.verdict.accepted or event.trial):
            proposal.refusals.append(event.key)
        for one in () if event.verdict.accepted else proposal.criteria.values():
            if one.is_met and one.text == self.started.goal:  # a user's check overrules the judge
                one.is_met, one.fault = False, event.verdict.feedback
        proposal.labels = proposal.labels.union(event.labels)

    def _left_open(self, event: e.LeftOpen, at: float) -> None:
        self.proposals[event.frame].left_open[event.key] = event.text

    # Tasks

    def _task_opened(self, event: e.TaskOpened, at: float) -> None:
        parent = self.tasks.get(owner(event.frame))
        task = Task(event.task, event, parent, labels=shared(event.labels))
        self.tasks[event.task] = task
        self.children[event.frame].append(task)

    def _task_replaced(self, event: e.TaskReplaced, at: float) -> None:
        old, new = self.tasks[event.task], self.tasks[event.by]
        old.replaced_by = new
        if new is old:
            return
        new.replaces += (old,)
        if not new.ended:
            new.version = max(new.version, old.version + old.accepted)

    def _task_given_up(self, event: e.TaskGivenUp, at: float) -> None:
        self.tasks[event.task].given_up = event.reason

    def _task_ended(self, event: e.TaskEnded, at: float) -> None:
        task = self.tasks[event.task]
        task.move(event.state)
        task.stop_reason, task.reason = event.stop_reason, event.reason

    def _attempt_judged(self, event: e.AttemptJudged, at: float) -> None:
        task = self.tasks[event.task]
        if event.reused:
            task.move("running")
            task.reused, task.report = event.reused, event.reused.report
        task.move(event.state)
        task.verdicts.append(event.verdict)
        task.assessment = event.verdict.assessment or task.assessment
        self.marks.note_report(task.id)
        self.audits.is_stale = True
        task.stop_reason, task.reason = event.stop_reason, event.verdict.feedback
        task.labels = shared(event.labels)
        accepted = event.state == "complete"
        self.rulings[task.opened.worker, accepted] += task.opened.purpose == "work"
        if task.state == "failed" and task.may_have_acted and not task.opened.team:
            self.unsafe_failures[task.opened.worker, *task.opened.items] = task
        if accepted:
            self.accepted_size += event.size
            task.passed_checks = self.checks.get(task.opened.worker)

    def _cells_carried(self, event: e.CellsCarried, at: float) -> None:
        task = self.tasks[event.task]
        task.assessment = task.carried = event.assessment
        feedback = "\n".join(filter(None, [task.opened.feedback, event.feedback]))
        task.opened = structs.replace(task.opened, feedback=feedback)
        # The verifier heeds marks only on work. Those on an answer are applied once it is written.
        if task.opened.purpose == "work" and task.id in self.marks.by_subject:
            self.marks.note_applied(task.id, len(self.marks.by_subject[task.id]))

    def _checked_again(self, event: e.CheckedAgain, at: float) -> None:
        task = self.tasks[event.task]
        self.audits.is_stale = True
        if event.fault is None:
            self.rejected.pop(task.id, None)
            task.passed_checks = self.checks.get(task.opened.worker)
        else:
            self.rejected[task.id] = event.fault

    # Corrections

    def _marked(self, event: e.Marked, at: float) -> None:
        self.marks.add(event, at)

    def _marks_applied(self, event: e.MarksApplied, at: float) -> None:
        marks, task = self.marks.by_subject[event.subject], self.tasks.get(event.subject)
        self.marks.note_applied(event.subject, event.marks)
        if task and not event.verdict:
            return
        self.marks.have_changed_work = self.is_corrected_since_stop = True
        if task and event.verdict:
            task.verdicts[-1:], task.state = [event.verdict], event.state
            task.report, task.assessment = event.report, event.verdict.assessment
            task.reason, task.redone_from = event.verdict.feedback, len(task.verdicts)
            task.stop_reason = "attempts_exhausted" if event.state == "failed" else None
            self.rejected.pop(task.id, None)
            for team in task.parent.lineage() if task.parent else ():
                self._enter_again(team)
        root, last = self.proposals[ROOT], marks[event.marks - 1]
        if last.item == ANSWER and ANSWER not in self.scope and not last.has_fields:
            root.answer = last.value
        # Nothing is built on a row of a plain table, so a new value needs no resume.
        is_plain = self.origin.flow == "fanout" and root.needs_no_check and root.answer is None
        if not is_plain or event.state != "complete" or (task and task.parent):
            root.withdraw_verdict()

    def _task_reopened(self, event: e.TaskReopened, at: float) -> None:
        task = self.tasks[event.opened.task]
        task.opened, task.labels = event.opened, task.labels.union(event.opened.labels)
        task.replaced_by = None
        self.marks.forget(task.id)
        self.rejected.pop(task.id, None)
        if task.opened.team:
            self._enter_again(task)
            return
        if task.attempts > len(task.verdicts):  # that attempt has read the old inputs
            task.verdicts.append(e.Verdict(accepted=False))
        task.state, task.stop_reason, task.reason = "pending", None, ""
        task.assessment, task.conversation, task.redone_from = None, None, len(task.verdicts)

    def _enter_again(self, team: Task) -> None:
        """Take back the outcome of a team's attempt, so that a replay goes through its tasks."""
        self.proposals[team.frame].withdraw_verdict()
        if team.state != "canceled" and (step := self.steps.get(team.frame)) and step.finished:
            del team.verdicts[team.attempts - 1 :]
            step.finished, team.assessment = None, None
            team.state, team.stop_reason, team.reason = "pending", None, ""

    # Audits

    def _audit_started(self, event: e.AuditStarted, at: float) -> None:
        self.audits.start(event)
        if caps := event.budget:
            self.budget = self.budget.overridden(caps)
            given = self.origin.budget.overridden(caps)
            self.origin = self.origin.model_copy(update={"budget": given})

    def _cell_audited(self, event: e.CellAudited, at: float) -> None:
        self.audits.add(event)

    def _audit_kept(self, event: e.AuditKept, at: float) -> None:
        self.audits.is_stale = False

    def _audit_lapsed(self, event: e.AuditLapsed, at: float) -> None:
        self.audits.is_stale = True

    # Remote attempts

    def _remote_attempt_sent(self, event: e.RemoteAttemptSent, at: float) -> None:
        self.remote_attempts[event.errand] = self.remote_by_task[event.task] = RemoteAttempt(event)

    def _remote_attempt_taken(self, event: e.RemoteAttemptTaken, at: float) -> None:
        self.remote_attempts[event.errand].by = event.by

    def _remote_attempt_ended(self, event: e.RemoteAttemptEnded, at: float) -> None:
        remote = self.remote_attempts[event.errand]
        if not remote.ended:  # it may have finished just as the coordinator gave up on it
            self._abandon_steps(remote)
            remote.ended = event
            del self.remote_by_task[remote.sent.task]

    def _workspace_packed(self, event: e.WorkspacePacked, at: float) -> None:
        self.packed = event.files

    def _patch_taken(self, event: e.PatchTaken, at: float) -> None:
        self.patch = event

    # Steps

    def _step_started(self, event: e.StepStarted, at: float) -> None:
        if step := self.steps.get(event.step):
            step.started, step.since, step.tries = event, at, step.tries + 1
        else:
            step = self.steps[event.step] = Step(event, at)
            if event.kind == "attempt":
                for account in self.accounts(event.task):
                    self.spent.of[account].dispatches += 1
            elif event.kind == "tool":
                self._charge(step, _TOOL_CALL)
                self.calls[frame := event.step.rpartition("/")[0]].append(step)
                self.same_calls[frame, event.name, event.identity].append(step)
            elif event.kind == "value":
                self.value_steps.setdefault(event.name, []).append(step)
        self.in_flight[event.step] = step
        self.intents += event.kind != "value"
        remote = self.remote_by_task.get(event.task)
        step.by = remote.by if remote else self.coordinator
        if event.leaves:
            self.workspace_labels = self.workspace_labels.union(event.leaves)
        if event.kind == "attempt":
            task = self.tasks[event.task]
            if not (remote and task.ended):  # canceled just as the remote attempt began
                task.move("running")
            task.begin_attempt()
            self.spent.of[task.opened.worker].clock(at, +1)
        if event.effects == "unsafe":
            self._note_unsafe(step)
            self.own_unsafe_steps.add((event.step, at))

    def _note_unsafe(self, step: Step) -> None:
        started = step.started
        self.unsettled.add(started.step)
        if task := self.tasks.get(started.task):
            self.first_unsafe_steps.setdefault(
                (task.opened.work, started.name, started.identity), step
            )
            for above in task.lineage():
                above.may_have_acted = True
                self.unsafe_work.setdefault(above.opened.work, above)
                if above.opened.frame.endswith(CHECK):
                    break  # a reviewer's effects do not prevent a retry of the work it reviews

    def _step_finished(self, event: e.StepFinished, at: float) -> None:
        step = self.steps[event.step]
        step.finished = event
        self.unsettled.discard(event.step)
        self._settle(step, event.spent, at)
        if step.started.kind == "attempt":
            task = self.tasks[step.started.task]
            task.report, task.conversation = event.value, event.conversation
            if event.labels:
                task.labels = task.labels.union(event.labels)

    def _step_interrupted(self, event: e.StepInterrupted, at: float) -> None:
        waits: TaskState = "blocked" if event.blocked else "pending"
        self._interrupt(self.steps[event.step], event.spent, at, waits)

    def _interrupt(self, step: Step, spent: Spend | None, at: float, waits: TaskState) -> None:
        self._settle(step, spent, at)
        if step.started.kind == "attempt" and not self.tasks[step.started.task].ended:
            self.tasks[step.started.task].move(waits)

    def _settle(self, step: Step, spent: Spend | None, at: float) -> None:
        started = step.started
        if spent:
            self._charge(step, spent)
        if self.in_flight.pop(started.step, None) and started.kind == "attempt":
            step.seconds += max(0.0, at - step.since)
            self.spent.of[self.tasks[started.task].opened.worker].clock(at, -1)

    def _charge(self, step: Step, spent: Spend) -> None:
        step.charged += spent
        if step.started.model:
            self.by_model[step.started.model] += spent
            for above in self.lineage(step.started.task):
                if above.opened.purpose == "work":
                    self.cost_of_work[above.opened.worker] += spent
        for account in self.accounts(step.started.task):
            self.spent.of[account].charged += spent

    # People

    def _question_asked(self, event: e.QuestionAsked, at: float) -> None:
        question = self.questions[event.question] = self.asked_about[event.about] = Question(event)
        if event.risk:
            self.risks.append(question)
        if event.task != ROOT:
            self.tasks[event.task].move("blocked")

    def _question_answered(self, event: e.QuestionAnswered, at: float) -> None:
        question = self.questions[event.question]
        question.answer, question.message = event.answer, event.message
        question.reason, question.arguments = event.reason, event.arguments
        if question.asked.grant and event.answer == e.ALWAYS:
            self.grants.add(question.asked.grant)

    def _waived(self, event: e.Waived, at: float) -> None:
        self.waivers.setdefault(event.subject, event.reason)
        self.unsettled.discard(event.subject)
        self.audits.is_stale = True

    def _note_left(self, event: e.NoteLeft, at: float) -> None:
        self.notes.append(event.text)

    def _stop_requested(self, event: e.StopRequested, at: float) -> None:
        if not self.canceled:
            self.stop_requested = event


_FOLDS: dict[type, Callable[[State, Any, float], None]] = {
    e.RunResumed: State._run_resumed,
    e.RunTaken: State._run_taken,
    e.RunForked: State._run_forked,
    e.BranchesActed: State._branches_acted,
    e.RunStopped: State._run_stopped,
    e.TaskOpened: State._task_opened,
    e.TaskReopened: State._task_reopened,
    e.MarksApplied: State._marks_applied,
    e.Marked: State._marked,
    e.AuditStarted: State._audit_started,
    e.CellAudited: State._cell_audited,
    e.AuditKept: State._audit_kept,
    e.AuditLapsed: State._audit_lapsed,
    e.TaskReplaced: State._task_replaced,
    e.TaskGivenUp: State._task_given_up,
    e.TaskEnded: State._task_ended,
    e.RemoteAttemptSent: State._remote_attempt_sent,
    e.RemoteAttemptTaken: State._remote_attempt_taken,
    e.RemoteAttemptEnded: State._remote_attempt_ended,
    e.StepStarted: State._step_started,
    e.StepFinished: State._step_finished,
    e.StepInterrupted: State._step_interrupted,
    e.WorkspacePacked: State._workspace_packed,
    e.PatchTaken: State._patch_taken,
    e.AttemptJudged: State._attempt_judged,
    e.CellsCarried: State._cells_carried,
    e.CheckedAgain: State._checked_again,
    e.CriteriaSet: State._criteria_set,
    e.AnswerProposed: State._answer_proposed,
    e.CriteriaJudged: State._criteria_judged,
    e.PointSettled: State._point_settled,
    e.RootChecked: State._root_checked,
    e.LeftOpen: State._left_open,
    e.QuestionAsked: State._question_asked,
    e.QuestionAnswered: State._question_answered,
    e.Waived: State._waived,
    e.NoteLeft: State._note_left,
    e.StopRequested: State._stop_requested,
}
