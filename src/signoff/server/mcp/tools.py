"""The tools. None of them approves, waives, or names a team, a model or code."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated
from uuid import uuid4

from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from signoff.core.contract import Record
from signoff.core.origins import Caller
from signoff.inputs.files import of_text
from signoff.server.host import Host
from signoff.server.mcp import files, replies
from signoff.server.mcp.replies import Findings, Standing
from signoff.server.refusals import Refusal, discreet
from signoff.server.watch import UNDER_WAY
from signoff.teams.scope import Scope, of_uploads

LONGEST_WAIT = 50
"""Seconds, short of the minute after which many clients give up on a call."""

Run = Annotated[str, Field(description="The id that start_run gave.")]


class Text(Record):
    id: str = Field(min_length=1)
    text: str


@contextmanager
def _answering() -> Iterator[None]:
    try:
        with discreet():
            yield
    except Refusal as refusal:
        raise ToolError(str(refusal)) from None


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
    ) -> Standing:
        """Give the team a goal. It returns at once, and the run goes on: call follow_run."""
        with _answering():
            caller = Caller(message=key or uuid4().hex)
            run = await self._host.start(caller, goal, lambda: self._read(items, paths))
            return self._standing(run)

    async def follow_run(
        self,
        run: Run,
        ctx: Context,
        seconds: Annotated[float, Field(ge=0, description=f"At most {LONGEST_WAIT}.")] = 30,
    ) -> Standing:
        """Wait until a run ends or needs an answer, or the seconds are up. Say where it stands."""
        with _answering():
            told = -1
            with suppress(TimeoutError):
                async with asyncio.timeout(min(seconds, LONGEST_WAIT)):
                    async for watch in self._host.follow(run):
                        accepted, total = watch.progress
                        if accepted > told:
                            told = accepted
                            await ctx.report_progress(accepted, total, self._host.summary(watch))
                        if watch.phase not in UNDER_WAY:
                            break
            return self._standing(run)

    async def get_result(
        self, run: Run, offset: Annotated[int, Field(ge=0, description="Items to skip.")] = 0
    ) -> Findings:
        """A run's answer, and its items with evidence. It is done only if signed_off is true."""
        with _answering():
            return replies.findings(self._host, self._host.find(run), offset)

    async def answer_question(
        self, run: Run, question: Annotated[str, Field(description="Such as q1.")], answer: str
    ) -> Standing:
        """Answer a question of the kind `clarification`, for good. Others need a person."""
        with _answering():
            watch = self._host.find(run)
            if self._host.answered(watch).get(question, (None, None))[1] != answer:
                self._host.answer(watch, {question: answer})
            return self._standing(run)

    async def cancel_run(self, run: Run) -> Standing:
        """Stop a run at once and for good. What was accepted stays."""
        with _answering():
            if (watch := self._host.find(run)).phase != "canceled":
                await self._host.cancel(watch)
            return self._standing(run)

    def _read(self, texts: Sequence[Text], paths: Sequence[str]) -> Scope:
        sent = of_uploads([of_text(one.id, one.text) for one in texts])
        named = files.read(self._folder, paths, self._host.own_files())
        return replace(
            sent,
            found=sent.found + named.found,
            files=sent.files + named.files,
            originals=sent.originals | named.originals,
            left_out=named.left_out,
            searched=named.searched,
            own_files=named.own_files,
        )

    def _standing(self, run: str) -> Standing:
        return replies.standing(self._host, self._host.find(run))
