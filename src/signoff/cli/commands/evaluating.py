"""Measuring a team."""

from typer import Typer

commands = Typer()
