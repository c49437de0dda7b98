"""A program with its arguments, as a worker or as a check."""

import os
import shlex
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import BeforeValidator, Field, model_validator

from signoff.config.references import InvalidTeam, Located
from signoff.core.contract import Brief, Record
from signoff.core.errors import UsageError
from signoff.core.result import Draft
from signoff.programs import process, sandbox
from signoff.programs.process import Limits, OnStart, ProcessResult, untracked
from signoff.programs.sandbox import BARE, Environment

Given = TypeVar("Given", Brief, Draft)


def _whole_number(value: Any) -> Any:
    """As in `[sleep, 5]`. A fraction must be quoted, since YAML reads 3.10 as 3.1."""
    return str(value) if type(value) is int else value


Argument = Annotated[str, BeforeValidator(_whole_number, json_schema_input_type=str | int)]


class ProgramOptions(Record):
    """Where a program runs, and in which sandbox."""

    cwd: Located = Field(Path(), validate_default=True)
    """Where the command runs: by default, in the team file's folder."""
    workspace: bool = False
    """It works in the run's workspace. A command then runs there, in the sandbox."""
    sandbox: Limits | bool = True
    """With `workspace`: other limits, or false to run on the host."""

    @model_validator(mode="after")
    def _ignores_no_key(self) -> Self:
        given = self.model_fields_set
        if "sandbox" in given and not getattr(self, "command", None):
            raise InvalidTeam("only a command has this key", "sandbox")
        if "sandbox" in given and self.sandbox and not self.workspace:
            raise InvalidTeam(
                "the sandbox holds the workspace, so give `workspace: true`", "sandbox"
            )
        if "cwd" in given and self.workspace:
            raise InvalidTeam("with `workspace`, it runs there, so leave this key out", "cwd")
        return self

    @property
    def limits(self) -> Limits | None:
        """None if it runs on the host."""
        if not (self.workspace and self.sandbox):
            return None
        return self.sandbox if isinstance(self.sandbox, Limits) else Limits()


class Command(ProgramOptions):
    """A check that passes if its program exits with 0. What it prints is the feedback."""

    command: list[Argument] = Field(min_length=1)

    @property
    def __name__(self) -> str:
        """As a function has, for messages."""
        return shlex.join(self.command)

    async def run(
        self, folder: str | os.PathLike[str] | None = None, stdin: str = ""
    ) -> ProcessResult:
        """With `workspace`, it runs in `folder`. Raises UsageError if it cannot start."""
        if self.workspace != (folder is not None):
            raise UsageError(
                f"{self.__name__}: give both `workspace=True` and a folder, or neither."
            )
        return await run_program(self, self.command, folder, stdin)


async def run_program(
    options: ProgramOptions,
    arguments: Sequence[str],
    workspace: str | os.PathLike[str] | None,
    stdin: str,
    begin: OnStart = untracked,
    environment: Environment = BARE,
) -> ProcessResult:
    folder = options.cwd
    if options.workspace:
        assert workspace is not None, "a run whose team works in a workspace has one"
        folder = Path(workspace).absolute()
    if options.limits:
        return await sandbox.run(arguments, folder, options.limits, stdin, begin, environment)
    return await process.run(process.Launch(arguments, folder), stdin, begin)


def as_seen(options: ProgramOptions, given: Given, environment: Environment) -> Given:
    """The brief or draft, with the workspace's path as the program sees it inside the sandbox."""
    if not (options.limits and given.workspace):
        return given
    return given.model_copy(update={"workspace": sandbox.path_of(given.workspace, environment)})


def program_lacking(options: ProgramOptions, program: str) -> Iterator[str]:
    """Why the program cannot run on this machine, to follow the name of its worker or check."""
    if lack := process.lacking():
        yield f"runs {program}. {lack}"
    elif options.limits and (lack := sandbox.lacking()):
        yield f"runs {program} in the sandbox. {lack}"
    elif (options.workspace and os.sep in program) or program.startswith("${"):
        return  # the run may still write the program, or `--set` may still name it
    elif options.limits:
        if not shutil.which(program, path=sandbox.PATH):
            yield f"runs {program} in the sandbox, which has only the programs in {sandbox.PATH}."
    elif not shutil.which(options.cwd / program if os.sep in program else program):
        yield f"runs {program}, which is not found or not executable."
