"""`--out`, which never writes over what a run reads."""

from collections.abc import Iterable
from pathlib import Path

from signoff.cli.terminal import say
from signoff.core.errors import UsageError
from signoff.core.origins import Origin
from signoff.core.result import Result
from signoff.outputs.export import check_target, export
from signoff.outputs.files import is_among
from signoff.store import Location, file_of
from signoff.teams import scope
from signoff.teams.reading import start_of


def check(out: str, ledger: Location, origin: Origin, files: Iterable[str]) -> None:
    check_target(out)
    inputs = (Path(origin.folder, name) for name in (*files, origin.team_file) if name)
    if (file := file_of(ledger)) and is_among(out, [file]):
        raise UsageError(f"--out {out} is the ledger. Choose another name.")
    if is_among(out, inputs):
        raise UsageError(
            f"--out {out} is an input of the run. Write outside the folders that are read, "
            "and if that file is an earlier result, move it out of them too."
        )


def check_for(out: str, ledger: Location, run: str) -> None:
    started = start_of(ledger, run)
    check(out, ledger, started.origin, scope.paths(started))


def write(result: Result, out: str) -> None:
    export(result, out)
    say(f"Wrote {out}.")
