"""Trying a team as its server starts, so that it fails there and not at each run."""

from collections.abc import Iterator
from contextlib import AsyncExitStack
from dataclasses import replace
from importlib.util import find_spec

from signoff.models.model import Model
from signoff.runtime.crew import Crew
from signoff.store.base import Store
from signoff.teams.driver import Driver
from signoff.teams.setup import Setup


class _WithoutEmbedded(Crew):
    def models(self) -> Iterator[Model]:
        return (model for model in super().models() if not model.is_local)


async def try_out(setup: Setup, store: Store, *, loads_late: bool) -> bool:
    """Try its settings, tools and models. True if an embedded model is left for a run to load."""
    embeds = any(model.is_local for model in setup.crew.models())
    # Without the extra there is nothing to wait for, and the trial names it.
    if cold := loads_late and embeds and find_spec("mistralrs") is not None:
        setup = replace(setup, crew=_WithoutEmbedded(setup.crew.team, setup.crew.model))
    async with AsyncExitStack() as held:
        await Driver.open(setup, store, held)
    return cold
