"""A team as the tools of an MCP server, over stdio or Streamable HTTP.

No tool approves, waives, or names a team, a model or code.
"""

import asyncio
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any
from uuid import uuid4

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field
from starlette.types import ASGIApp

from signoff.api import scope
from signoff.api.scope import Scope, of_uploads
from signoff.core.budget import Spend
from signoff.core.contract import Checker, Evidence, Record, StopReason
from signoff.core.errors import clip
from signoff.core.events import Caller
from signoff.core.result import OpenQuestion, stop_reason
from signoff.core.rows import ItemResult
from signoff.inputs.discovery import Found, LeftOut, LinkBounds, files_matching
from signoff.inputs.files import is_search, of_text, path_of, read_found, wanted
from signoff.inputs.text import name_of
from signoff.outputs.files import is_export
from signoff.server.errors import InvalidRequest, RequestError, hide_internal_errors
from signoff.server.host import Host
from signoff.server.http import MAX_BYTES, Guard
from signoff.server.status import ACTIVE, ENDED, Phase, ServedRun

PATH = "/mcp"

PAGE_SIZE = 50

_NOT_DONE = "Tell the user that the job is NOT done, why, and what is missing."

MAX_WAIT_SECONDS = 50
"""Many clients time out after a minute."""

Run = Annotated[str, Field(description="The id that start_run gave.")]


def server(host: Host, folder: Path | None) -> MCPServer:
    about = _about(host, folder)
    mcp = MCPServer("signoff", instructions=about, version=version("signoff"), log_level=None)
    tools, acts = Tools(host, folder), not all(w.is_harmless for w in host.team.workers.values())
    reads = ToolAnnotations(read_only_hint=True, open_world_hint=False)
    # Not every client shows its model the instructions.
    starting = f"{Tools.start_run.__doc__}\n\n{about}"
    starts = _writes(destructive=acts, idempotent=False, open_world=True)
    answers = _writes(destructive=acts, idempotent=True, open_world=True)
    cancels = _writes(destructive=True, idempotent=True, open_world=False)
    mcp.add_tool(tools.start_run, description=starting, annotations=starts)
    mcp.add_tool(tools.follow_run, annotations=reads)
    mcp.add_tool(tools.get_result, annotations=reads)
    mcp.add_tool(tools.answer_question, annotations=answers)
    mcp.add_tool(tools.cancel_run, annotations=cancels)
    return mcp


def app(mcp: MCPServer, token: str) -> ASGIApp:
    """It keeps no sessions, so a client can continue after the server restarts."""
    inner = mcp.streamable_http_app(
        streamable_http_path=PATH, stateless_http=True, max_request_body_size=MAX_BYTES
    )
    return Guard(inner, {token: "/"})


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


class Text(Record):
    id: str = Field(min_length=1)
    text: str


class RunStatus(Record):
    # The status comes first, so that a model cannot take partial work for a finished job.
    status: Phase
    signed_off: bool = Field(description="The job is done only if this is true.")
    summary: str
    next_step: str
    run: str
    stop_reason: StopReason | None
    questions: list[OpenQuestion]


class RunResult(RunStatus):
    answer: Any = Field(description="Null unless the run is signed off.")
    accepted_so_far: Any = Field(description="Without sign-off: the work that passed its checks.")
    citations: dict[str, list[Evidence]] = Field(
        description="The quotes behind each [id] that the answer cites."
    )
    checked_by: list[Checker]
    unresolved: list[str]
    left_out: dict[str, int] = Field(
        description="Hidden or ignored files that were not read, or folders with their number."
    )
    items: list[ItemResult] = Field(
        description="Those that are not accepted come first. Each has `cells`, with evidence. "
        "A cell whose status is `open` has no accepted value, and is not known to be empty."
    )
    next_offset: int | None = Field(description="Where the next page of items starts, if any.")
    spent: Spend


class Tools:
    def __init__(self, host: Host, folder: Path | None) -> None:
        self._host, self._folder = host, folder

    async def start_run(
        self,
        goal: Annotated[str, Field(description="All that the team needs to know of the job.")],
        items: Annotated[
            tuple[Text, ...], Field(description="Texts to work on. Each one is accounted for.")
        ] = (),
        paths: Annotated[
            tuple[str, ...],
            Field(description="Files, folders or globs, if the server has a folder of files."),
        ] = (),
        key: Annotated[
            str | None,
            Field(description="Any unique text. To repeat a call with it gives the same run."),
        ] = None,
    ) -> RunStatus:
        """Give the team a goal. It returns at once, and the run continues: call follow_run."""
        with _as_tool_errors():
            caller = Caller(message=key or uuid4().hex)
            run = await self._host.start(caller, goal, lambda: self._read(items, paths))
            return self._status(run)

    async def follow_run(
        self,
        run: Run,
        ctx: Context,
        seconds: Annotated[float, Field(ge=0, description=f"At most {MAX_WAIT_SECONDS}.")] = 30,
    ) -> RunStatus:
        """Wait until a run ends or needs an answer, or the seconds are up. Gives its status."""
        with _as_tool_errors():
            reported = -1
            with suppress(TimeoutError):
                async with asyncio.timeout(min(seconds, MAX_WAIT_SECONDS)):
                    async for served in self._host.follow(run):
                        accepted, total = served.progress
                        if accepted > reported:
                            reported = accepted
                            await ctx.report_progress(accepted, total, self._host.summary(served))
                        if served.phase not in ACTIVE:
                            break
            return self._status(run)

    async def get_result(
        self, run: Run, offset: Annotated[int, Field(ge=0, description="Items to skip.")] = 0
    ) -> RunResult:
        """A run's answer, and its items with evidence. It is done only if signed_off is true."""
        with _as_tool_errors():
            return _run_result(self._host, self._host.find(run), offset)

    async def answer_question(
        self, run: Run, question: Annotated[str, Field(description="Such as q1.")], answer: str
    ) -> RunStatus:
        """Answer a question of the kind `clarification`. It is final. Others need a person."""
        with _as_tool_errors():
            served = self._host.find(run)
            if self._host.answered(served).get(question, (None, None))[1] != answer:
                self._host.answer(served, {question: answer})
            return self._status(run)

    async def cancel_run(self, run: Run) -> RunStatus:
        """Stop a run now and permanently. Accepted work is kept."""
        with _as_tool_errors():
            if (served := self._host.find(run)).phase != "canceled":
                await self._host.cancel(served)
            return self._status(run)

    def _read(self, texts: Sequence[Text], paths: Sequence[str]) -> Scope:
        sent = of_uploads([of_text(one.id, one.text) for one in texts])
        named = _read_paths(self._folder, paths, self._host.own_files())
        return replace(
            sent,
            found=sent.found + named.found,
            files=sent.files + named.files,
            originals=sent.originals | named.originals,
            left_out=named.left_out,
            searched=named.searched,
            own_files=named.own_files,
        )

    def _status(self, run: str) -> RunStatus:
        return _run_status(self._host, self._host.find(run))


@contextmanager
def _as_tool_errors() -> Iterator[None]:
    try:
        with hide_internal_errors():
            yield
    except RequestError as refusal:
        raise ToolError(str(refusal)) from None


def _run_status(host: Host, served: ServedRun) -> RunStatus:
    questions = host.questions(served)
    return RunStatus(
        status=served.phase,
        signed_off=served.phase == "complete",
        summary=host.summary(served),
        next_step=_next_step(served.phase, [host.may_answer(one.kind) for one in questions]),
        run=served.run,
        stop_reason=None if served.phase in ACTIVE else stop_reason(served.state),
        questions=questions,
    )


def _run_result(host: Host, served: ServedRun, offset: int) -> RunResult:
    result, head = host.result(served), _run_status(host, served)
    items = sorted(result.items, key=lambda item: item.status == "accepted")
    if served.phase in ENDED:
        next_step = "Report the answer." if head.signed_off else _NOT_DONE
        head = head.model_copy(update={"next_step": next_step})
    return RunResult(
        **dict(head),
        answer=result.answer if head.signed_off else None,
        accepted_so_far=None if head.signed_off else result.answer,
        citations=result.citations,
        checked_by=result.checked_by,
        unresolved=result.unresolved,
        left_out=result.coverage.left_out,
        items=items[offset : offset + PAGE_SIZE],
        next_offset=offset + PAGE_SIZE if len(items) > offset + PAGE_SIZE else None,
        spent=result.spent,
    )


def _next_step(phase: Phase, answerable: list[bool]) -> str:
    if phase in ENDED:
        return "Call get_result." if phase == "complete" else f"Call get_result. {_NOT_DONE}"
    if any(answerable):
        return "Call answer_question. Ask the user if you do not know the answer."
    if phase == "blocked":
        return (
            "Only the person who runs this server may decide this. Give the user the run's id, "
            "and call follow_run once they have. Do not decide it for them by other means."
        )
    return "Call follow_run."


def _read_paths(folder: Path | None, paths: Sequence[str], ours: Sequence[Path]) -> Scope:
    """An item for each file, whose id is its path in `folder`. `folder` must be resolved."""
    if folder is None:
        if paths:
            raise InvalidRequest("This server reads no files. Give their text as `items`.")
        return Scope([], [])
    found, left_out = read_found(
        (x for path in paths for x in _find(folder, path, ours)), None, ours
    )
    files, originals = scope.files(found, []), scope.originals(found, [])
    named = (Path(os.path.normpath(folder / path)) for path in paths)
    searched = [path for path in named if is_search(path)]
    return Scope(
        found,
        files,
        originals=originals,
        left_out=left_out,
        searched=[*map(name_of, searched)],
        own_files=scope.own_files_in(searched, ours),
    ).relative_to(folder)


def _find(folder: Path, typed: str, ours: Sequence[Path]) -> Iterator[Found]:
    # Check before any lookup, so that no error reveals what is outside the folder.
    if "\0" in typed or not _is_allowed(folder, path := Path(os.path.normpath(folder / typed))):
        raise InvalidRequest(
            f"{clip(typed)!r} is hidden, or outside the folder that this server reads."
        )
    if (found := wanted(files_matching(path, LinkBounds([folder])), path, ours, is_export)) is None:
        raise InvalidRequest(f"No file matches {clip(typed)!r}.")
    for one in found:
        # A file that is left out is only named, so only its folder has to be allowed.
        seen = one.path.parent if isinstance(one, LeftOut) else path_of(one)
        if not _is_allowed(folder, Path(os.path.realpath(seen))):
            raise InvalidRequest(
                f"{clip(typed)!r} includes a link that leads outside. Name the files more narrowly."
            )
        yield one


def _is_allowed(folder: Path, path: Path) -> bool:
    if not path.is_relative_to(folder):
        return False
    return not any(part.startswith(".") for part in path.relative_to(folder).parts)
