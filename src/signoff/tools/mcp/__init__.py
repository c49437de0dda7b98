"""The kit that is one of the team's `mcpServers`."""

import os
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.util import find_spec

from signoff.core.errors import lacks_extra
from signoff.roster.kits import Kit
from signoff.roster.servers import expanded
from signoff.roster.team import Team
from signoff.tools.once import once
from signoff.tools.supplies import Site, Supply, shared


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
async def opened(kit: Kit, site: Site) -> AsyncIterator[Supply]:
    from signoff.tools.mcp.link import linked
    from signoff.tools.mcp.offers import offered

    server = site.servers[kit.use]
    async with once(site, (kit.use, repr(server)), lambda: linked(kit.use, server)) as link:
        yield shared(offered(kit, link))
