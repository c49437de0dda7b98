"""What a team needs of this machine. What is optional and not there is left out, with a notice."""

import logging
import os
import shutil
from collections.abc import Iterable, Iterator

from pydantic import ValidationError

from signoff.config.command import Command
from signoff.config.team import Team, Worker
from signoff.config.tools import Kit
from signoff.core.errors import UsageError, describe
from signoff.programs import process, sandbox
from signoff.tools.kits import module_of

log = logging.getLogger("signoff")


def ready(team: Team, prefix: str = "") -> Team:
    """The team as it can run here. Raises UsageError for what it cannot do without."""
    for lack in _programs_lacking(team.accept):
        raise UsageError(f"A root check {lack}")
    found = {name: _ready(team, worker, prefix + name) for name, worker in team.workers.items()}
    if all(found[name] is worker for name, worker in team.workers.items()):
        return team
    given = {key: getattr(team, key) for key in team.model_fields_set}
    try:
        return Team(**given | {"workers": {name: one for name, one in found.items() if one}})
    except ValidationError as error:
        raise UsageError(f"Too little of the team is set up: {describe(error)}") from None


def _ready(team: Team, worker: Worker, name: str) -> Worker | None:
    if worker.team:
        try:
            inner = ready(worker.team, f"{name}.")
        except UsageError as error:
            if not worker.optional:
                raise
            log.warning("%s is left out. %s", name, error)
            return None
        worker = worker if inner is worker.team else worker.model_copy(update={"team": inner})
    lacks = list(_programs_lacking([worker, *worker.checks]))
    lacks += worker.a2a.lacking() if worker.a2a else ()
    absent: list[Kit] = []
    for kit in () if worker.team else worker.kits:
        if (lack := module_of(kit).lacking(kit, team)) and kit.optional:
            log.warning("%s goes without its %s tools. %s", name, kit.use, lack)
            absent.append(kit)
        elif lack:
            lacks.append(f"needs its {kit.use} tools. {lack}")
    if lacks and not worker.optional:
        raise UsageError(f"{name} {lacks[0]}")
    if lacks:
        log.warning("%s is left out: it %s", name, lacks[0])
        return None
    tools = [tool for tool in worker.tools or () if tool not in absent]
    return worker.model_copy(update={"tools": tools}) if absent else worker


def _programs_lacking(candidates: Iterable[object]) -> Iterator[str]:
    for one in candidates:
        if not (isinstance(one, Worker | Command) and one.command):
            continue
        program = one.command[0]
        if lack := process.lacking():
            yield f"runs {program}. {lack}"
        elif one.limits and (lack := sandbox.lacking()):
            yield f"runs {program} in the sandbox. {lack}"
        elif (one.workspace and os.sep in program) or program.startswith("${"):
            continue  # the program may be yet to be written, or yet to be set
        elif one.limits:
            if not shutil.which(program, path=sandbox.PATH):
                path = sandbox.PATH
                yield f"runs {program} in the sandbox, which has only the programs in {path}."
        elif not shutil.which(one.cwd / program if os.sep in program else program):
            yield f"runs {program}, which is not found or not executable."
