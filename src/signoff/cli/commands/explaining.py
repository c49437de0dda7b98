"""Why a run fell short."""

from typer import Typer

commands = Typer()
