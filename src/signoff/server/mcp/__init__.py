"""A team as the tools of an MCP server, over stdio or Streamable HTTP."""

from importlib.metadata import version
from pathlib import Path

from mcp.server import MCPServer
from mcp.types import ToolAnnotations
from starlette.types import ASGIApp

from signoff.server.guard import MOST_BYTES, Guard
from signoff.server.host import Host
from signoff.server.mcp.tools import Tools

PATH = "/mcp"


def server(host: Host, folder: Path | None) -> MCPServer:
    about = _about(host, folder)
    served = MCPServer("signoff", instructions=about, version=version("signoff"), log_level=None)
    tools, acts = Tools(host, folder), not all(w.is_harmless for w in host.team.workers.values())
    reads = ToolAnnotations(read_only_hint=True, open_world_hint=False)
    # Not every client shows its model the instructions.
    starting = f"{Tools.start_run.__doc__}\n\n{about}"
    starts = _writes(destructive=acts, idempotent=False, open_world=True)
    answers = _writes(destructive=acts, idempotent=True, open_world=True)
    cancels = _writes(destructive=True, idempotent=True, open_world=False)
    served.add_tool(tools.start_run, description=starting, annotations=starts)
    served.add_tool(tools.follow_run, annotations=reads)
    served.add_tool(tools.get_result, annotations=reads)
    served.add_tool(tools.answer_question, annotations=answers)
    served.add_tool(tools.cancel_run, annotations=cancels)
    return served


def _writes(*, destructive: bool, idempotent: bool, open_world: bool) -> ToolAnnotations:
    return ToolAnnotations(
        read_only_hint=False,
        destructive_hint=destructive,
        idempotent_hint=idempotent,
        open_world_hint=open_world,
    )


def _about(host: Host, folder: Path | None) -> str:
    jobs = (f"- {name}: {job}".removesuffix(": ") for name, job in host.jobs.items())
    files = f"`paths` are read from the folder {folder.name}." if folder else "It reads no `paths`."
    return "\n".join(
        [
            f"The team {host.name!r} does a job, and its work is checked. Its workers are:",
            *jobs,
            f"{files} Never call a job done unless signed_off is true.",
        ]
    )


def app(served: MCPServer, token: str) -> ASGIApp:
    """With no sessions, so that a client outlives a restart as its runs do."""
    inner = served.streamable_http_app(
        streamable_http_path=PATH, stateless_http=True, max_request_body_size=MOST_BYTES
    )
    return Guard(inner, {token: "/"})
