"""`explain`."""

from shlex import quote

from signoff.cli.results import COLOURS
from signoff.cli.terminal import command, show, show_json
from signoff.core.diagnosis import Explanation, Finding
from signoff.store import DEFAULT_LEDGER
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
    for finding in findings:
        _print_finding(finding)
    if explanation.next:
        show(f"\n{explanation.next}")
    if findings:
        show(f"\nThe events: {command(location, 'show', run, '--events')}", "dim")
        if location != DEFAULT_LEDGER:
            show(f"The commands above need --ledger {quote(location)} too.", "dim")


def _print_finding(finding: Finding) -> None:
    title = finding.name.replace("_", " ") + f" (MAST {finding.mast})" * bool(finding.mast)
    show(f"\n{'Cause' if finding.cause else 'Also'}: {title}", "bold")
    show(finding.facts)
    show(f"Change: {finding.change}")
    more = ", …" * (finding.count > len(finding.events))
    show(f"Events: {', '.join(map(str, finding.events))}{more}", "dim")
