"""Fingerprints of a team, which tell whether it is still the same team.

| Use | Asks | Leaves out |
|---|---|---|
| `for_reuse` | Would each worker do the same work again? | Limits, such as timeouts |
| `for_eval` | Are these trials of one team? | Addresses, concurrency, what code caches |
| `for_cluster` | Does another machine have this team? | Paths, and all of code but its text |

Each lists the keys that it leaves out, so a new key counts by default. Ledgers and evals store the
digests: if the way to compute one changes, old runs cannot be reused and old evals cannot resume.
"""

import json
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from types import FunctionType
from typing import Any
from uuid import uuid4

from pydantic import BaseModel

from signoff.checks import built_in
from signoff.config import code_digests, skills
from signoff.config.code_digests import UNKNOWN
from signoff.config.command import Command
from signoff.config.references import name_of
from signoff.config.result_type import schema_of
from signoff.config.team import Team, Worker
from signoff.core.encoding import digest
from signoff.core.errors import listed
from signoff.core.events import Fingerprints
from signoff.models.model import Model
from signoff.reuse.matching import JUDGE, MODEL, RESULT_TYPE, obstacle
from signoff.runtime.bound_team import BoundTeam, BoundWorker

_MODEL_LIMITS = {
    "api_key_env",
    "headers",
    "timeout",
    "retries",
    "concurrency",
    "rpm",
    "price",
    "fallback",
}
_WORKER_LIMITS = {"attempts", "timeout", "budget", "instances", "optional", "probe", "bid", "queue"}
_ADDRESSES = {"a2a", "mcpServers", "url", "cwd", "queue"}
_CONCURRENCY = {"concurrency", "instances"}

# These count, but each has a digest of its own.
_REUSE_SEPARATE = {
    "job",
    "skills",
    "model",
    "escalate",
    "python",
    "command",
    "cwd",
    "result",
    "checks",
}
_EVAL_SEPARATE = {"model", "judge_model", "escalate", "settings"}
_EVAL_MODEL_KEYS = {
    "name",
    "mode",
    "small",
    "temperature",
    "max_tokens",
    "window",
    "thinking",
    "extra_body",
}

_SCRIPT_SUFFIXES = (".py", ".sh", ".js", ".mjs", ".ts", ".rb", ".pl", ".R")


def for_reuse(bound_team: BoundTeam, *, nested: bool = False) -> Fingerprints:
    """For each worker whose work can be reused, a digest of each part, to name what changed."""
    found: Fingerprints = {}
    judge = {JUDGE: _model(bound_team.judge)}
    for member in bound_team.members.values():
        if inner := member.bound_team:
            found |= for_reuse(inner, nested=True)
            # A team's own work is the verdict of its judge, which root checks would replace.
            found[member.account] = {} if inner.team.accept else {JUDGE: _model(inner.judge)}
        elif not obstacle(bound_team, member):
            found[member.account] = _worker(bound_team, member, nested) | judge
    return found


def of_checks(bound_team: BoundTeam) -> dict[str, str]:
    """A digest of each worker's code checks, so that a resume notices when they have changed."""
    found = {}
    for member in bound_team.everyone():
        worker = member.worker
        if any(parts := [worker.checks, worker.result, *built_in.fingerprint(worker)]):
            known = code_digests.of(parts)
            found[member.account] = uuid4().hex if known == UNKNOWN else known
    return found


def for_eval(bound_team: BoundTeam, settings: Mapping[str, str], scorers: Iterable[Any]) -> str:
    """A digest of the team's keys, then one of its code. Format 1 has only the first."""
    walk = _Walk(skip=_ADDRESSES | _CONCURRENCY | _EVAL_SEPARATE)
    models = [model.model_dump(include=_EVAL_MODEL_KEYS) for model in bound_team.named_models()]
    keys = digest(walk.plain(bound_team.team), settings, models)
    without = [one for one in scorers if isinstance(one, FunctionType)]
    return f"{keys} {code_digests.of_source(walk.functions, walk.scripts, without)}"


def for_cluster(team: Team) -> dict[str, str]:
    """A digest of each part. They are the same on every machine that has the same files."""
    parts: dict[str, Any] = {f"the worker {name}": one for name, one in team.workers.items()}
    parts["the team's keys"] = team.model_copy(update={"workers": list(team.workers)})
    folders = sorted(_folders(team), key=len, reverse=True)
    digests = {name: _portable(part, folders) for name, part in parts.items()}
    return digests | {"the version of signoff": _version()}


def differences(ours: dict[str, str], theirs: dict[str, str]) -> str:
    return listed(part for part in ours | theirs if ours.get(part) != theirs.get(part))


class _Walk:
    """Turns a team, or a part of one, into plain data, and collects the code that it names."""

    def __init__(self, skip: Collection[str] = (), *, portable: bool = False) -> None:
        self._skip, self._portable = skip, portable
        self.functions: list[Any] = []
        """Result types too."""
        self.scripts: dict[Path, Path] = {}
        """Each with the folder that its imports start from."""

    def plain(self, value: Any) -> Any:
        match value:
            case Team(input_labels=None) if not self._portable:  # as format-1 evals hashed it
                return self.plain(value.model_copy(update={"input_labels": []}))
            case BaseModel():
                if isinstance(value, Worker | Command):
                    self.scripts |= _scripts(value)
                return self.plain(_keys(value, self._skip))
            case dict():
                return {name: self.plain(one) for name, one in value.items()}
            case list() | tuple():
                return [*map(self.plain, value)]
            case Path():
                return None if self._portable else value.name
        if not callable(value):
            return value
        self.functions.append(value)
        is_type = isinstance(value, type) and issubclass(value, BaseModel)
        return schema_of(value) if is_type else name_of(value)


def _keys(record: BaseModel, skip: Collection[str]) -> dict[str, Any]:
    keys = {name: value for name, value in record if name not in skip}
    keys.pop("max_wrong", None)  # it shapes no work
    if folders := keys.pop("skills", None):
        keys["skills"] = skills.fingerprint(folders)
    return keys


def _scripts(runner: Worker | Command) -> dict[Path, Path]:
    """Not every file that a command names, since it may write to one."""
    words, cwd = runner.command or [], runner.cwd
    named = (cwd / word for word in words if word.endswith(_SCRIPT_SUFFIXES))
    found = {file: file.parent for file in named if os.path.isfile(file)}  # noqa: PTH113 (never raises)
    return found | dict.fromkeys(code_digests.main_modules(words, cwd), cwd)


def _portable(part: BaseModel, folders: list[str]) -> str:
    walk = _Walk(portable=True)
    keys = json.dumps(walk.plain(part), default=lambda _: None)
    for folder in folders:
        keys = keys.replace(json.dumps(folder)[1:-1], "")
    return digest(json.loads(keys), code_digests.of_files(walk.functions, walk.scripts))


def _folders(team: Team) -> Iterator[str]:
    """A setting's default folder is beside the team file, wherever a machine keeps that."""
    yield from (one.value for one in team.settings.values() if one.kind == "folder" and one.value)
    for worker in team.workers.values():
        yield from _folders(worker.team) if worker.team else ()


def _worker(bound_team: BoundTeam, member: BoundWorker, nested: bool) -> dict[str, str]:
    """The keys are not made plain, since the values that their functions hold count too."""
    worker = member.worker
    keys = _keys(worker, _WORKER_LIMITS | _REUSE_SEPARATE) | {"reviewer": None}
    found = {
        "job": digest(worker.job),
        RESULT_TYPE: code_digests.of_type(worker.result),
        "checks": code_digests.of(worker.checks),
        "configuration": code_digests.of([keys, *_handoffs(bound_team, worker, nested)]),
        "version of signoff": _version(),
    }
    if worker.traits.is_model:
        found[MODEL] = digest([_model(one) for one in (member.model, member.stronger) if one])
    else:
        program = worker.command and Command(command=worker.command, cwd=worker.cwd)
        found["code"] = code_digests.of(program or worker.python)
    if worker.skills:
        found["skills"] = skills.fingerprint(worker.skills)
    if worker.reviewer:
        reviewer = _worker(bound_team, bound_team.members[worker.reviewer], nested)
        found["reviewer"] = UNKNOWN if UNKNOWN in reviewer.values() else digest(reviewer)
    return found


def _handoffs(bound_team: BoundTeam, worker: Worker, nested: bool) -> Iterator[Any]:
    """A worker's brief lists the workers that it can hand off to, so their jobs count too."""
    if worker.handoffs or bound_team.team.traits.hands_off:
        yield nested
        yield {name: other.job for name, other in bound_team.team.leads.items()}


def _model(model: Model) -> str:
    return digest([one.model_dump(exclude=_MODEL_LIMITS) for one in model.chain()])


@cache
def _version() -> str:
    return version("signoff")
