"""Branching from old runs, and deleting them."""

from typer import Typer

commands = Typer()
