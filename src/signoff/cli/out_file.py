"""Checks and writes the file that `--out` names, without overwriting inputs or a better result."""

from collections.abc import Mapping
from pathlib import Path

from signoff.api.export import Target
from signoff.api.start import PreparedRun
from signoff.cli.terminal import command, say
from signoff.core.contract import Unreadable
from signoff.core.errors import UsageError
from signoff.core.result import Result
from signoff.outputs.export import NO_PATCH, check_target, write_result
from signoff.outputs.files import rank_of
from signoff.store import Location, secrets


def check(out: str, prepared: PreparedRun) -> None:
    """Check the file before a run starts."""
    check_target(out)
    if Path(out).suffix.lower() == ".patch" and not prepared.setup.bound_team.team.project_options:
        raise UsageError(f"Cannot write {out}. {NO_PATCH}")
    target, origin = Target(out, prepared.ledger), prepared.setup.origin
    unreadable = (one.id for one in prepared.scope.found if isinstance(one, Unreadable))
    target.check_inputs(origin, [*prepared.scope.files, *unreadable])
    settings = (
        one
        for bound_team, _ in prepared.setup.bound_team.members_with_teams()
        for one in bound_team.team.settings.values()
    )
    documents = {one.value for one in settings if one.kind == "document" and one.value}
    target.check_documents(documents, origin.encoding)


def check_for(
    out: str, ledger: Location, run: str, settings: Mapping[str, str] | None = None
) -> None:
    """Check the file before a run resumes."""
    check_target(out)
    target = Target(out, ledger)
    target.check_settings((settings or {}).values(), Path())
    target.check_run(run)


def write(result: Result, out: str, ledger: Location, at: int | None = None) -> None:
    check_target(out)
    if lack := secrets.lacking(result):
        raise UsageError(f"Cannot write {out}. {lack}")
    try:
        target = Target(out, ledger)
        target.check_run(result.run)
        target.check_rank(rank_of(result))
        write_result(result, out)
    except UsageError as error:
        point = ["--at", str(at)] if at else []
        again = command(ledger, "show", result.run, *point, "--out", free_name(out, result.run))
        raise UsageError(f"{error} The result is in the ledger:\n  {again}") from None
    say(f"Wrote {out}.")


def free_name(out: str, run: str) -> str:
    path = Path(out)
    while path.expanduser().exists() or path == Path(out):
        path = path.with_stem(f"{path.stem}-{run}")
    return str(path)
