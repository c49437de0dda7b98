"""`answer`, `waive`, `note`, `takeover` and `cancel`."""

from collections.abc import Callable

from signoff.cli.terminal import command, show, show_json
from signoff.core.contract import StopReason
from signoff.core.errors import UsageError
from signoff.teams.ledger import Ledger
from signoff.teams.reading import start_of

_BEFORE_A_RESUME: dict[StopReason | None, str] = {
    "root_check_failed": "Raise the team's `attempts` or fix its root check, then go on with",
    "budget_exhausted": "Raise the budget that ran out, and go on with",
    "timeout": "Raise the budget of seconds, and go on with",
}


def steer(
    run: str,
    location: str,
    as_json: bool,
    act: Callable[[Ledger], None],
    done: str,
    final: bool = False,
) -> None:
    ledger = Ledger(location)
    act(ledger)
    result = ledger.result(run)
    if as_json:
        show_json(result)
    elif ledger.is_driven(run):
        show(f"{done} The process that drives run {run} has been told.")
    elif final or _is_served(ledger, run):
        show(done)
    else:
        first = _BEFORE_A_RESUME.get(result.stop_reason, "Go on with")
        show(f"{done} {first}: {command(location, 'resume', run)}")


def _is_served(ledger: Ledger, run: str) -> bool:
    """Then its server goes on with it."""
    return start_of(ledger.location, run).origin.caller is not None


def answer(run: str, pairs: list[str], location: str, as_json: bool) -> None:
    if len(pairs) % 2:
        raise UsageError(
            f'Give each question with its answer, in quotes if it has spaces: {run} q1 "TEXT"'
        )
    answers: dict[str, str] = {}
    for names, text in zip(pairs[::2], pairs[1::2], strict=True):
        if names == "all":
            waiting = Ledger(location).result(run).questions
            answers = {question.id: text for question in waiting} | answers
        else:
            answers |= {name.strip(): text for name in names.split(",")}
    if not answers:
        raise UsageError(f"Run {run} has no open question.")
    done = f"Answered {len(answers)} question{'s' * (len(answers) > 1)}."
    steer(run, location, as_json, lambda ledger: ledger.answer(run, answers), done)
