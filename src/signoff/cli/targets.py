"""`--out`, which never writes over what a run reads."""

from collections.abc import Iterable
from pathlib import Path

from signoff.cli.terminal import say
from signoff.core.errors import UsageError
from signoff.core.events import Origin, RunStarted
from signoff.core.result import Result
from signoff.outputs.export import check_target, export
from signoff.store import Location
from signoff.teams.ledger import Ledger


def check(out: str, ledger: Location, origin: Origin, files: Iterable[str]) -> None:
    check_target(out)
    if not (target := Path(out).expanduser()).exists():
        return
    inputs = [Path(origin.folder, name) for name in (*files, origin.team_file) if name]
    for what, paths in (("the ledger", [Path(ledger)]), ("an input of the run", inputs)):
        if any(path.exists() and path.samefile(target) for path in paths):
            raise UsageError(f"--out {out} is {what}. Choose another name, or another folder.")


def check_for(out: str, ledger: Location, run: str) -> None:
    started = Ledger(ledger).events(run)[0].event
    assert isinstance(started, RunStarted), "a run begins with its start"
    check(out, ledger, started.origin, [*started.files, *started.unreadable])


def write(result: Result, out: str) -> None:
    export(result, out)
    say(f"Wrote {out}.")
