"""Has a model check an audit's cells, through the engine's recorded steps and the run's budget."""

import asyncio
import logging
from contextlib import AsyncExitStack

from signoff.api import audit
from signoff.api.driver import new_run
from signoff.api.prepare import ModelLike, named_model
from signoff.api.run import wait
from signoff.checks.auditor import AGAIN, Auditor
from signoff.core import corrections
from signoff.core.budget import forfeit
from signoff.core.errors import UsageError
from signoff.core.events import StepInterrupted
from signoff.core.state import State
from signoff.core.tasks import ROOT
from signoff.models.model import Model
from signoff.models.pool import ModelPool
from signoff.runtime.bound_team import BoundTeam
from signoff.runtime.corrections import apply_marks
from signoff.runtime.frame import Frame
from signoff.runtime.signals import Signal
from signoff.store import secrets
from signoff.store.base import Store
from signoff.store.journal import Journal
from signoff.tools.kits import OpenKits
from signoff.workers.registry import default_team

log = logging.getLogger("signoff")


def run(store: Store, run: str, asked: audit.Asked, model: ModelLike) -> None:
    with audit.stopped_run(store, run) as journal:
        wait(_audit(store, journal, asked, model))


async def _audit(store: Store, journal: Journal, asked: audit.Asked, given: ModelLike) -> None:
    state = journal.state
    model = _auditor(given, state)
    if state.stop_requested:
        raise UsageError(
            f"A person has stopped run {journal.run}, so it calls no model. Audit it without one."
        )
    secrets.watch({model.api_key_env})
    journal.secrets = secrets.Secrets.of_environment()
    async with AsyncExitStack() as held:
        models, kits = ModelPool(), OpenKits(held, state.origin.encoding)
        held.push_async_callback(models.close)
        connection = await models.to(model)  # a missing key fails before anything is recorded
        if state.budget.usd is not None or (asked.budget and asked.budget.usd is not None):
            connection.require_price()
        audit.start(store, journal, asked._replace(model=model.name))
        team = BoundTeam(default_team(model, has_items=False), model)
        frame = Frame(new_run(journal, team, models, kits), ROOT, team)
        await _while_writing(journal, frame, model)


def _auditor(given: ModelLike, state: State) -> Model:
    """Without fallbacks: the sources go to the model that was named, and the bound is about it."""
    if not isinstance(given, Model | str) and "name" not in given:
        raise UsageError("Say which model is to audit: --model NAME.")
    own = Model.model_validate(state.origin.model or {"name": "none"})
    return named_model(given, own).model_copy(update={"fallback": []})


async def _while_writing(journal: Journal, frame: Frame, model: Model) -> None:
    writer = asyncio.ensure_future(journal.write_forever(lambda _: None))
    work = asyncio.ensure_future(_check(journal, frame, model))
    try:
        await asyncio.wait([work, writer], return_when=asyncio.FIRST_COMPLETED)
    finally:
        work.cancel()
        await asyncio.wait([work])
        flushed = asyncio.ensure_future(journal.flush())
        await asyncio.wait([flushed, writer], return_when=asyncio.FIRST_COMPLETED)
        flushed.cancel()
        writer.cancel()
        await asyncio.wait([flushed, writer])
    for task in (writer, work):
        if not task.cancelled():
            task.result()


async def _check(journal: Journal, frame: Frame, model: Model) -> None:
    state = journal.state
    for name, step in [*state.in_flight.items()]:
        spent = forfeit(step.started.reserved)
        journal.record(StepInterrupted(step=name, reason="Its process died.", spent=spent))
    try:
        if state.audits.latest and state.audits.latest.model == model.name:
            await Auditor(frame, model).check_waiting_cells()
    except Signal as signal:
        log.warning("The audit is not finished. %s", _why(signal))
    await journal.flush()
    apply_marks(journal, corrections.due(state))  # we hold the lease, so nobody else could
    audit.reconsider(journal)


def _why(signal: Signal) -> str:
    if limit := signal.limit:
        return (
            f"The run's budget of {limit.name}={limit.cap:,.12g} is too small for it. "
            f"Audit again with a larger --budget {limit.name}=N."
        )
    return f"{signal.reason} {AGAIN}"
