"""Working on teams."""

from typing import Annotated

from typer import Option, Typer

from signoff.cli.commands.options import (
    Encoding,
    Json,
    TeamFile,
)

commands = Typer()


@commands.command()
def check(
    team: TeamFile = None,
    mermaid: Annotated[bool, Option("--mermaid", help="Draw the team as Mermaid.")] = False,
    schema: Annotated[bool, Option("--schema", help="Print the team file's JSON Schema.")] = False,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Check a team file, and draw the team."""
    from signoff.cli import drawing

    drawing.schema() if schema else drawing.check(team, encoding, mermaid, as_json)
