"""Scores a run's result. A task's score is the lowest over all of its expectations.

For a coding task, this finds the code that the run wrote and runs hidden tests on it in the
sandbox.
"""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Callable
from functools import partial
from inspect import isawaitable
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from markdown_it import MarkdownIt

from signoff.checks import return_values
from signoff.config.command import Command
from signoff.config.references import name_of
from signoff.core.contract import as_text
from signoff.core.errors import UsageError, clip, describe, listed
from signoff.core.result import Result
from signoff.core.rows import ItemResult
from signoff.evals import cells
from signoff.evals.matching import RULES
from signoff.evals.report import FULL_MARKS, CellMark, Mark
from signoff.evals.state import differences, environment
from signoff.evals.tasks import LoadedTask, Program, Task
from signoff.outputs.summary import own_answer
from signoff.programs.process import Limits

NOTHING_FOUND = "Nothing found."

TEST_SECONDS = 30
MOST_BYTES = 2**20
"""Of one file in a workspace."""


class Score(NamedTuple):
    value: float
    reason: str | None


async def score(
    loaded: LoadedTask, result: Result
) -> tuple[Score, dict[str, Mark], list[CellMark]]:
    rows = {item.id: item for item in result.items}
    marks, cell_marks = {}, []
    for name, expected in loaded.expected_items.items():
        marks[name], its_cells = await _mark(loaded.task, rows[name], expected)
        cell_marks += its_cells
    scores = [one async for one in _scores(loaded.task, result, marks)]
    worst = min(scores, key=lambda one: one.value)
    return Score(worst.value, None) if worst.value >= FULL_MARKS else worst, marks, cell_marks


async def _scores(task: Task, result: Result, marks: dict[str, Mark]) -> AsyncIterator[Score]:
    if task.expects_an_answer:
        yield await _of_answer(task, _answer(result))
    if marks:
        wrong = [name for name, mark in marks.items() if not mark.right]
        said = f"{len(wrong)} of {len(marks)} items are wrong or missing: {listed(wrong)}"
        yield Score(1 - len(wrong) / len(marks), said)
    if task.program:
        fault = await _test_program(task.program, result)
        yield Score(float(fault is None), fault)
    if task.goal_state is not None:
        yield _of_state(task, result)
    if task.scorer:
        yield await _judged(task, task.scorer, result, task)


def _answer(result: Result) -> Any:
    """The run's answer or, if it only has results for items, what it found in them."""
    if (answer := own_answer(result)) is not None:
        return answer
    accepted = [item for item in result.items if item.status == "accepted"]
    found = {item.text: item.result for item in accepted if not item.nothing_found}
    if len(found) > 1:
        return list(found.values())
    all_read = accepted and not result.coverage.missing
    return next(iter(found.values()), NOTHING_FOUND if all_read else None)


async def _of_answer(task: Task, answer: Any) -> Score:
    if answer is None:
        return Score(0, "It gave no answer.")
    is_absent = {*filter(None, as_text(answer).split("\n"))} == {NOTHING_FOUND}
    if is_absent or task.expected is None:
        value, why = float(is_absent and task.expected is None), None
    else:
        value, why = await _judged(task, task.match, answer, task.expected)
    wanted = "nothing to be found" if task.expected is None else _quoted(task.expected)
    said = f"It answered {_quoted(answer)}, and the task expects {wanted}."
    return Score(value, f"{said} {why}" if why and task.match not in RULES.values() else said)


def _quoted(value: Any) -> str:
    return f"“{clip(as_text(value), 120)}”"


async def _mark(task: Task, item: ItemResult, expected: Any) -> tuple[Mark, list[CellMark]]:
    """A benchmark's rule, or a user's, judges a result whole."""
    marks = cells.marks(item, expected, task.match)
    answerable = any(one.labelled for one in marks)
    if item.status != "accepted":
        return Mark(answerable=answerable, accepted=None, right=False), marks
    is_by_cell = task.match in cells.RULES and cells.has_columns(item, expected)
    if item.nothing_found or (is_by_cell and not any(one.given for one in marks)):
        return Mark(answerable=answerable, accepted="absence", right=not answerable), marks
    if is_by_cell:
        right = all(one.is_right for one in marks)
    else:
        wanted = cells.whole(item, expected)
        right = wanted is not None and await _is_right(task, item.result, wanted)
        if len(marks) == 1 and marks[0].given == marks[0].labelled == 1:
            marks = [marks[0].model_copy(update={"right": int(right)})]
    return Mark(answerable=answerable or right, accepted="answer", right=right), marks


async def _is_right(task: Task, answer: Any, expected: Any) -> bool:
    return (await _judged(task, task.match, answer, expected)).value >= FULL_MARKS


def _of_state(task: Task, result: Result) -> Score:
    with environment() as state:
        if wrong := list(differences(state, task.goal_state)):
            return Score(0, f"{clip(listed(wrong, 3), 400)}.")
    if task.goal_state == task.state and result.status != "complete":
        return Score(0, "It rightly changed nothing, but so does any run that breaks down.")
    return Score(1, None)


async def _judged(task: Task, function: Callable[..., Any], *arguments: Any) -> Score:
    try:
        value = await _guarded(task, function, return_values.bind(function, *arguments))
    except AssertionError as error:
        return Score(0, clip(str(error), 400) or f"{name_of(function)} failed an assert.")
    if isinstance(value, int | float) and 0 <= value <= 1:
        return Score(float(value), f"{name_of(function)} gave {value}.")
    if (passed := return_values.passes(value)) is None:
        raise UsageError(
            f"For task {task.id}, {name_of(function)} gave {clip(repr(value), 60)}. "
            "It must return True, False, a number from 0 to 1, or a message that rejects."
        )
    fault = return_values.fault(name_of(function), value)
    return Score(float(passed), fault and clip(fault, 400))


async def call(task: Task, function: Callable[..., Any], *arguments: Any) -> Any:
    return await _guarded(task, function, partial(function, *arguments))


async def _guarded(task: Task, function: Callable[..., Any], bound: Callable[[], Any]) -> Any:
    """Call a user's function. A crash is not the team's fault, so it stops the eval."""
    try:
        value = await asyncio.to_thread(bound)
        return await value if isawaitable(value) else value
    except AssertionError:
        if function is not task.user:
            raise
        raise UsageError(f"For task {task.id}, {name_of(function)} failed an assert.") from None
    except (Exception, SystemExit) as error:
        raise UsageError(
            f"For task {task.id}, {name_of(function)} crashed: {describe(error)}."
        ) from error


async def _test_program(program: Program, result: Result) -> str | None:
    """Return why the code fails, or None. Tests run on a copy, so no run can read them."""
    modules = _modules(result.workspace)
    if not (parts := _solution(program, result, modules)):
        return f"Neither its answer nor its workspace defines {program.function}."
    harness = Path(__file__).with_name("harness.py").read_text("utf-8")
    command = Command(
        command=["python", "-c", harness], workspace=True, sandbox=Limits(seconds=TEST_SECONDS)
    )
    token = token_hex(16)
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for name, code in modules.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(code, "utf-8")
        ran = await command.run(folder, json.dumps([token, *parts, program.tests]))
    if token in ran.stdout:
        return None
    said = ran.stopped or ran.stderr.strip().rpartition("\n")[2].rstrip(":") or "it ended early"
    return f"It failed the hidden tests: {clip(said)}"


def _modules(workspace: str | None) -> dict[Path, str]:
    """Code that ran there may have left links, which are not followed."""
    if workspace is None:
        return {}
    root = Path(workspace).resolve()
    return {
        file.relative_to(root): file.read_text("utf-8", errors="replace")
        for file in sorted(root.rglob("*.py"))
        if file.is_file() and file.resolve() == file and file.stat().st_size <= MOST_BYTES
    }


def _solution(program: Program, result: Result, modules: dict[Path, str]) -> list[str]:
    """Pick one candidate to test. Taking the best of several would inflate the score."""
    answer = as_text(result.answer or "")
    fences = [token.content for token in MarkdownIt().parse(answer) if token.type == "fence"]
    said = fences[::-1] or [answer]
    saved = [code for name, code in modules.items() if not name.name.startswith("test")]
    # Without sign-off the answer is only a list of drafts, so prefer saved files.
    candidates = said + saved if result.status == "complete" else saved + said
    defines = re.compile(rf"^(def {(name := re.escape(program.function))}\b|{name} *=)", re.M)
    if whole := [code for code in candidates if defines.search(code)]:
        return [program.given, min(whole, key=lambda code: "\ndef test" in code)]
    is_a_body = program.given and said[0].lstrip("\n").startswith((" ", "\t"))
    return [program.given + said[0]] if is_a_body else []
