"""The verifier: it checks a worker's report, with code first, then models, then the reviewer.

Any check can reject the report, and no later check can overrule it.
"""

from collections.abc import Awaitable, Callable, Iterator
from copy import deepcopy
from functools import partial

from signoff.checks import built_in, evidence
from signoff.checks.judges import judge_images, judge_work
from signoff.checks.user_checks import CheckCrashed, review, run_check
from signoff.config.result_type import conform
from signoff.core import closure, result
from signoff.core.contract import Checker, Image, Report, describe_unread
from signoff.core.errors import describe
from signoff.core.events import Verdict
from signoff.core.failures import Failure
from signoff.runtime import tool_calls
from signoff.runtime.frame import Submission

ModelCheck = Callable[[Submission], Awaitable[Failure | None]]


async def verify(submission: Submission) -> Verdict:
    frame, worker, opened = submission.frame, submission.worker, submission.task.opened
    if failure := await check_in_code(submission):
        return _rejected(failure, "code")
    checkers: set[Checker] = {*submission.report.checked_by}
    images = _images_relied_on(submission)
    if worker.checks or not (
        _has_nothing_to_cite(submission) or _quotes_only_images(submission, images)
    ):
        checkers.add("code")
    for ask in _model_checks(submission, images):
        if failure := await ask(submission):
            return _rejected(failure, "model")
        checkers.add("model")
    if worker.reviewer:
        task, draft = submission.brief().task, submission.task.reference(submission.task.frame)
        verdict = await review(frame, worker.reviewer, task, draft, opened.items)
        if not verdict.accepted:
            return verdict
        checkers.update(verdict.checked_by)
    return Verdict(accepted=True, checked_by=sorted(checkers))


async def verify_again(submission: Submission) -> bool:
    """Does a report from an earlier run still pass the checks in code?

    They may read things that have changed since. Model checks are skipped, because the model would
    get the same input as before.
    """
    frame, worker, task = submission.frame, submission.worker, submission.task
    if await check_in_code(submission):
        return False
    if not worker.reviewer or frame.bound_team.members[worker.reviewer].worker.traits.is_model:
        return True
    draft = task.reference(task.frame, frame.journal.put(submission.report.encoded()))
    brief = submission.brief()
    return (await review(frame, worker.reviewer, brief.task, draft, task.opened.items)).accepted


async def check_in_code(submission: Submission) -> Failure | None:
    """The failure of the first check in code that rejects the report."""
    return (
        _check_shape(submission)
        or (await _run_built_in_checks(submission) if _is_confirmable(submission) else None)
        or (None if submission.task.opened.team else _check_evidence(submission))
        or (await _run_user_checks(submission) if submission.worker.checks else None)
    )


def _rejected(failure: Failure, by: Checker) -> Verdict:
    return Verdict(accepted=False, checked_by=[by], feedback=failure.text, code=failure.code)


def _model_checks(submission: Submission, images: dict[str, Image]) -> Iterator[ModelCheck]:
    worker = submission.worker
    if images and not (worker.checks or worker.reviewer):
        yield partial(judge_images, images=images)
    if _is_confirmable(submission):
        yield from (one.check for one in built_in.by_model(worker).values())
    if _needs_judge(submission, looked=bool(images)):
        yield judge_work


def _is_confirmable(submission: Submission) -> bool:
    """The built-in checks need quotes from text, which "nothing found" and images do not have."""
    is_answer = submission.task.opened.purpose == "work" and not submission.report.nothing_found
    return bool(submission.worker.confirm) and is_answer and not submission.images


def _check_shape(submission: Submission) -> Failure | None:
    if failure := evidence.empty_result(submission.report):
        return failure
    if submission.typed and not submission.report.nothing_found:
        try:
            conform(submission.typed, submission.report.result)
        except Exception as error:
            why = describe(error).removeprefix("ValueError: ")
            return Failure("wrong_shape", f"The result does not fit its type: {why}")
    return None


async def _run_built_in_checks(submission: Submission) -> Failure | None:
    for one in built_in.in_code(submission.worker).values():
        if failure := await one.check(submission):
            return failure
    return None


def _check_evidence(submission: Submission) -> Failure | None:
    state, task, report = submission.frame.state, submission.task, submission.report
    found = _found_sources(submission)
    if report.evidence and (
        failure := evidence.false_quote(
            report, _given_sources(submission) | found, submission.images
        )
    ):
        return failure
    if gaps := closure.gaps(state, task.frame, ()):
        return Failure("incomplete", f"Work that it called for is open. {closure.explain(gaps)}")
    if task.opened.purpose != "work":
        return None
    required = [item for item in task.opened.items if item not in state.waivers]
    if failure := evidence.left_out(report, required):
        return failure
    if report.nothing_found:
        return _check_nothing_found(submission, looked=bool(found))
    return None if submission.worker.checks else _check_support(submission, required)


def _check_nothing_found(submission: Submission, *, looked: bool) -> Failure | None:
    opened, worker = submission.task.opened, submission.worker
    if not submission.report.read_whole:
        why = "It reports nothing found, but it did not get to read its sources whole."
        return Failure("not_searched", why)
    for item in submission.brief().items:
        if item.unread:
            return Failure(
                "source_unread",
                f"It reports nothing found, but {item.id} was not read whole: "
                f"{describe_unread(item.unread)} "
                "Run the file through OCR, or waive it.",
            )
    was_given = opened.items or (opened.inputs and not (worker.tools or worker.calls))
    if not (looked or was_given or worker.checks):
        why = "It reports nothing found, but it had no source and no recorded tool call."
        return Failure("not_searched", why)
    return None


def _check_support(submission: Submission, required: list[str]) -> Failure | None:
    worker = submission.worker
    if evidence.unquoted(submission.report, required):
        exempt = _quoted_by_inputs(submission) | submission.images.keys()
        if failure := evidence.unquoted(
            submission.report, [item for item in required if item not in exempt]
        ):
            return failure
    if (worker.tools or worker.calls) and not (submission.report.evidence or submission.images):
        why = "There is no evidence. Call a tool, and quote the result of that recorded call."
        return Failure("no_evidence", why)
    return None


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


def _given_sources(submission: Submission) -> dict[str, str]:
    opened, texts = (
        submission.task.opened,
        {name: item.text for name, item in submission.items.items()},
    )
    if opened.inputs or opened.draft:
        return {one.id: one.text for one in submission.brief().inputs} | texts
    return texts


def _found_sources(submission: Submission) -> dict[str, str]:
    """The sources that the attempt fetched itself: results of the tools and workers it called."""
    state, attempt = submission.frame.state, submission.task.frame
    if attempt not in state.calls and attempt not in state.children:
        return {}
    refs = (state.artifacts[t.id] for t in state.children.get(attempt, ()) if t.accepted)
    return tool_calls.sources(submission.frame, attempt) | {
        ref.id: result.artifact(ref, submission.frame.journal).text for ref in refs
    }


def _has_nothing_to_cite(submission: Submission) -> bool:
    """Work with no source to cite, such as a poem or a plan."""
    opened, report = submission.task.opened, submission.report
    return opened.purpose == "work" and not (opened.team or report.evidence or report.nothing_found)


def _needs_judge(submission: Submission, *, looked: bool) -> bool:
    if submission.task.opened.criteria:
        return not submission.report.nothing_found
    return _has_nothing_to_cite(submission) and not (
        looked or submission.worker.checks or submission.worker.reviewer
    )


def _as_reported(submission: Submission) -> Report:
    """A copy for a user's check, with the result as its type has it."""
    report = deepcopy(submission.report).as_report()
    if not submission.typed or report.nothing_found:
        return report
    return report.model_copy(update={"result": conform(submission.typed, report.result)})
