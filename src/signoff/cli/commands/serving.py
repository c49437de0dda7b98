"""Offering a team to other programs."""

from typer import Typer

commands = Typer()
