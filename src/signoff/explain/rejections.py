"""Why attempts were not accepted, by the code of each verdict."""

from collections.abc import Iterator

from signoff.core import events as e
from signoff.core.failures import Code
from signoff.core.records import Task
from signoff.core.stored import StoredReport
from signoff.explain import stops
from signoff.explain.findings import Occurrence, Problem
from signoff.explain.history import Attempt, History

STRONGER = "A model worker may need a stronger `model`, or `escalate` for its retries."
DISOBEYED = "disobey_task_specification"

FALSE_QUOTE = Problem(
    DISOBEYED,
    "{who} gave a quote that is not in its source",
    "Have {who} copy its quotes word for word. A model can only pick true ones with "
    "`--small-model --model-mode schema`.",
    "Have {who} copy its quotes word for word. A model can only pick true ones with "
    "`small: true` and `mode: schema` in the team's `model`.",
)
WRONG_SHAPE = Problem(
    DISOBEYED,
    "{who} gave a report of the wrong shape",
    "Say in the `job` of {who} what to give, or loosen its `result` type. A model is held to the "
    "shape with `--model-mode schema`.",
    "Say in the `job` of {who} what to give, or loosen its `result` type. A model is held to the "
    "shape with `mode: schema` in the team's `model`.",
)
NO_EVIDENCE = Problem(
    DISOBEYED,
    "{who} gave a result with no evidence",
    "Have {who} quote each item or tool result in `evidence`. If its work has nothing to quote, "
    "give it `checks`, which take the place of quotes.",
)
UNFINISHED = Problem(
    "premature_termination",
    "{who} reported that it was done, with some of its work left out",
    f"Give {{who}} less to do in one task. {STRONGER}",
)
UNSEARCHED = Problem(
    "premature_termination",
    "{who} reported nothing found, without having looked at all that it could",
    f"Tell {{who}} in its `job` where to look, and to read to the end. {STRONGER}",
)
UNSUPPORTED = Problem(
    "unsupported",
    "{who} gave a value that its quotes do not show",
    "Say in that column's `ask`, or in the `job` of {who}, what counts as an answer. If the value "
    f"is right, set a stronger `judge_model` to read the quotes. {STRONGER}",
)
MISSED = Problem(
    "missed_value",
    "{who} left out a value or an entry, which a second look found or could not read",
    "Read the words that were found. If they are no answer, say in that column's `ask` what is. "
    f"If they are illegible, give a better copy of the file. {STRONGER}",
)
PARTS_DISAGREE = Problem(
    "parts_disagree",
    "{who} read a long document in parts, and they gave different values for one cell",
    "Say in that column's `ask` which value counts, such as the latest. To keep them all, make it "
    "a `list`. A `model` with a larger window reads the document whole.",
)
UNFOUNDED = Problem(
    "unfounded_figure",
    "{who} gave a figure that is in none of its evidence, and that no formula works out",
    f"Have {{who}} quote each figure, and give its arithmetic in `formulas`. {STRONGER}",
)
ENDLESS = Problem(
    "unaware_of_termination_conditions",
    "{who} kept calling tools, and never reported",
    "Say in the `job` of {who} when to stop. If the work needs more calls, raise its `max_turns`.",
)
TIMED_OUT = Problem("timeout", "{who} ran out of time", "Raise the `timeout` of {who}.")
TOO_LONG = Problem(
    "context_overflow",
    "{who} was given more than its model can read",
    "Give {who} a `model` with a larger window, or split the input.",
)
CUT_OFF = Problem(
    "reply_cut_off",
    "The replies of {who} were cut off",
    "Raise `max_tokens` under the `model` of {who}, or ask for less in its `job`.",
)
CHECK_CRASHED = Problem(
    "check_crashed",
    "A check of {who} gave no verdict",
    "Fix that entry in the `checks` of {who}, or its `reviewer`. A check rejects by returning "
    "False or by failing an `assert`.",
)
CRASHED = Problem("worker_crashed", "{who} crashed", "Fix the `python` or the `command` of {who}.")
GAVE_UP = Problem(
    "worker_gave_up",
    "{who} reported that it could not finish",
    "Give {who} what it says that it lacks, in its `job`, its `tools` or the items.",
)
FAILED_CHECK = Problem(
    "check_failed",
    "A check in code rejected the work of {who}",
    f"Say in the `job` of {{who}} what its `checks` want, or raise its `attempts`. {STRONGER}",
)
FAILED_PROOF = Problem(
    "check_failed",
    "The project's tests did not prove the patch",
    "If a test is wrong, or the change is meant to break it, say so in the goal. If these are the "
    "wrong tests, give the right command in the setting `test`.",
)
JUDGED_SHORT = Problem(
    "review_failed",
    "A judge or a reviewer rejected the work of {who}",
    "If the objection is right, answer it in the `job` of {who}. If not, set another "
    "`judge_model`, or change the `reviewer`.",
)
UNCONFIRMED = Problem(
    "not_confirmed",
    "An answer of {who} could not be confirmed from its quote",
    "Use a stronger model. If the answer is not meant to be words of the source, as a summary "
    "is not, give a team file in which {who} has no `confirm`.",
)
NOT_RETRIED = Problem(
    "unsafe_not_retried",
    "{who} got no second try, since it may have changed something",
    "If {who} changes nothing, set `effects: none` on it or on its tools. If doing the work twice "
    "is harmless, set `effects: idempotent`.",
)
NO_IMAGES = Problem(
    "unreadable_file",
    "The model of {who} does not take images",
    "Use a model that does, or give the text instead.",
)
MODEL_REFUSED = Problem(
    "model_refused",
    "The model of {who} refused the work, or its provider filtered it",
    "Read the provider's reason. Give {who} another `model` or a `fallback`, or waive the item.",
)
CALLED_OFF = Problem(
    "called_off",
    "The work of {who} was ended before it had a verdict",
    "If a `quorum` ended the wait, raise it or remove it.",
)
UNCLASSIFIED = Problem(
    "not_accepted",
    "The work of {who} was not accepted",
    "Fix the error above, then run the command again.",
)

_BY_CODE: dict[Code | None, Problem] = {
    "worker_crashed": CRASHED,
    "worker_gave_up": GAVE_UP,
    "timed_out": TIMED_OUT,
    "max_turns": ENDLESS,
    "context_overflow": TOO_LONG,
    "reply_cut_off": CUT_OFF,
    "wrong_shape": WRONG_SHAPE,
    "false_quote": FALSE_QUOTE,
    "no_evidence": NO_EVIDENCE,
    "incomplete": UNFINISHED,
    "not_searched": UNSEARCHED,
    "unsupported": UNSUPPORTED,
    "missed_value": MISSED,
    "parts_disagree": PARTS_DISAGREE,
    "unfounded_figure": UNFOUNDED,
    "not_confirmed": UNCONFIRMED,
    "check_failed": FAILED_CHECK,
    "check_crashed": CHECK_CRASHED,
    "judge_rejected": JUDGED_SHORT,
    "reviewer_rejected": JUDGED_SHORT,
    "unsafe_repeat": NOT_RETRIED,
    "images_unsupported": NO_IMAGES,
    "model_refused": MODEL_REFUSED,
}


def cause_of(task: Task) -> str | None:
    """Why a task failed, in a few words. Its reason may begin with a long quote or path."""
    verdict = task.verdicts[-1] if task.ended and task.verdicts else None
    problem = _BY_CODE.get(verdict.code) if verdict and verdict.feedback == task.reason else None
    return problem.what.format(who=task.opened.worker) if problem else None


def find(history: History) -> Iterator[Occurrence]:
    for attempts in history.attempts.values():
        for attempt in attempts:
            yield from _of_attempt(history, attempt)
    for seq, ended in history.each(e.TaskEnded):
        task = history.state.tasks[ended.task]
        owed = history.is_owed(task)
        if problem := _BY_CODE.get(ended.code):
            yield Occurrence(problem, [seq], ended.reason, task, cause=owed)
        elif ended.state == "canceled" and owed and not history.state.canceled:
            yield Occurrence(CALLED_OFF, [seq], ended.reason, task, cause=True)


def _is_verifier(task: Task) -> bool:
    """In the team `software` it only hands in what the tests showed, so no fix is about it."""
    return task.opened.worker == "verifier"


def _of_attempt(history: History, attempt: Attempt) -> Iterator[Occurrence]:
    seq, event, task, stored = attempt
    verdict = event.verdict
    if verdict.accepted or "person" in verdict.checked_by:
        return
    report = history.values.report(stored) if stored else StoredReport()
    if report.handoff and not verdict.checked_by:
        return
    if report.stop_reason:
        problem = stops.of_team(report.stop_reason, verdict.code)
    elif verdict.code == "check_failed" and history.state.patch and _is_verifier(task):
        problem = FAILED_PROOF
    else:
        problem = _BY_CODE.get(verdict.code, UNCLASSIFIED)
    cause = event.stop_reason is not None and history.is_owed(task)
    if problem:
        yield Occurrence(problem, [seq], verdict.feedback, task, cause=cause)
    if verdict.not_retried:
        yield Occurrence(NOT_RETRIED, [seq], task=task, cause=cause)
