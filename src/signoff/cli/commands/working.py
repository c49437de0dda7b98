"""Worker processes."""

from typing import Annotated

from typer import Option, Typer

from signoff.cli.commands.options import TeamFile

commands = Typer()


@commands.command()
def worker(
    ledger: Annotated[str, Option(metavar="URL", help="The ledger, as postgresql://…")],
    temporal: Annotated[str, Option(metavar="HOST:PORT", help="The Temporal server.")],
    team: TeamFile = None,
    queue: Annotated[
        list[str] | None, Option(metavar="NAME", help="A queue to serve. By default, the team's.")
    ] = None,
    slots: Annotated[int, Option(metavar="N", help="Attempts at once, for each queue.")] = 16,
) -> None:
    """Carry out a team's runs for other machines."""
    from signoff.cli import working

    working.serve(team, ledger, temporal, queue or [], slots)
