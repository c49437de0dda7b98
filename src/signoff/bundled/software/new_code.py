"""New Python code: documents, code and tests, then rounds of proof and review."""

import json
import re
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any

from signoff import Brief, Context, Outcome, Patch, TestRun

from . import examples, flags
from .change import approval
from .documents import Task, Tasks
from .sources import as_tests_of, code_in, outline, tests_in
from .verifier import RUN_TESTS, RUNNER, Verifier

REVIEW = """\
Your result is "approve" if this code does what the goal asks, or else "change". In "reason", say \
what must change.
{code}"""


async def write_new_code(ctx: Context, only_file: str | None) -> str:
    """`only_file` is the file for one function. Without it, the request is for a program."""
    program = Program(ctx)
    await program.plan(only_file)
    await ctx.gather([program.write(task) for task in program.tasks])
    if not program.tests:
        await program.write_tests()
    rounds = ctx.team.rounds or 1
    for number in count(1):
        if not (fault := await program.fault(number)):
            break
        if number == rounds:
            await program.hand_over()
            why = f"After {rounds} rounds, this is open: {fault}"
            ctx.stop("attempts_exhausted", why, code="not_proven")
        await program.fix(fault)
    return program.listing()


class Program:
    def __init__(self, ctx: Context) -> None:
        self.ctx = ctx
        self.documents: list[Outcome] = []
        self.tasks: list[Task] = []
        self.code: dict[str, str] = {}
        self.examples = examples.as_tests(ctx.goal)
        self.tests = ""
        names = (f"test_program{n if n > 1 else ''}.py" for n in count(1))
        self.test_file = next(name for name in names if name not in ctx.project.files())
        self.faults: list[str] = []
        self._latest: dict[str, Outcome] = {}
        self._keys = count(1)
        self._verifier = Verifier(ctx)
        self._passes = False
        self._before: TestRun | None = None

    async def plan(self, only_file: str | None) -> None:
        ctx = self.ctx
        if only_file:
            self.tasks = [Task(file=only_file, task="")]
            self.tests = self.examples
            return
        for role, items in (("analyst", ctx.items), ("architect", ctx.items), ("planner", [])):
            task = (
                "\n\n".join([ctx.team.workers[role].job, *self._texts()])
                if role == "analyst"
                else ""
            )
            terms = {"task": task, "items": items, "inputs": self.documents}
            self.documents.append(await self._need(role, role, **terms))
        self.tasks = Tasks(**self.documents.pop().result).tasks

    def _texts(self) -> Iterator[str]:
        """A folder's files are not items, so the analyst is shown those that may say what to do."""
        project = self.ctx.project
        for name in project.files() if project.is_folder else ():
            if name.endswith((".md", ".rst", ".txt")) and not name.upper().startswith("LICEN"):
                yield f"{name}:\n{project.read(name)}"

    async def write(self, task: Task, fault: str = "", *, afresh: bool = False) -> None:
        others = {file: outline(code) for file, code in self.code.items() if file != task.file}
        said = [f"Write {task.file}. {task.task}".strip()]
        said += ["It may import these:", _fenced(others)] if others else []
        if fault and not afresh:
            said += ["It now reads:", _fenced({task.file: self.code[task.file]})]
        # Where there are documents, they stand for the files that the coder is not rewriting.
        items = [item for item in self.ctx.items if item == task.file or not self.documents]
        written = await self._need(
            task.file,
            "coder",
            task="\n".join(said),
            items=items,
            inputs=self.documents,
            feedback=fault,
        )
        self.code[task.file] = code_in(written.result)

    async def write_tests(self, fault: str = "") -> None:
        said = [
            f"Write {self.test_file}.",
            "It tests these:",
            _fenced({f: outline(c) for f, c in self.code.items()}),
        ]
        said += ["Your tests now read:", _fenced({self.test_file: self.tests})] if fault else []
        written = await self._need(
            self.test_file,
            "tester",
            task="\n".join(said),
            items=[] if self.documents else self.ctx.items,
            inputs=self.documents[:1],
            feedback=fault and f"Mend any test that does not follow from the goal. {fault}",
        )
        self.tests = tests_in(written.result) + self.examples

    async def fault(self, number: int) -> str:
        """Why the tests, the reviewer or the client reject the program, or ""."""
        ctx = self.ctx
        patch = await self._built_and_proven(number)
        proof = patch.proof
        assert proof
        faults = proof.faults
        if not faults and (proof.still_failing or not proof.shown_by):
            faults = [
                f"These tests must pass: {', '.join(proof.still_failing or [self.test_file])}"
            ]
        fault = await self._verifier.check(f"verify {number}", patch, faults)
        self._passes = not fault
        if fault:  # with no time in it, so that a failure that recurs reads the same
            return re.sub(r" in [\d.]+s.*", "", f"{fault}\n{proof.output}")
        review = await ctx.delegate(
            f"review {number}",
            "reviewer",
            task=REVIEW.format(code=_fenced(self.code)),
            purpose="advice",
            result={"type": "string", "enum": ["approve", "change"]},
            reason="The tests pass.",
        )
        # The reviewer only advises. The client decides, and always gets to see the last round.
        if review.result == "change" and number < (ctx.team.rounds or 1):
            return f"The reviewer asks for a change: {review.report.reason}"
        doubts = [*proof.needs_approval, *flags.removals(ctx, patch)]
        if doubts and (denial := await approval(ctx, number, patch, doubts, "")):
            return denial
        return await ctx.propose(f"deliver {number}", self.listing())

    async def _built_and_proven(self, number: int) -> Patch:
        """The workspace gets our runner too, but the patch does not."""
        project, tests = self.ctx.project, as_tests_of(self.code, self.tests)
        runner = {} if RUNNER.name in project.files() else {RUNNER.name: None}
        self._before = self._before or await project.test("before", RUN_TESTS)
        assert self._before
        await self._write_out(f"build {number}", self.code | {self.test_file: tests} | runner)
        patch = await project.patch(f"patch {number}")
        patch = await project.prove(f"proof {number}", patch, self._before)
        await project.keep(f"keep {number}", patch)
        if runner:
            await self._write_out(f"runner {number}", {RUNNER.name: RUNNER.read_text("utf-8")})
        return patch

    async def _write_out(self, key: str, files: Mapping[str, str | None]) -> None:
        task = f"Write {', '.join(name for name in files if files[name])}.\n{json.dumps(files)}"
        built = await self.ctx.delegate(key, "builder", task=task, purpose="advice")
        if not built.accepted:
            self.ctx.stop("error", f"builder fell short: {built.reason}", code="work_failed")

    async def fix(self, fault: str) -> None:
        """Send a failure to the coder. If it recurs, ask the tester: the test may be wrong."""
        if self.tests == self.examples and not self._passes:
            afresh = self.ctx.model.profile.rewrites_from_scratch
            await self.write(self.tasks[0], fault, afresh=afresh)
            return
        again = self.faults[-1:] == [fault] and self.test_file in fault
        self.faults.append("" if again else fault)
        if again:
            await self.write_tests(fault)
            return
        named = [
            task for task in self.tasks if Path(task.file).name in fault.replace(self.test_file, "")
        ]
        for task in named or self.tasks:
            await self.write(task, fault)

    async def hand_over(self) -> None:
        """Code whose tests fail is still the answer, though it cannot be signed off."""
        if not self._passes:
            await self.ctx.propose("hand over", _fenced(self.code))

    def listing(self) -> str:
        return f"{_fenced(self.code)}\nThe tests pass. Run them with: python {RUNNER.name}"

    async def _need(self, part: str, worker: str, **terms: Any) -> Outcome:
        outcome = await self._delegate(part, worker, **terms)
        if not outcome.accepted:
            why = f"{worker} fell short: {outcome.reason}"
            self.ctx.stop(outcome.stop_reason or "error", why, code="work_failed")
        return outcome

    async def _delegate(self, part: str, worker: str, **terms: Any) -> Outcome:
        """Each version of a part takes the place of the one before."""
        earlier = [self._latest[part]] if part in self._latest else []
        reason = "A fault was found." if earlier else "It is the next step."
        key = f"{next(self._keys)} {part}"
        self._latest[part] = await self.ctx.delegate(
            key, worker, replaces=earlier, reason=reason, **terms
        )
        return self._latest[part]


def write_out(brief: Brief) -> dict[str, Any]:
    """The task ends with the files. One with no text is deleted."""
    assert brief.workspace
    files = json.loads(brief.task.rpartition("\n")[2])
    for name, code in files.items():
        path = Path(brief.workspace, name)
        if not path.resolve().is_relative_to(Path(brief.workspace).resolve()):
            return {"status": "failed", "reason": f"{name} leads out of the workspace."}
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        if code is not None:
            path.write_text(code, "utf-8")
    return {"result": f"Built {', '.join(files)}."}


def _fenced(files: dict[str, str]) -> str:
    return "\n".join(f"{name}:\n```python\n{code.strip()}\n```" for name, code in files.items())
