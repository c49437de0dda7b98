"""`explain`."""

import re
from shlex import quote

from signoff.cli.results import COLOURS
from signoff.cli.terminal import command, show, show_json
from signoff.core.diagnosis import Explanation, Finding
from signoff.core.diagnosis.findings import MOST_EVENTS
from signoff.store import DEFAULT_LEDGER, shown
from signoff.teams.ledger import Ledger


def explain(run: str, location: str, as_json: bool) -> None:
    explanation = Ledger(location).explain(run)
    if as_json:
        show_json(explanation)
    else:
        _print(explanation, location)


def _print(explanation: Explanation, location: str) -> None:
    run, status, findings = explanation.run, explanation.status, explanation.findings
    ending = f"{status} ({explanation.stop_reason})" if explanation.stop_reason else status
    show(f"Run {run}: {ending}", f"bold {COLOURS.get(status, '')}")
    show(explanation.summary)
    if said := _as_a_trial(run, location):
        show(said)
    for finding in findings:
        _print_finding(finding)
    if explanation.next:
        show(f"\n{explanation.next}")
    if findings:
        show(f"\nThe events: {command(location, 'show', run, '--events')}", "dim")
        if location != DEFAULT_LEDGER:
            show(f"The commands above need --ledger {quote(shown(location))} too.", "dim")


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
        return f"{about}. To go on with it, run the eval again with --id {named[1]}."
    return f"{about}: {summary.outcome(trial)}. {trial.reason or ''}".strip()


def _print_finding(finding: Finding) -> None:
    title = finding.name.replace("_", " ") + f" (MAST {finding.mast})" * bool(finding.mast)
    show(f"\n{'Cause' if finding.cause else 'Also'}: {title}", "bold")
    show(finding.facts)
    show(f"Change: {finding.change}")
    more = ", …" * (finding.count > len(finding.events) == MOST_EVENTS)
    show(f"Events: {', '.join(map(str, finding.events))}{more}", "dim")
