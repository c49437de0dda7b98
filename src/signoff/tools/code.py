"""The `code` kit: runs Python and shell commands in the sandbox."""

import re
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from signoff.config.team import Team
from signoff.config.tools import Code
from signoff.programs import sandbox
from signoff.programs.process import ProcessResult
from signoff.project.environment import python_of
from signoff.tools.kits import KitContext, ToolFactory, same_tools

# As Python says it, and as the shell's tools do.
_NO_OUTSIDE_FILE = re.compile(r"No such file or directory: '(\.\.)?/|[ '](\.\.)?/[^:\n]*: No such")
_WHERE = "The run's files are below the current folder: leave out any / or ../ at a path's start."


def lacking(kit: Code, team: Team) -> str | None:
    return sandbox.lacking()


@asynccontextmanager
async def opened(kit: Code, context: KitContext) -> AsyncIterator[ToolFactory]:
    async def run(arguments: list[str], stdin: str = "") -> str:
        folder = context.workspace()
        environment = context.environment() + sandbox.Environment(mounts=context.mounts)
        return _describe(await sandbox.run(arguments, folder, kit, stdin, environment=environment))

    async def run_python(code: str) -> str:
        """Run a Python program. Print what you want to see."""
        environment = context.environment()
        python = python_of(environment) if environment.home else sys.executable
        return await run([str(python), "-"], code)

    async def run_shell(command: str) -> str:
        """Run a shell command. There is no network."""
        shell = "/bin/bash" if Path("/bin/bash").exists() else "/bin/sh"
        return await run([shell, "-c", command])

    yield same_tools([kit.tool(run_python), kit.tool(run_shell)])


def _describe(ran: ProcessResult) -> str:
    """How it ended comes first, since a long result is read a page at a time."""
    ending = ran.stopped or f"Exit status {ran.status}."
    printed = replace(ran, stopped="").output
    hint = f"\n{_WHERE}" if _NO_OUTSIDE_FILE.search(ran.stderr[-500:]) else ""
    return f"{ending}\n{printed if printed.strip() else 'It printed nothing.'}{hint}"
