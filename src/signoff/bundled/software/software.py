"""Documents, code and tests, then rounds of testing and review until the client accepts it."""

import json
from itertools import count
from pathlib import Path
from typing import Any

from signoff import Brief, Context, Outcome

from . import examples
from .documents import Size, Task, Tasks, check_name
from .sources import as_tests_of, code_in, outline, tests_in

RUNNER = "run_tests.py"

SIZE = """\
You size a request for Python code. Reply in JSON. "size": "function" if it asks for one function \
or a short script, and "program" only if it needs several modules. "file": the main file's name."""

REVIEW = """\
Your result is "approve" if this code does what the goal asks, or else "change". In "reason", say \
what must change.
{code}"""


async def build(ctx: Context) -> str:
    for item in ctx.items:
        if item.endswith(".py") and item.startswith(("/", "../")):
            ctx.stop("error", f"Start the run in a folder above {item}, and give a relative path.")
    project = Project(ctx)
    await project.plan()
    for task in project.tasks:
        await project.write(task)
    if not project.tests:
        await project.write_tests()
    rounds = ctx.team.rounds or 1
    for number in count(1):
        if not (fault := await project.fault(number)):
            break
        if number == rounds:
            await project.hand_over()
            ctx.stop("attempts_exhausted", f"After {rounds} rounds, this is open: {fault}")
        await project.fix(fault)
    return project.listing()


class Project:
    def __init__(self, ctx: Context) -> None:
        self.ctx = ctx
        self.documents: list[Outcome] = []
        self.tasks: list[Task] = []
        self.code: dict[str, str] = {}
        self.examples = examples.as_tests(ctx.goal)
        self.tests = ""
        names = (f"test_program{n if n > 1 else ''}.py" for n in count(1))
        self.test_file = next(name for name in names if name not in ctx.items)
        self.faults: list[str] = []
        self._latest: dict[str, Outcome] = {}
        self._keys = count(1)

    async def plan(self) -> None:
        ctx = self.ctx
        prompt = "\n".join([f"Request: {ctx.goal}", *(f"Given: {item}" for item in ctx.items[:50])])
        size = await ctx.think(
            "size", prompt, Size, instructions=SIZE, check=lambda size: check_name(size.file)
        )
        if size.size == "function":
            self.tasks = [Task(file=size.file, task="")]
            self.tests = self.examples
            return
        for role, items in (("analyst", ctx.items), ("architect", ctx.items), ("planner", [])):
            self.documents.append(await self._need(role, role, items=items, inputs=self.documents))
        self.tasks = Tasks(**self.documents.pop().result).tasks

    async def write(self, task: Task, fault: str = "", *, afresh: bool = False) -> None:
        others = {file: outline(code) for file, code in self.code.items() if file != task.file}
        said = [f"Write {task.file}. {task.task}".strip()]
        said += ["It may import these:", _fenced(others)] if others else []
        if fault and not afresh:
            said += ["It now reads:", _fenced({task.file: self.code[task.file]})]
        # Where there are documents, they stand for the files that the engineer is not rewriting.
        items = [item for item in self.ctx.items if item == task.file or not self.documents]
        written = await self._need(
            task.file,
            "engineer",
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
        files = self.code | {self.test_file: as_tests_of(self.code, self.tests)}
        task = f"Build {', '.join(files)}.\n{json.dumps(files)}"
        built = await self._delegate("build", "builder", task=task, items=ctx.items)
        if not built.accepted:
            return built.reason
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
        return await ctx.propose(f"deliver {number}", self.listing())

    async def fix(self, fault: str) -> None:
        """Send a failure to the engineer. If it recurs, ask the tester: the test may be wrong."""
        if self.tests == self.examples and not self._latest["build"].accepted:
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
        if not self._latest["build"].accepted:
            await self.ctx.propose("hand over", _fenced(self.code))

    def listing(self) -> str:
        return f"{_fenced(self.code)}\nThe tests pass. Run them with: python {RUNNER}"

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
    """The task ends with the files. Code that ran here may have left links, which stay unused."""
    assert brief.workspace
    files = json.loads(brief.task.rpartition("\n")[2])
    files[RUNNER] = Path(__file__).with_name(RUNNER).read_text("utf-8")
    for name, code in files.items():
        path = Path(brief.workspace, name)
        if not path.resolve().is_relative_to(Path(brief.workspace).resolve()):
            return {"status": "failed", "reason": f"{name} leads out of the workspace."}
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.write_text(code, "utf-8")
    return {"result": f"Built {', '.join(files)}."}


def _fenced(files: dict[str, str]) -> str:
    return "\n".join(f"{name}:\n```python\n{code.strip()}\n```" for name, code in files.items())
