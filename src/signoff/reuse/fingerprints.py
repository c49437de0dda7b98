"""What shapes each worker's work, taken once as a run starts or resumes."""

from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from typing import Any
from uuid import uuid4

from signoff.checks import built_in
from signoff.config import code_digests
from signoff.config.command import Command
from signoff.config.team import Worker
from signoff.core.encoding import digest
from signoff.core.events import Fingerprints
from signoff.models.model import Model
from signoff.runtime.bound_team import BoundTeam, BoundWorker

JUDGE = "judge model"
"""It counts only for work that a model checked."""

# Only what is known not to matter is listed, so that a new key counts until someone says otherwise.
_MODEL_LIMITS = {"api_key_env", "timeout", "retries", "concurrency", "rpm", "price", "fallback"}
_WORKER_LIMITS = {"attempts", "timeout", "budget", "instances", "optional", "probe", "bid", "queue"}
_TAKEN_APART = {"job", "model", "escalate", "python", "command", "cwd", "result", "checks"}


def of_team(bound_team: BoundTeam, *, nested: bool = False) -> Fingerprints:
    found: Fingerprints = {}
    for bound in bound_team.members.values():
        if bound.bound_team:
            found |= of_team(bound.bound_team, nested=True)
            # A team's own work is the verdict of its judge, which root checks would replace.
            found[bound.account] = (
                {} if bound.bound_team.team.accept else {JUDGE: _model(bound.bound_team.judge)}
            )
        elif not obstacle(bound_team, bound):
            found[bound.account] = _of_worker(bound_team, bound, nested) | {
                JUDGE: _model(bound_team.judge)
            }
    return found


def of_checks(bound_team: BoundTeam) -> dict[str, str]:
    """For each worker that has any, a digest of its checks in code."""
    found = {}
    for bound in bound_team.everyone():
        worker = bound.worker
        if any(parts := [worker.checks, worker.result, *built_in.fingerprint(worker)]):
            known = code_digests.of(parts)
            found[bound.account] = uuid4().hex if known == code_digests.UNKNOWN else known
    return found


def obstacle(bound_team: BoundTeam, bound: BoundWorker) -> str | None:
    """Why no work of this worker can be carried over."""
    worker = bound.worker
    if worker.traits.is_remote:
        return "is a remote agent"
    if worker.uses_workspace:
        return "uses the workspace"
    if worker.calls or worker.team:
        return "gives work to others"
    if not worker.is_harmless:
        return "has effects. If it changes nothing, declare `effects: none` on it or its tools"
    if worker.approval:
        return "needs a person's approval"
    if worker.reviewer and (why := obstacle(bound_team, bound_team.members[worker.reviewer])):
        return f"has a reviewer that {why}"
    return None


def _of_worker(bound_team: BoundTeam, bound: BoundWorker, nested: bool) -> dict[str, str]:
    worker = bound.worker
    rest = {name: value for name, value in worker if name not in _WORKER_LIMITS | _TAKEN_APART}
    found = {
        "job": digest(worker.job),
        "result type": code_digests.of_type(worker.result),
        "checks": code_digests.of(worker.checks),
        "configuration": code_digests.of(
            [rest | {"reviewer": None}, *_handoffs(bound_team, worker, nested)]
        ),
        "version of signoff": _version(),
    }
    if worker.traits.is_model:
        found["model"] = digest([_model(one) for one in (bound.model, bound.stronger) if one])
    else:
        program = worker.command and Command(command=worker.command, cwd=worker.cwd)
        found["code"] = code_digests.of(program or worker.python)
    if worker.reviewer:
        reviewer = _of_worker(bound_team, bound_team.members[worker.reviewer], nested)
        found["reviewer"] = (
            code_digests.UNKNOWN if code_digests.UNKNOWN in reviewer.values() else digest(reviewer)
        )
    return found


def _handoffs(bound_team: BoundTeam, worker: Worker, nested: bool) -> Iterator[Any]:
    """Its brief names those to whom it may pass the work."""
    if worker.handoffs or bound_team.team.traits.hands_off:
        yield nested
        yield {name: other.job for name, other in bound_team.team.leads.items()}


def _model(model: Model) -> str:
    return digest([one.model_dump(exclude=_MODEL_LIMITS) for one in model.chain()])


@cache
def _version() -> str:
    return version("signoff")
