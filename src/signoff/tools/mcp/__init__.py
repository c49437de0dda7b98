"""The kit for one of the team's `mcpServers`. `client` needs the SDK, so it is imported lazily."""

import os
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.util import find_spec

from signoff.config.remotes import expanded
from signoff.config.team import Team
from signoff.config.tools import Kit
from signoff.core.errors import lacks_extra
from signoff.tools.kits import KitContext, ToolFactory, same_tools, shared_resource


def lacking(kit: Kit, team: Team) -> str | None:
    server = team.mcpServers[kit.use]
    if not find_spec("mcp"):
        return f"An MCP server {lacks_extra('mcp')}"
    if server.unset:
        return f"Set {' and '.join(server.unset)} in the environment."
    if not server.command:
        return None
    if not server.cwd.is_dir():
        return f"Its `cwd`, {server.cwd}, is not a folder."
    program, path = expanded(server.command), expanded(server.env.get("PATH", "${PATH}"))
    if not shutil.which(server.cwd / program if os.sep in program else program, path=path):
        return f"Install {server.command}, which is not found or not executable."
    return None


@asynccontextmanager
async def opened(kit: Kit, context: KitContext) -> AsyncIterator[ToolFactory]:
    from signoff.tools.mcp.client import connect, tools_of

    server = context.servers[kit.use]
    async with shared_resource(
        context, (kit.use, repr(server)), lambda: connect(kit.use, server)
    ) as remote:
        yield same_tools(tools_of(kit, remote))
