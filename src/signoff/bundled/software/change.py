"""A change to a project: one engineer, then proof by its tests and a review, for a few rounds."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel

from signoff import Context, Outcome, Patch, TestRun

from . import flags
from .verifier import RUN_TESTS, Verifier, describe, named

MOST_FILES_LISTED = 120
MOST_GUIDE = 12_000
MOST_DIFF = 80_000
MOST_DIFF_IN_ANSWER = 8_000

ENGINEER = """\
Change the project's files, in the current folder, so that the goal is met.
- For a fix or a feature, add a test that fails without your change.
- Code then runs all the tests, before and after. So run only those near your change.
- Leave existing tests and the test configuration alone, unless the goal changes what they check. \
A new test's fixtures go in its own file.
- Leave no scratch files, and do not commit. A new file that git ignores is no part of your change.
End with two or three sentences on what you changed, and on anything that you could not do."""

REVIEW = """\
Review this diff against the goal. The files that you can open have it applied. Open one only if \
the diff leaves you in doubt.
- Does it do all that the goal asks, with no bug, and nothing else?
- Would its tests catch a wrong change, and does the code work for more than their inputs?
- Does the goal account for each point that code has flagged?
"verdict" is "approve" or "change". To approve, let "summary" tell the user in a few sentences \
what the change does, and anything that they should know. Otherwise it says what must change. No \
evidence is needed."""

TRIAGE = """\
You sort a request to change a software project. Reply in JSON. "changes_behaviour": true if it \
asks for a fix, a feature, or any other change that a test could show; false if it asks only for \
documentation, tests, tooling, speed or a refactoring."""

REMOVALS = """\
A change to a software project removes what is listed. Reply in JSON. "asked_for": true only if \
the request asks to delete, rename, merge or rewrite existing code or text, and that accounts for \
every point in the list."""

NO_TEST_SHOWS_IT = "No test fails without the change and passes with it. Add a new one."

_TEST_FILE = re.compile(r"(\btest_\w+|_test|\.test|\.spec)\.(py|[cm]?[jt]sx?|go|rs)$")
_NPM_SCRIPT = re.compile(r'"test"\s*:\s*"(?:[^"\\]|\\.){1,500}"')
_BINARY = re.compile(r"^GIT binary patch\n.*?(?=^diff --git |\Z)", re.MULTILINE | re.DOTALL)


class Review(BaseModel, extra="forbid"):
    verdict: Literal["approve", "change"]
    summary: str


class Triage(BaseModel, extra="forbid"):
    """Decided from the request alone, so that nothing the engineer writes can excuse its work."""

    changes_behaviour: bool


class Removals(BaseModel, extra="forbid"):
    """Decided from the request and what code found, again without the engineer's words."""

    asked_for: bool


async def change(ctx: Context) -> str:
    await (change := Change(ctx)).make()
    return change.answer


class Change:
    def __init__(self, ctx: Context) -> None:
        self.ctx, self.project, self.verifier = ctx, ctx.project, Verifier(ctx)
        self.answer = ""
        self._part = [f"Only this part of the goal is asked for here: {ctx.task}"] * bool(ctx.task)
        self._request = "\n".join([f"Request: {ctx.goal}", *self._part])
        self._triage: Triage | None = None

    async def make(self) -> None:
        ctx, rounds = self.ctx, self.ctx.team.rounds or 1
        before = await self._tests_at_the_start()
        about = [ENGINEER, *self._part, *self._about_the_project()]
        about.append(f"The tests run with `{before.command}`. Now: {before.counts}.")
        if failing := sorted(before.having("failed").union(before.unloaded)):
            about[-1] += f" These already fail: {named(failing)}."
        so_far, fault = "", ""
        for number in range(1, rounds + 1):
            work = await self._engineer(number, "\n\n".join([*about, so_far]), fault)
            patch = await self.project.patch(f"patch {number}")
            if not patch.files:
                why = f"The engineer changed nothing. {work.result or work.reason}"
                ctx.stop(work.stop_reason or "stalled", why, code="work_failed")
            patch = await self.project.prove(f"proof {number}", patch, before)
            if not (fault := await self._fault(number, patch, work)):
                return
            so_far = f"Earlier work is already in the files. Go on from it:\n{_diff(patch)}"
        why = f"After {rounds} rounds, this is open: {fault}"
        ctx.stop("attempts_exhausted", why, code="not_proven")

    async def _tests_at_the_start(self) -> TestRun:
        project, is_given = self.project, self.ctx.team.settings["test"].value
        if (before := await project.test("before")) is None:
            self.ctx.stop("error", "Say how to run this project's tests: --set test=COMMAND")
        is_python = any(name.endswith(".py") for name in project.files())
        if self._is_broken(before) and is_python and not (project.is_folder or is_given):
            # Named files get signoff's own Python, which may have no pytest.
            before = await project.test("before, with our runner", RUN_TESTS) or before
        if self._is_broken(before):
            await self._ask_about_broken_tests(before.command, before.output)
        return before

    def _is_broken(self, tests: TestRun) -> bool:
        """A command that finds none of the project's tests would let any change pass."""
        files = self.project.files()
        finds_none = not (tests.unloaded or any(count for _, count in tests.counts))
        misses_them = finds_none and any(map(_TEST_FILE.search, files))
        return misses_them or (tests.cannot_run and bool(files))

    async def _ask_about_broken_tests(self, command: str, output: str) -> None:
        """Tests of a module that is yet to be written fail like those that lack a dependency."""
        problem = f"The tests cannot run. In the sandbox, `{command}` printed:\n{output[-1500:]}\n"
        fix = "Install what they need, or give --set test=COMMAND, and start a new run."
        question = f"{problem}{fix} If the change itself is to fix this, approve."
        if await self.ctx.ask("broken tests", question, "approval") != "approve":
            self.ctx.stop("error", problem + fix)

    def _about_the_project(self) -> Iterator[str]:
        files = self.project.files()
        if len(files) > MOST_FILES_LISTED:
            counts = Counter(re.sub("/.*", "/", name) for name in files)
            tops = [f"{name} ({n:,})" if name[-1] == "/" else name for name, n in counts.items()]
            files = [*tops[:MOST_FILES_LISTED], *["…"] * (len(tops) > MOST_FILES_LISTED)]
        yield f"Its files: {' '.join(files)}"
        if script := _NPM_SCRIPT.search(self.project.read("package.json")):
            yield f"Its package.json has {script[0]}"
        if guide := self.project.read("AGENTS.md"):
            rest = "\n[Open the file for the rest.]" * (len(guide) > MOST_GUIDE)
            yield f"Its AGENTS.md says:\n{guide[:MOST_GUIDE]}{rest}"

    async def _engineer(self, number: int, task: str, fault: str) -> Outcome:
        """Its report is only advice. The work is what it leaves in the workspace."""
        files = set(self.project.files())
        return await self.ctx.delegate(
            f"engineer {number}",
            "engineer",
            task=task.strip(),
            items=[
                item for item in self.ctx.items if item not in files or self.ctx.read(item).places
            ],
            purpose="advice",
            feedback=fault,
            reason="A fault was found." if fault else "The project is to be changed.",
        )

    async def _fault(self, number: int, patch: Patch, work: Outcome) -> str:
        """Why the tests, the reviewer, a person or the client reject the patch, or ""."""
        ctx, proof = self.ctx, patch.proof
        assert proof
        faults = proof.faults
        if not (faults or proof.shown_by) and (await self._triaged()).changes_behaviour:
            faults = [NO_TEST_SHOWS_IT]
        if fault := await self.verifier.check(f"verify {number}", patch, faults):
            return f"{fault}\nThe tests printed:\n{proof.output}" if proof.faults else fault
        removals = [*flags.removals(ctx, patch)]
        review = await self._review(number, patch, [*proof.needs_approval, *removals], work)
        if review.verdict == "change":
            return f"The reviewer asks for a change: {review.summary}"
        if removals and await self._asks_for(number, removals):
            removals = []
        doubts = [*proof.needs_approval, *removals]
        if doubts and (denial := await approval(ctx, number, patch, doubts, review.summary)):
            return denial
        self.answer = "\n\n".join(_answer(patch, review, doubts))
        await self.project.keep(f"keep {number}", patch)
        return await ctx.propose(f"deliver {number}", self.answer, trial=True)

    async def _review(self, number: int, patch: Patch, doubts: list[str], work: Outcome) -> Review:
        flagged = [*doubts, *flags.surprises(self.ctx, patch)]
        parts = [REVIEW, *self._part, f"Code ran the tests:\n{describe(patch)}"]
        parts += ["\n- ".join(["Code has flagged:", *flagged])] if flagged else []
        note = str(work.result or f"It did not finish. {work.reason}")[-1500:]
        parts += [f"The engineer's note, which nothing has checked:\n{note}", _diff(patch)]
        review = await self.ctx.delegate(
            f"review {number}",
            "reviewer",
            task="\n\n".join(parts),
            purpose="advice",
            result=Review,
            reason="The tests hold.",
        )
        if not review.result:
            why = f"The reviewer gave no review: {review.reason}"
            self.ctx.stop(review.stop_reason or "error", why, code="work_failed")
        return Review(**review.result)

    async def _triaged(self) -> Triage:
        if self._triage is None:
            self._triage = await self.ctx.think(
                "triage", self._request, Triage, instructions=TRIAGE
            )
        return self._triage

    async def _asks_for(self, number: int, removals: list[str]) -> bool:
        prompt = "\n- ".join([f"{self._request}\n\nThe change:", *removals])
        said = await self.ctx.think(f"removals-{number}", prompt, Removals, instructions=REMOVALS)
        return said.asked_for


async def approval(ctx: Context, number: int, patch: Patch, doubts: list[str], summary: str) -> str:
    """Why a person denied the patch, or "" if they approved it."""
    lines = [f"This patch ({patch.size}) needs your approval.", *doubts, summary]
    answer = await ctx.ask(f"approve {number}", "\n".join(lines).strip(), "approval")
    why = getattr(answer, "reason", "")
    return "" if answer == "approve" else f"A person denied this: {' '.join(doubts)} {why}".strip()


def _answer(patch: Patch, review: Review, approved: list[str]) -> Iterator[str]:
    assert patch.proof
    yield review.summary
    yield describe(patch)
    if not patch.proof.shown_by:
        yield (
            "No test shows this change, and the request asks for none in behaviour. It rests on a "
            "review of the diff, and on the tests that still pass."
        )
    if approved:
        yield f"A person approved this: {' '.join(approved)}"
    if len(patch.text) <= MOST_DIFF_IN_ANSWER:
        yield _diff(patch)
    else:
        yield f"The patch changes {named([one.path for one in patch.files])}."


def _diff(patch: Patch) -> str:
    text = _BINARY.sub("[Binary.]\n", patch.text.partition("\n\n")[2])
    text = re.sub(r"(?m)^index \w+\.\.\w+.*\n", "", text)
    rest = ""
    if len(text) > MOST_DIFF:
        hidden = patch.files[text.count("\ndiff --git ", 0, MOST_DIFF) :]
        rest = f"\nIt is cut here. Open these for the rest: {', '.join(f.path for f in hidden)}"
    fence = "`" + max(["``", *re.findall("``+", text)])
    return f"{fence}diff\n{text[:MOST_DIFF].rstrip()}\n{fence}{rest}"
