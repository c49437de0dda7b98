"""A program with its arguments, as a worker or as a check."""

import shlex
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from signoff.core.contract import Record
from signoff.programs.limits import Limits
from signoff.roster.references import Located


def _whole_number(value: Any) -> Any:
    """As in `[sleep, 5]`. A fraction must be quoted, since YAML reads 3.10 as 3.1."""
    return str(value) if type(value) is int else value


Argument = Annotated[str, BeforeValidator(_whole_number, json_schema_input_type=str | int)]


class Placed(Record, use_attribute_docstrings=True):
    """Where a program runs."""

    cwd: Located = Field(Path(), validate_default=True)
    """Where the command runs: by default, in the team file's folder."""
    workspace: bool = False
    """It works in the run's workspace. A command then runs there, in the sandbox."""
    sandbox: Limits | bool = True
    """With `workspace`: other limits, or false to run on the host."""

    @property
    def limits(self) -> Limits | None:
        """None if it runs on the host."""
        if not (self.workspace and self.sandbox):
            return None
        return self.sandbox if isinstance(self.sandbox, Limits) else Limits()


class Command(Placed):
    """A check that passes if its program exits with 0. What it prints is the feedback."""

    command: list[Argument] = Field(min_length=1)

    @property
    def __name__(self) -> str:
        """As a function has, for messages."""
        return shlex.join(self.command)
