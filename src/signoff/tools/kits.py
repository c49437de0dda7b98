"""The lifecycle of a run's kits: open them before it starts, and close them when it stops.

Each kit is a module that fits `KitModule`. Opening a kit gives a factory, from which each attempt
gets its tools.
"""

from collections import Counter
from collections.abc import AsyncIterator, Callable, Hashable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, nullcontext
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, TypeVar, cast

from signoff.config.remotes import McpServer
from signoff.config.team import Team, Worker
from signoff.config.tools import Code, Kit, KitTool, Tool
from signoff.core.errors import UsageError
from signoff.programs.sandbox import BARE, Environment
from signoff.tools import skills

ToolFactory = Callable[[], AbstractAsyncContextManager[Sequence[KitTool]]]
"""Entered once for each attempt, so that each can have its own state, such as a browser tab."""

T = TypeVar("T")

_shared: dict[Hashable, Any] = {}


@dataclass(frozen=True, slots=True)
class KitContext:
    """What a kit needs to know about its run."""

    workspace: Callable[[], Path]
    """A function, since kits are opened before the run has an id, and so a workspace."""
    environment: Callable[[], Environment]
    servers: Mapping[str, McpServer]
    encoding: str | None
    mounts: Mapping[str, Path]
    """Folders that the worker's code may read, by their paths in the sandbox."""


def same_tools(tools: Sequence[KitTool]) -> ToolFactory:
    """A factory that gives every attempt the same tools."""
    return lambda: nullcontext(tools)


class KitModule(Protocol):
    """What the module of each kit defines."""

    def lacking(self, kit: Any, team: Team) -> str | None:
        """What must be installed or named before the kit can be used, and how. Starts nothing."""

    def opened(self, kit: Any, context: KitContext) -> AbstractAsyncContextManager[ToolFactory]:
        """Raises UsageError if it cannot start."""


def module_of(kit: Kit) -> KitModule:
    return cast(KitModule, import_module(f"signoff.tools.{kit.use if kit.tool_traits else 'mcp'}"))


class OpenKits:
    """The kits that are open for one run."""

    def __init__(self, held: AsyncExitStack, encoding: str | None) -> None:
        self._skills: dict[Hashable, skills.Skills] = {}
        self.workspace: Path | None = None
        self.environment = BARE
        self._held, self._encoding = held, encoding
        self._factories: dict[Hashable, ToolFactory] = {}
        self._served: dict[int, list[str]] = {}
        """The tools of each worker that has a server, whose names only the server knows."""

    async def open_for(self, team: Team, name: str) -> None:
        """Open a worker's kits. Those of a nested team only limit its workers, so skip them."""
        worker = team.workers[name]
        mounts = self.skills_of(worker).mounts if worker.skills else {}
        context = KitContext(
            self._workspace, lambda: self.environment, team.mcpServers, self._encoding, mounts
        )
        kits = [] if worker.team else worker.kits
        for kit in (kit for kit in kits if _key(kit, worker) not in self._factories):
            opened = module_of(kit).opened(kit, context)
            self._factories[_key(kit, worker)] = await self._held.enter_async_context(opened)
        if any(not kit.tool_traits for kit in kits):
            async with self.lend(worker) as tools:
                _check_names(name, tools)
                self._served[id(worker)] = [tool.name for tool in tools]

    def tool_names(self, worker: Worker) -> list[str]:
        """All that it can call. For a team, all that its workers can."""
        if worker.team:
            inner = worker.team.workers.values()
            return [*dict.fromkeys(name for one in inner for name in self.tool_names(one))]
        declared = (
            name
            for one in worker.tools or ()
            for name in ([one.name] if isinstance(one, Tool) else one.names or [one.use])
        )
        known = self.skills_of(worker).names if worker.skills else ()
        own = (*self._served.get(id(worker), declared), *worker.calls)
        return [*own, *(f"the skill {name}" for name in known)]

    @asynccontextmanager
    async def lend(self, worker: Worker) -> AsyncIterator[list[Tool]]:
        tools: list[Tool] = []
        async with AsyncExitStack() as lent:
            for one in worker.tools or ():
                if isinstance(one, Tool):
                    tools.append(one)
                    continue
                supplied = await lent.enter_async_context(self._factories[_key(one, worker)]())
                # A server's tools are renamed, so its own code chooses among them.
                tools += [tool for tool in supplied if tool.declared or one.offers(tool.name)]
            yield tools

    def skills_of(self, worker: Worker) -> skills.Skills:
        """They are read once for a run, and shared among the workers that have the same."""
        runs_code = any(isinstance(kit, Code) for kit in worker.kits)
        if (key := (runs_code, *worker.skills)) not in self._skills:
            opened = skills.opened(worker.skills, runs_code=runs_code)
            self._skills[key] = self._held.enter_context(opened)
        return self._skills[key]

    def _workspace(self) -> Path:
        assert self.workspace, "a run whose team works in a workspace has one"
        return self.workspace


def _key(kit: Kit, worker: Worker) -> Hashable:
    """Workers may share a kit, but the code of each sees its own skills."""
    return id(kit), *worker.skills


def _check_names(worker: str, tools: list[Tool]) -> None:
    for name, times in Counter(tool.name for tool in tools).most_common(1):
        if times > 1:
            raise UsageError(f"{worker} has {times} tools named {name}. Choose with `only`.")


@asynccontextmanager
async def shared_resource(
    context: KitContext, what: Hashable, opener: Callable[[], AbstractAsyncContextManager[T]]
) -> AsyncIterator[T]:
    """Share a resource, such as a server or a browser, among the kits of one run.

    The first kit to ask owns it. Kits close in reverse order, so that kit is the last to close.
    """
    key = (context.workspace, what)  # the contexts of one run have the same `workspace`
    if key in _shared:
        yield _shared[key]
        return
    async with opener() as opened:
        _shared[key] = opened
        try:
            yield opened
        finally:
            del _shared[key]
