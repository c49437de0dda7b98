"""The verifier: it checks a worker's report, with code first, then models, then the reviewer.

Any check can reject the report, and no later check can overrule it.
"""

from collections.abc import Awaitable, Callable, Iterator
from copy import deepcopy
from dataclasses import replace
from functools import partial

from msgspec import Raw, json

from signoff.checks import answers, built_in, cited_cells
from signoff.checks.cells import Cells
from signoff.checks.evidence import Sources
from signoff.checks.judges import judge_images, judge_work
from signoff.checks.sent_back import sent_back
from signoff.checks.user_checks import CheckCrashed, review, run_check
from signoff.config.result_type import conform
from signoff.config.skills import SKILL_TOOLS
from signoff.core import closure
from signoff.core.cells import RESULT, Assessment, Ruling, Support
from signoff.core.contract import Checker, Image, Report
from signoff.core.errors import describe, listed
from signoff.core.events import Hash, Verdict
from signoff.core.failures import Failure
from signoff.core.rows import evidence_of
from signoff.runtime.frame import Submission

ModelCheck = Callable[[Submission], Awaitable[Failure | None]]


async def verify(submission: Submission) -> Verdict:
    task, journal = submission.task, submission.frame.journal
    assert task.report, "an attempt's report is stored before it is checked"
    cells = await _checked_in_code(submission)
    if isinstance(cells, Failure):
        return _rejected(cells, "code")
    by: Checker = "code" if cells.failure else "model"
    await _decide_cells(submission, cells, task.assessment)
    if failure := cells.failure:
        kept = (
            journal.put(cells.assessment(task.report, None)) if _cells_suffice(submission) else None
        )
        return replace(_rejected(failure, by), assessment=kept)
    verdict = await _judge_whole(submission, cells)
    return _with_cells(submission, verdict, cells, task.report) if verdict.accepted else verdict


async def verify_again(submission: Submission, earlier: Verdict) -> Verdict | None:
    """The verdict on a report from an earlier run, or None if it no longer passes.

    Checks in code may read things that have changed since. A model is asked only about cells that
    were never checked, since it would otherwise get the same input as before.
    """
    frame, worker, task = submission.frame, submission.worker, submission.task
    cells = await _checked_in_code(submission)
    if isinstance(cells, Failure) or cells.failure:
        return None
    await _decide_cells(submission, cells, earlier.assessment)
    if cells.failure:
        return None
    report = frame.journal.put(submission.report.encoded())
    if worker.reviewer and not frame.bound_team.members[worker.reviewer].worker.traits.is_model:
        draft, asked = task.reference(task.frame, report), submission.brief().task
        if not (await review(frame, worker.reviewer, asked, draft, task.opened.items)).accepted:
            return None
    return _with_cells(submission, earlier, cells, report)


async def check_in_code(submission: Submission) -> Failure | None:
    """Why the checks in code reject the report, if they do."""
    cells = await _checked_in_code(submission)
    return cells if isinstance(cells, Failure) else cells.failure


def _rejected(failure: Failure, by: Checker) -> Verdict:
    return Verdict(
        accepted=False,
        checked_by=[by],
        feedback=failure.text,
        code=failure.code,
        detail=failure.detail,
    )


# Code


async def _checked_in_code(submission: Submission) -> Cells | Failure:
    """A failure of the whole report, or else its cells, some of which may have failed."""
    if failure := _check_shape(submission) or await _run_built_in_checks(submission):
        return failure
    if failure := cited_cells.check(submission):
        return failure
    sources = Sources(submission)
    cells = Cells(submission, sources)
    if submission.task.carried and submission.worker.traits.is_model:
        carried = submission.frame.journal.assessment(submission.task.carried)
        cells.keep_carried(carried, submission.frame.journal.report(carried.report).result)
    if cells.failure and not (cells.claims and _cells_suffice(submission)):
        return cells.failure
    if not submission.task.opened.team and (failure := _check_coverage(submission, sources, cells)):
        return cells.failure or failure
    if submission.worker.checks and (failure := await _run_user_checks(submission)):
        return failure
    return cells


def _cells_suffice(submission: Submission) -> bool:
    """If no other check has to pass, a good cell stays accepted though another one fails."""
    worker = submission.worker
    others = worker.checks or worker.reviewer or worker.confirm or submission.task.opened.criteria
    return not (others or submission.images)


def _check_shape(submission: Submission) -> Failure | None:
    report = submission.report
    if report.nothing_found or report.rivals:
        return None
    if report.result is None or (isinstance(report.result, str) and not report.result.strip()):
        return Failure("wrong_shape", "The result is empty. Give a result, or set nothing_found.")
    if submission.typed:
        try:
            conform(submission.typed, report.result)
        except Exception as error:
            why = describe(error).removeprefix("ValueError: ")
            return Failure("wrong_shape", f"The result does not fit its type: {why}")
    return None


async def _run_built_in_checks(submission: Submission) -> Failure | None:
    for one in built_in.in_code(submission.worker).values() if _is_confirmable(submission) else ():
        if failure := await one.check(submission):
            return failure
    return None


def _is_confirmable(submission: Submission) -> bool:
    """The built-in checks need quotes from text, which "nothing found" and images do not have."""
    is_answer = submission.task.opened.purpose == "work" and not submission.report.nothing_found
    return bool(submission.worker.confirm) and is_answer and not submission.images


def _check_coverage(submission: Submission, sources: Sources, cells: Cells) -> Failure | None:
    state, task, report = submission.frame.state, submission.task, submission.report
    if gaps := closure.gaps(state, task.frame, ()):
        return Failure("incomplete", f"Work that it called for is open. {closure.explain(gaps)}")
    if task.opened.purpose != "work":
        return _check_answer(submission) if task.opened.purpose == "answer" else None
    required = [item for item in task.opened.items if item not in state.waivers]
    if report.covered is not None and (missing := {*required}.difference(report.covered)):
        return Failure("incomplete", f"The report does not cover {listed(sorted(missing))}.")
    if report.nothing_found or (
        submission.worker.traits.is_model and sources.texts and cells.say_nothing
    ):
        return _check_it_looked(submission, sources)
    return None if submission.worker.checks else _check_it_quotes(submission, required)


def _check_answer(submission: Submission) -> Failure | None:
    repeated = sent_back(submission, {RESULT: submission.report.result})
    return repeated.get(RESULT) or answers.check(submission)


def _check_it_looked(submission: Submission, sources: Sources) -> Failure | None:
    opened, worker = submission.task.opened, submission.worker
    was_given = opened.items or (sources.inputs and not (worker.tools or worker.calls))
    calls = map(submission.frame.state.steps.get, sources.fetched)
    has_looked = any(
        not (worker.skills and one and one.started.name == SKILL_TOOLS[0]) for one in calls
    )
    if has_looked or was_given or worker.checks:
        return None
    why = "It reports nothing found, but it had no source and no recorded tool call."
    return Failure("not_searched", why)


def _check_it_quotes(submission: Submission, required: list[str]) -> Failure | None:
    worker, report, opened = submission.worker, submission.report, submission.task.opened
    evidence, only_previewed = report.evidence, {*report.unread}.difference(report.opened)
    quoted = {one.source for one in evidence} - only_previewed
    if not quoted.issuperset(required):
        quoted |= _quoted_by_inputs(submission) | submission.images.keys()
    if report.opened and any(one.source not in (*opened.items, *opened.inputs) for one in evidence):
        quoted.update(report.opened)  # it quotes what its tools made of them
    if missing := [item for item in required if item not in quoted]:
        if unopened := [item for item in missing if item in only_previewed]:
            why = f"It saw only a preview of {listed(unopened)}. Name each in a call that opens it."
            return Failure("incomplete", why)
        why = f"There is no evidence from {listed(missing)}. Quote the words that show the result."
        return Failure("no_evidence", why)
    if (worker.tools or worker.calls) and not (evidence or submission.images):
        fix = "Call a tool, and quote the result of that recorded call."
        fix = "Quote the inputs or recorded calls that you rely on." if opened.inputs else fix
        return Failure("no_evidence", f"There is no evidence. {fix}")
    return None


def _quoted_by_inputs(submission: Submission) -> set[str]:
    """The items that a cited input has already quoted. For those, quoting the input is enough."""
    cited = map(
        submission.frame.state.tasks.get, {one.source for one in submission.report.evidence}
    )
    return {
        item
        for earlier in cited
        if earlier and earlier.opened.purpose == "work" and earlier.report
        if not submission.frame.journal.report(earlier.report).nothing_found
        for item in earlier.opened.items
    }


async def _run_user_checks(submission: Submission) -> Failure | None:
    """Each check gets its own copy of the report."""
    for check in submission.worker.checks:
        given = _as_reported(submission), submission.brief()
        try:
            if why := await run_check(
                submission.frame, check, *given, timeout=submission.worker.timeout
            ):
                return Failure("check_failed", why)
        except CheckCrashed as crash:
            return Failure("check_crashed", str(crash))
    return None


def _as_reported(submission: Submission) -> Report:
    """A copy for a user's check, with the result as its type has it."""
    report = deepcopy(submission.report).as_report()
    if not submission.typed or report.nothing_found:
        return report
    return report.model_copy(update={"result": conform(submission.typed, report.result)})


# Models and the reviewer


async def _decide_cells(submission: Submission, cells: Cells, earlier: Hash | None) -> None:
    if not submission.worker.traits.is_model:
        return
    if earlier:
        journal = submission.frame.journal
        assessment = journal.assessment(earlier)
        cells.keep(assessment, journal.report(assessment.report).result)
    await cells.ask_models()


async def _judge_whole(submission: Submission, cells: Cells) -> Verdict:
    frame, worker, task = submission.frame, submission.worker, submission.task
    checkers: set[Checker] = {*submission.report.checked_by}
    images = _images_relied_on(submission)
    if worker.checks or not (
        _has_nothing_to_cite(submission, cells) or _quotes_only_images(submission, images)
    ):
        checkers.add("code")
    if cells.rest_on_a_model:
        checkers.add("model")
    for ask in _model_checks(submission, cells, images):
        if failure := await ask(submission):
            return _rejected(failure, "model")
        checkers.add("model")
    if worker.reviewer:
        asked, draft = submission.brief().task, task.reference(task.frame)
        verdict = await review(frame, worker.reviewer, asked, draft, task.opened.items)
        if not verdict.accepted:
            return verdict
        checkers.update(verdict.checked_by)
    return Verdict(accepted=True, checked_by=sorted(checkers))


def _model_checks(
    submission: Submission, cells: Cells, images: dict[str, Image]
) -> Iterator[ModelCheck]:
    worker = submission.worker
    has_own_checks = worker.checks or worker.reviewer
    if images and (worker.traits.is_model or not has_own_checks):
        yield partial(judge_images, images=images)
    if _is_confirmable(submission):
        yield from (one.check for one in built_in.by_model(worker).values())
    if submission.task.opened.criteria:
        if not (
            submission.report.nothing_found or _is_a_step_that_code_verified(submission, cells)
        ):
            yield judge_work
    elif _has_nothing_to_cite(submission, cells) and not (images or has_own_checks):
        yield judge_work


def _is_a_step_that_code_verified(submission: Submission, cells: Cells) -> bool:
    """A user's own criteria are always judged. Those that a model wrote into a plan are not."""
    is_copied = cells.claims and all(one.support == "copied" for one in cells.claims.values())
    is_planned = submission.frame.bound_team.team.traits.plans and not submission.task.opened.team
    return is_planned and bool(is_copied or submission.worker.checks)


def _has_nothing_to_cite(submission: Submission, cells: Cells) -> bool:
    """Work with no source to cite, such as a poem or a plan."""
    opened, report = submission.task.opened, submission.report
    if opened.team or report.evidence or report.nothing_found:
        return False
    return any(claim.support != "searched" for claim in cells.claims.values())


def _images_relied_on(submission: Submission) -> dict[str, Image]:
    """The images that the report quotes, or that no accepted input or waiver covers yet."""
    opened = submission.task.opened
    if opened.team or opened.purpose != "work" or not submission.images:
        return {}
    settled = _quoted_by_inputs(submission).union(submission.frame.state.waivers)
    settled -= {one.source for one in submission.report.evidence}
    return {name: image for name, image in submission.images.items() if name not in settled}


def _quotes_only_images(submission: Submission, images: dict[str, Image]) -> bool:
    """If so, there was no text for code to check."""
    return bool(images) and all(one.source in images for one in submission.report.evidence)


# The cells of accepted work


def _with_cells(submission: Submission, verdict: Verdict, cells: Cells, report: Hash) -> Verdict:
    otherwise = _support_of_whole(submission, verdict)
    if submission.task.opened.team:
        found = Raw(json.encode(_of_team(submission, report, otherwise)))
    else:
        found = cells.assessment(report, otherwise)
    return Verdict(True, verdict.checked_by, assessment=submission.frame.journal.put(found))


def _support_of_whole(submission: Submission, verdict: Verdict) -> Support:
    """What supports a cell that has no quote to agree with."""
    if submission.worker.checks:
        return "checked"
    if "person" in verdict.checked_by or "model" in verdict.checked_by:
        return "person" if "person" in verdict.checked_by else "judged"
    return "checked" if submission.worker.reviewer else "cited"


def _of_team(submission: Submission, report: Hash, otherwise: Support) -> Assessment:
    """A team's result has the cells of the work that it passes on unchanged, if there is any."""
    journal, given = submission.frame.journal, submission.report
    work = closure.accepted_work(submission.frame.state, submission.task.frame)
    evidence = [one for task in work for one in evidence_of(task, journal)]
    for task in work[-1:]:
        if task.assessment and task.report and journal.report(task.report).result == given.result:
            inner = journal.assessment(task.assessment)
            others = [one for one in dict.fromkeys(evidence) if one not in inner.evidence]
            return Assessment(report, [*inner.evidence, *others], inner.cells, inner.has_fields)
    evidence = [*dict.fromkeys(evidence)]
    return Assessment(
        report, evidence, {RESULT: Ruling(otherwise, quotes=(*range(len(evidence)),))}
    )
