"""Working on teams."""

from typing import Annotated

from typer import Argument, Option, Typer

from signoff.cli.commands.options import (
    Encoding,
    Json,
    Settings,
    TeamFile,
)

commands = Typer()


@commands.command()
def check(
    team: TeamFile = None,
    settings: Settings = None,
    mermaid: Annotated[bool, Option("--mermaid", help="Draw the team as Mermaid.")] = False,
    schema: Annotated[bool, Option("--schema", help="Print the team file's JSON Schema.")] = False,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Check a team file, and draw the team."""
    from signoff.cli import drawing

    drawing.schema() if schema else drawing.check(team, settings, encoding, mermaid, as_json)


@commands.command()
def init(
    name: Annotated[
        str | None, Argument(metavar="NAME", help="A bundled team. With none, they are listed.")
    ] = None,
    folder: Annotated[
        str | None, Argument(metavar="FOLDER", help="Where to put it. By default, NAME.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Copy a bundled team out, to edit it."""
    from signoff.cli import copying

    copying.init(name, folder, as_json) if name else copying.teams(as_json)
