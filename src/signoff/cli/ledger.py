"""The commands that explain, steer, copy and delete the runs in a ledger."""

import re
import time
from collections.abc import Callable
from contextlib import closing
from typing import Annotated

from typer import Argument, Option

from signoff.api.ledger import Ledger, unreadable_hint
from signoff.cli.options import LEDGER, Json, LedgerPath, Run
from signoff.cli.terminal import COLOURS, command, say, show, show_json, take_over
from signoff.core import events as e
from signoff.core.contract import StopReason
from signoff.core.errors import UsageError, counted, listed
from signoff.core.result import ending
from signoff.explain import Explanation, Finding
from signoff.explain.findings import MOST_EVENTS
from signoff.store import open_store, shown
from signoff.store.runs import start_of, state_of

_BEFORE_A_RESUME: dict[StopReason | None, str] = {
    "root_check_failed": "Raise the team's `attempts` or fix its root check, then resume with",
    "budget_exhausted": "Raise the budget that ran out, and resume with",
    "timeout": "Raise the budget of seconds, and resume with",
}

DAY = 24 * 60 * 60


def explain(run: Run, ledger: LedgerPath = LEDGER, as_json: Json = False) -> None:
    explanation = Ledger(ledger).explain(run)
    if as_json:
        show_json(explanation)
    else:
        _print_explanation(explanation, ledger)


def answer(
    run: Run,
    pairs: Annotated[
        list[str],
        Argument(
            metavar="QUESTION TEXT",
            help="QUESTION is an id, ids with commas, or `all`. For an approval, TEXT may also be "
            """'deny: REASON', or 'approve {"NAME": VALUE}' to change a call's arguments.""",
        ),
    ],
    ledger: LedgerPath = LEDGER,
    as_json: Json = False,
) -> None:
    if len(pairs) % 2:
        raise UsageError(
            f'Give each question with its answer, in quotes if it has spaces: {run} q1 "TEXT"'
        )
    answers: dict[str, str] = {}
    for names, text in zip(pairs[::2], pairs[1::2], strict=True):
        if names == "all":
            waiting = Ledger(ledger).result(run).questions
            answers = {question.id: text for question in waiting} | answers
        else:
            answers |= {name.strip(): text for name in names.split(",")}
    if not answers:
        raise UsageError(f"Run {run} has no open question.")
    done = f"Answered {counted(len(answers), 'question')}."
    _steer(run, ledger, as_json, lambda book: book.answer(run, answers), done)


def waive(
    run: Run,
    item: Annotated[
        str | None,
        Argument(
            metavar="ITEM", help='An item, a task, or an unread part, as in "a.pdf (page 3)".'
        ),
    ] = None,
    reason: Annotated[str | None, Argument(metavar="REASON", help="Why it is not needed.")] = None,
    unread: Annotated[
        str | None,
        Option(metavar="REASON", help="Waive all unread parts of files, instead of one ITEM."),
    ] = None,
    ledger: LedgerPath = LEDGER,
    as_json: Json = False,
) -> None:
    book = Ledger(ledger)
    if unread is not None and item is None:
        _report(run, ledger, as_json, f"Waived {listed(book.waive_unread(run, unread))}.")
        with closing(open_store(ledger)) as store:
            if hint := unreadable_hint(state_of(store, run), store.argument(run)):
                say(hint)
    elif unread is None and item is not None and reason is not None:
        book.waive(run, item, reason)
        _report(run, ledger, as_json, "Waived.")
    else:
        raise UsageError(
            f'Give what to waive and why, as in `signoff waive {run} ITEM "REASON"`, '
            f'or `signoff waive {run} --unread "REASON"` for all unread parts.'
        )


def note(
    run: Run,
    text: Annotated[str, Argument(metavar="TEXT")],
    ledger: LedgerPath = LEDGER,
    as_json: Json = False,
) -> None:
    _steer(run, ledger, as_json, lambda book: book.note(run, text), "Noted.")


def takeover(run: Run, ledger: LedgerPath = LEDGER, as_json: Json = False) -> None:
    _steer(run, ledger, as_json, lambda book: book.takeover(run), "It is yours.")


def cancel(run: Run, ledger: LedgerPath = LEDGER, as_json: Json = False) -> None:
    _steer(run, ledger, as_json, lambda book: book.cancel(run), "Canceled.", final=True)


def copy(
    runs: Annotated[list[str], Argument(metavar="RUN", help="The runs' ids.")],
    to: Annotated[str, Option(metavar="PATH|URL", help="The other ledger. Created if missing.")],
    ledger: LedgerPath = LEDGER,
    as_json: Json = False,
) -> None:
    take_over()
    copied = Ledger(ledger).copy(*runs, to=to)
    there = [run for run in dict.fromkeys(runs) if run not in copied]
    if as_json:
        show_json({"copied": copied, "already_there": there})
    else:
        if copied:
            show(f"Copied {listed(copied, 50)} to {shown(to)}.")
        if there:
            show(f"Already there: {listed(there, 50)}.")
    results = map(Ledger(to).result, copied)
    if live := [r.run for r in results if r.status != "complete" and r.stop_reason != "canceled"]:
        say(
            f"Resume {listed(live)} there. Here, a team that can act would first need your "
            "approval. To keep only the copy:"
        )
        say(f"  {command(ledger, 'delete', *live)}")


def delete(
    runs: Annotated[list[str] | None, Argument(metavar="RUN", help="The runs' ids.")] = None,
    older_than: Annotated[
        float | None,
        Option(metavar="DAYS", min=0, help="All runs that have been idle this long."),
    ] = None,
    ledger: LedgerPath = LEDGER,
    as_json: Json = False,
) -> None:
    if bool(runs) == (older_than is not None):
        raise UsageError("Name the runs to delete, or give --older-than DAYS, but not both.")
    book = Ledger(ledger)
    if older_than is not None:
        idle = (run for run in book.runs() if not book.is_driven(run))
        runs = [run for run in idle if _last_active(book, run) < time.time() - older_than * DAY]
    if runs:
        book.delete(*runs)
    if as_json:
        show_json({"deleted": runs})
    else:
        show(f"Deleted {listed(runs, 50)}." if runs else "No run is that old.")


def _print_explanation(explanation: Explanation, location: str) -> None:
    run, status, findings = explanation.run, explanation.status, explanation.findings
    ended = ending(status, explanation.stop_reason, interrupted=explanation.interrupted)
    show(f"Run {run}: {ended}", f"bold {COLOURS.get(status, '')}")
    show(explanation.summary)
    if said := _as_a_trial(run, location):
        show(said)
    for finding in findings:
        _print_finding(finding)
    if explanation.next:
        show(f"\n{explanation.next}")
    if findings:
        show(f"\nThe events: {command(location, 'show', run, '--events')}", "dim")


def _as_a_trial(run: str, location: str) -> str | None:
    """An eval knows what the ledger cannot: whether the answer was right."""
    if not (named := re.fullmatch(r"(.+)\.(?:team|baseline)\.\d+\.\d+", run)):
        return None
    from signoff.evals import saved, saved_ids, summary

    trials = saved(named[1], location).trials if named[1] in saved_ids(location) else []
    if not (trial := next((one for one in trials if one.run == run), None)):
        return None
    about = f"It is a trial of eval {named[1]}"
    if trial.score is None:
        return f"{about}. To finish it, run the eval again with --id {named[1]}."
    return f"{about}: {summary.outcome(trial)}. {trial.reason or ''}".strip()


def _print_finding(finding: Finding) -> None:
    title = finding.name.replace("_", " ") + f" (MAST {finding.mast})" * bool(finding.mast)
    show(f"\n{'Cause' if finding.cause else 'Also'}: {title}", "bold")
    show(finding.facts)
    show(f"Change: {finding.change}")
    more = ", …" * (finding.count > len(finding.events) == MOST_EVENTS)
    show(f"Events: {', '.join(map(str, finding.events))}{more}", "dim")


def _steer(
    run: str,
    location: str,
    as_json: bool,
    act: Callable[[Ledger], None],
    done: str,
    final: bool = False,
) -> None:
    act(Ledger(location))
    _report(run, location, as_json, done, final)


def _report(run: str, location: str, as_json: bool, done: str, final: bool = False) -> None:
    """Say what was done, and how the run goes on."""
    ledger = Ledger(location)
    result = ledger.result(run)
    if as_json:
        show_json(result)
    elif ledger.is_driven(run):
        show(f"{done} Run {run} is still running, and will pick it up.")
    elif final or (_is_served(ledger, run) and result.stop_reason != "human_takeover"):
        show(done)
    else:
        first = _BEFORE_A_RESUME.get(result.stop_reason, "Resume with")
        show(f"{done} {first}: {command(location, 'resume', run)}")


def _is_served(ledger: Ledger, run: str) -> bool:
    """Whether a server started the run. That server resumes it, so the user need not."""
    return start_of(ledger.location, run).origin.caller is not None


def _last_active(ledger: Ledger, run: str) -> float:
    """When the run last did anything. A notice about a fork or a copy does not count."""
    own = (
        one for one in reversed(ledger.events(run)) if not isinstance(one.event, e.BranchesActed)
    )
    return next(own).at
