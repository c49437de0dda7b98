"""A change to a project: one engineer, then proof by its tests and a review, for a few rounds."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel

from signoff import Context, Outcome, Patch

from . import flags
from .verifier import Verifier, describe, named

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
- Leave no scratch files, and do not commit.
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
documentation, tests, tooling, speed or a refactoring. "removes_code": true only if it asks to \
delete, rename, merge or rewrite existing code or text."""

NO_TEST_SHOWS_IT = "No test fails without the change and passes with it. Add a new one."

_BINARY = re.compile(r"^GIT binary patch\n.*?(?=^diff --git |\Z)", re.MULTILINE | re.DOTALL)


class Review(BaseModel, extra="forbid"):
    verdict: Literal["approve", "change"]
    summary: str


class Triage(BaseModel, extra="forbid"):
    """Decided from the request alone, so that nothing the engineer writes can excuse its work."""

    changes_behaviour: bool
    removes_code: bool


async def change(ctx: Context) -> str:
    await (change := Change(ctx)).make()
    return change.answer


class Change:
    def __init__(self, ctx: Context) -> None:
        self.ctx, self.project, self.verifier = ctx, ctx.project, Verifier(ctx)
        self.answer = ""
        self._part = [f"Only this part of the goal is asked for here: {ctx.task}"] * bool(ctx.task)
        self._triage: Triage | None = None

    async def make(self) -> None:
        ctx, rounds = self.ctx, self.ctx.team.rounds or 1
        if (before := await self.project.test("before")) is None:
            ctx.stop("error", "Say how to run this project's tests: --set test=COMMAND")
        is_broken = not before.counts.passed and (before.unloaded or not before.is_whole)
        if is_broken and self.project.files():
            await self._ask_about_broken_tests(before.command, before.output)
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
        ctx.stop("attempts_exhausted", f"After {rounds} rounds, this is open: {fault}")

    async def _ask_about_broken_tests(self, command: str, output: str) -> None:
        """Tests that were written first fail in the same way as those that lack a dependency."""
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
        if removals and (await self._triaged()).removes_code:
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
            request = "\n".join([f"Request: {self.ctx.goal}", *self._part])
            self._triage = await self.ctx.think("triage", request, Triage, instructions=TRIAGE)
        return self._triage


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
        yield f"A reviewer read the diff of {named([one.path for one in patch.files])}."


def _diff(patch: Patch) -> str:
    text = _BINARY.sub("[Binary, or not UTF-8.]\n", patch.text.partition("\n\n")[2])
    text = re.sub(r"(?m)^index \w+\.\.\w+.*\n", "", text)
    rest = ""
    if len(text) > MOST_DIFF:
        hidden = patch.files[text.count("\ndiff --git ", 0, MOST_DIFF) :]
        rest = f"\nIt is cut here. Open these for the rest: {', '.join(f.path for f in hidden)}"
    return f"```diff\n{text[:MOST_DIFF].rstrip()}\n```{rest}"
