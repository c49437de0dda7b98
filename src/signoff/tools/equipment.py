"""The kits of one run: opened before it starts, lent to its attempts, and closed when it stops."""

from collections import Counter
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, cast

from signoff.core.errors import UsageError
from signoff.roster.kits import Kit
from signoff.roster.team import Team, Worker
from signoff.roster.tool import Tool
from signoff.tools.supplies import Site, Supply


class Maker(Protocol):
    """Each kit's module."""

    def lacking(self, kit: Any, team: Team) -> str | None:
        """What must be installed or named before the kit can be used, and how. Starts nothing."""

    def opened(self, kit: Any, site: Site) -> AbstractAsyncContextManager[Supply]:
        """Raises UsageError if it cannot start."""


def maker(kit: Kit) -> Maker:
    return cast(Maker, import_module(f"signoff.tools.{kit.use if kit.conducts else 'mcp'}"))


class Equipment:
    def __init__(self, held: AsyncExitStack, encoding: str | None) -> None:
        self.workspace: Path | None = None
        self._held, self._encoding = held, encoding
        self._supplies: dict[int, Supply] = {}

    async def open_for(self, team: Team, name: str) -> None:
        """A team's kits are only the most that its own workers may use."""
        site, worker = Site(self._workspace, team.mcpServers, self._encoding), team.workers[name]
        kits = [] if worker.team else worker.kits
        for kit in (kit for kit in kits if id(kit) not in self._supplies):
            opened = maker(kit).opened(kit, site)
            self._supplies[id(kit)] = await self._held.enter_async_context(opened)
        if any(not kit.conducts for kit in kits):
            async with self.lend(worker) as tools:
                _check_names(name, tools)

    @asynccontextmanager
    async def lend(self, worker: Worker) -> AsyncIterator[list[Tool]]:
        tools: list[Tool] = []
        async with AsyncExitStack() as lent:
            for one in worker.tools or ():
                if isinstance(one, Tool):
                    tools.append(one)
                    continue
                supplied = await lent.enter_async_context(self._supplies[id(one)]())
                # A server's tools are renamed, so its own code chooses among them.
                tools += [tool for tool in supplied if tool.declared or one.offers(tool.name)]
            yield tools

    def _workspace(self) -> Path:
        assert self.workspace, "a run whose team works in a workspace has one"
        return self.workspace


def _check_names(worker: str, tools: list[Tool]) -> None:
    for name, times in Counter(tool.name for tool in tools).most_common(1):
        if times > 1:
            raise UsageError(f"{worker} has {times} tools named {name}. Choose with `only`.")
