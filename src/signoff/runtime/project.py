"""`ctx.project`: how a flow takes the patch of its run, and has it proven, as recorded steps."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from typing import Any, TypeVar

import webencodings

from signoff.core.encoding import storable
from signoff.core.errors import UsageError
from signoff.core.events import PatchTaken, StepStarted
from signoff.core.patch import Patch, Proof, TestRun
from signoff.core.result import patch_of
from signoff.core.tasks import step_id
from signoff.programs.process import ProcessResult
from signoff.project import proof
from signoff.project.suite import Suite
from signoff.runtime import steps
from signoff.runtime.frame import Extension, Frame
from signoff.runtime.signals import Suspended
from signoff.store.journal import Journal

T = TypeVar("T")

log = logging.getLogger("signoff")


class Project:
    """The project that a team with the key `project` works on, in the run's workspace."""

    def __init__(self, frame: Frame, suite: Suite) -> None:
        self._frame, self._suite, self._trees = frame, suite, suite.trees

    @property
    def is_folder(self) -> bool:
        """False if the run named files, or nothing."""
        return self._frame.state.started.origin.project is not None

    def files(self) -> list[str]:
        """The paths of its files at the start."""
        self._frame.labels |= self._frame.item_labels
        return [os.fsencode(one).decode(errors="replace") for one in self._trees.paths(self._base)]

    def read(self, path: str, patch: Patch | None = None) -> str:
        """A file's text at the start, or with a patch. Empty if there is no such file."""
        self._frame.labels |= self._frame.item_labels
        text, _ = webencodings.decode(
            self._trees.read_path(self._trees.tree_of(patch), path), "utf-8"
        )
        return str(text)

    async def test(self, key: str, command: str | None = None) -> TestRun | None:
        """Run its tests as they were at the start. None if there is no command to run."""

        async def tested() -> TestRun | None:
            options = self._frame.bound_team.team.project
            chosen = command or (options and options.test) or self._suite.default_command()
            return await self._suite.test(chosen, self._base) if chosen else None

        found = await self._step(key, "tests", tested)
        return None if found is None else TestRun.model_validate(found)

    async def run(self, key: str, command: str, patch: Patch | None = None) -> ProcessResult:
        """Run a shell command in the sandbox, on a fresh copy with the patch applied."""

        async def ran() -> dict[str, Any]:
            tree = await asyncio.to_thread(self._trees.tree_of, patch)
            return asdict(await self._suite.run(command, tree))

        return ProcessResult(**await self._step(key, "command", ran))

    async def patch(self, key: str) -> Patch:
        """The changes that the workspace now holds."""
        return Patch.model_validate(await self._step(key, "patch", self._take))

    async def prove(self, key: str, patch: Patch, before: TestRun) -> Patch:
        """The patch with its `proof`. `before` is what `test` gave."""

        async def proven() -> Proof:
            found = await proof.prove(self._suite, before, patch)
            record_patch(self._frame.journal, patch.model_copy(update={"proof": found}))
            return found

        found = await self._step(f"{key} {patch.sha256[:8]}", "proof", proven)
        return patch.model_copy(update={"proof": Proof.model_validate(found)})

    async def keep(self, key: str, patch: Patch) -> None:
        """Make it the result's patch, whatever happens in the workspace later, and put it there."""

        async def kept() -> None:
            await self._restore(patch)
            record_patch(self._frame.journal, patch, is_kept=True)

        await self._step(f"{key} {patch.sha256[:8]}", "keep", kept, writes=True)

    async def draft(self, key: str, work: Awaitable[T]) -> tuple[T, Patch]:
        """What `work` gives, and the patch after it. The workspace then gets the kept patch back.

        It does so too if the run stops in the middle, and a resume goes on with the draft.
        """
        frame, trees = self._frame, self._trees
        if not steps.recorded(frame, step_id(frame.id, key), "value", "patch"):
            trees.resume_draft()
        try:
            given = await work
        except BaseException:
            trees.set_draft_aside(trees.tree_of(patch_of(frame.state, frame.journal)))
            raise
        patch, kept = await self.patch(key), patch_of(frame.state, frame.journal)
        await self._step(f"{key} undone", "restore", lambda: self._restore(kept), writes=True)
        return given, patch

    async def _restore(self, patch: Patch | None) -> None:
        await asyncio.to_thread(lambda: self._trees.restore(self._trees.tree_of(patch)))

    @property
    def _base(self) -> str:
        return self._trees.base

    async def _take(self) -> Patch:
        return await asyncio.to_thread(lambda: self._trees.patch(self._trees.snapshot()))

    async def _step(
        self, key: str, name: str, work: Callable[[], Awaitable[Any]], *, writes: bool = False
    ) -> Any:
        frame = self._frame
        step = frame.step(key)

        async def admitted() -> StepStarted:
            leaves = sorted(frame.labels) if writes else None
            return StepStarted(step=step, task=frame.task, kind="value", name=name, leaves=leaves)

        if not (outcome := steps.recorded(frame, step, "value", name)):
            async with steps.OpenStep(frame, step, admitted):
                value = storable(await work())
                if writes:
                    await frame.run.workspace_changed()
                outcome = steps.finish(frame, step, value, labels=frame.workspace_labels)
        frame.labels = frame.labels.union(outcome.labels)
        return frame.journal.load(outcome.value)


class FinalPatch(Extension):
    """However a run stops, its result has what the workspace holds, unless the flow kept one."""

    def __init__(self, suite: Suite) -> None:
        self._trees = suite.trees

    def before_stop(self, journal: Journal) -> None:
        if journal.state.patch and journal.state.patch.is_kept:
            return
        try:
            now = self._trees.patch(self._trees.snapshot())
        except UsageError as error:
            log.warning("The result lacks the latest changes. %s", error)
            raise Suspended("error", f"{error} Then resume.") from None
        if not (known := patch_of(journal.state, journal)) or known.sha256 != now.sha256:
            record_patch(journal, now)


def record_patch(journal: Journal, patch: Patch, *, is_kept: bool = False) -> None:
    stored = journal.put(storable(patch))
    journal.record(PatchTaken(patch=stored, files=len(patch.files), is_kept=is_kept))
