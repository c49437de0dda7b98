"""Why attempts were not accepted.

A verdict holds words and no code, so its kind is told from the sentences that signoff itself
writes. Words that match none are still reported, under whoever gave them.
"""

import re
from collections.abc import Iterator

from signoff.core import events as e
from signoff.core.diagnosis import endings
from signoff.core.diagnosis.findings import Kind, Sign
from signoff.core.diagnosis.trail import Ruling, Trail

STRONGER = "A model worker may need a stronger `model`, or `escalate` for its retries."
DISOBEYED = "disobey_task_specification"

FALSE_QUOTE = Kind(
    DISOBEYED,
    "{who} gave a quote that is not in its source",
    "Have {who} copy its quotes word for word. A model can only pick true ones with "
    "`--small-model --model-mode schema`.",
)
WRONG_SHAPE = Kind(
    DISOBEYED,
    "{who} gave a report of the wrong shape",
    "Say in the `job` of {who} what to give, or loosen its `result` type. A model is held to the "
    "shape with `--model-mode schema`.",
)
UNSUPPORTED = Kind(
    DISOBEYED,
    "{who} gave a result with no evidence",
    "Have {who} quote each item or tool result in `evidence`. If its work has nothing to quote, "
    "give it `checks`, which take the place of quotes.",
)
UNFINISHED = Kind(
    "premature_termination",
    "{who} reported that it was done, with some of its work left out",
    f"Give {{who}} less to do in one task. {STRONGER}",
)
UNSEARCHED = Kind(
    "premature_termination",
    "{who} reported nothing found, without having looked at all that it could",
    f"Tell {{who}} in its `job` where to look, and to read to the end. {STRONGER}",
)
PART_UNREAD = Kind(
    "unreadable_file",
    "{who} found nothing in a file of which a part cannot be read",
    "Run the file through OCR.",
)
ENDLESS = Kind(
    "unaware_of_termination_conditions",
    "{who} kept calling tools, and never reported",
    "Say in the `job` of {who} when to stop. If the work needs more calls, raise its `max_turns`.",
)
TIMED_OUT = Kind("timeout", "{who} ran out of time", "Raise the `timeout` of {who}.")
TOO_LONG = Kind(
    "context_overflow",
    "{who} was given more than its model can read",
    "Give {who} a `model` with a larger window, or split the input.",
)
CUT_OFF = Kind(
    "reply_cut_off",
    "The replies of {who} were cut off",
    "Raise `max_tokens` under the `model` of {who}, or ask for less in its `job`.",
)
CHECK_CRASHED = Kind(
    "check_crashed",
    "A check of {who} gave no verdict",
    "Mend that entry in the `checks` of {who}, or its `reviewer`. A check rejects by returning "
    "False or by failing an `assert`.",
)
CRASHED = Kind("worker_crashed", "{who} crashed", "Mend the `python` or the `command` of {who}.")
GAVE_UP = Kind(
    "worker_gave_up",
    "{who} reported that it could not finish",
    "Give {who} what it says that it lacks, in its `job`, its `tools` or the items.",
)
FAILED_CHECK = Kind(
    "check_failed",
    "A check in code rejected the work of {who}",
    f"Say in the `job` of {{who}} what its `checks` want, or raise its `attempts`. {STRONGER}",
)
JUDGED_SHORT = Kind(
    "review_failed",
    "A judge or a reviewer rejected the work of {who}",
    "If the objection is right, answer it in the `job` of {who}. If not, set another "
    "`judge_model`, or change the `reviewer`.",
)
UNCONFIRMED = Kind(
    "not_confirmed",
    "An answer of {who} could not be confirmed from its quote",
    "Use a stronger `--model`. If the answer is not meant to be words of the source, as a summary "
    "is not, give a team file in which {who} has no `confirm`.",
)
NOT_RETRIED = Kind(
    "unsafe_not_retried",
    "{who} got no second try, since it may have changed something",
    "If {who} changes nothing, set `effects: none` on it or on its tools. If doing the work twice "
    "is harmless, set `effects: idempotent`.",
)
BLIND = Kind(
    "unreadable_file",
    "The model of {who} does not take images",
    "Use a `--model` that does, or give the text instead.",
)
CALLED_OFF = Kind(
    "called_off",
    "The work of {who} was ended before it had a verdict",
    "If a `quorum` ended the wait, raise it or remove it.",
)

_UNSAFE = " It was not retried, as its effects are unsafe."
_BY_CODE = {
    r"The quote .* is not in |The evidence cites ": FALSE_QUOTE,
    r"The result is empty|The result does not fit|The work cannot be handed": WRONG_SHAPE,
    r"There is no evidence": UNSUPPORTED,
    r"The report does not cover|Work that it called for is open": UNFINISHED,
    r"It reports nothing found, but .* was not read whole": PART_UNREAD,
    r"It reports nothing found": UNSEARCHED,
    r"The check .+? crashed: ": CHECK_CRASHED,
    r"\S+ sent it back": JUDGED_SHORT,
}
_UNCHECKED = {
    r"It timed out after": TIMED_OUT,
    r"It gave no report within max_turns": ENDLESS,
    r".*does not fit the model's context window": TOO_LONG,
    r".*The model gave no usable report: it was cut off": CUT_OFF,
    r".*The model gave no usable report|The report has the wrong shape": WRONG_SHAPE,
    r"It gave a \w+, not a Report|\S+ printed no|The answer is empty": WRONG_SHAPE,
    r"\S+ gave no review": CHECK_CRASHED,
    r"AssertionError: ": GAVE_UP,
    r"\w*(Error|Exception)\b|[A-Z][a-z]+[A-Z]\w*(:|$)|\S+ exited with status": CRASHED,
}


def signs(trail: Trail) -> Iterator[Sign]:
    for rulings in trail.rulings.values():
        for ruling in rulings:
            yield from _of_attempt(trail, ruling)
    for seq, ended in trail.each(e.TaskEnded):
        task = trail.state.tasks[ended.task]
        owed = trail.is_owed(task)
        if ended.reason.startswith("It was not run: it would repeat"):
            yield Sign(NOT_RETRIED, [seq], ended.reason, task, cause=owed)
        elif ended.reason.startswith("No model took the image"):
            yield Sign(BLIND, [seq], ended.reason, task, cause=owed)
        elif ended.state == "canceled" and owed and not trail.state.canceled:
            yield Sign(CALLED_OFF, [seq], ended.reason, task, cause=True)


def _of_attempt(trail: Trail, ruling: Ruling) -> Iterator[Sign]:
    seq, event, task, report = ruling
    verdict = event.verdict
    said, unsafe, _ = verdict.feedback.partition(_UNSAFE)
    if verdict.accepted or "person" in verdict.checked_by or said.startswith("Handed to "):
        return
    cause = event.stop_reason is not None and trail.is_owed(task)
    if task.opened.team and report and (stop_reason := trail.values.report(report).stop_reason):
        if kind := endings.of_team(stop_reason, said):
            yield Sign(kind, [seq], said, task, cause=cause)
        return
    yield Sign(_kind(verdict, said), [seq], said, task, cause=cause)
    if unsafe:
        yield Sign(NOT_RETRIED, [seq], task=task, cause=cause)


def _kind(verdict: e.Verdict, said: str) -> Kind:
    if re.match(r"The answer .* is in no quote|From the quote alone", said):
        return UNCONFIRMED
    if "model" in verdict.checked_by:
        return JUDGED_SHORT
    known, other = (_BY_CODE, FAILED_CHECK) if verdict.checked_by else (_UNCHECKED, GAVE_UP)
    return next((kind for words, kind in known.items() if re.match(words, said)), other)
