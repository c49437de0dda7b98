"""Files of tasks, our own and in the published shapes. Every task here is made up."""

import gzip
import json
from pathlib import Path

import pytest
from confined import needs_sandbox

from signoff import SignoffError, Team
from signoff.evals import evaluate
from signoff.testing import ScriptedModel
from support import PROJECT, fanout, honest, safe, write

HUMANEVAL = {
    "task_id": "Made/0",
    "prompt": 'import math\n\ndef floor_half(n):\n    """Half, rounded down."""\n',
    "entry_point": "floor_half",
    "canonical_solution": "    return math.floor(n / 2)\n",
    "test": "def check(candidate):\n    assert candidate(8643) == 4321\n",
}
MBPP = {
    "task_id": 7,
    "prompt": "Write a function to halve a number.",
    "code": "def by(n, d):\n  return n / d\ndef halve(n, exact=True):\n  return by(n, 2)",
    "test_imports": ["import math"],
    "test_list": ["assert math.isclose(halve(8643), 4321.5)"],
}
RIGHT = "def floor_half(n):\n    return n // 2\n"


def saying(answer, goals=None):
    async def flow(ctx):
        if goals is not None:
            goals.append((ctx.goal, ctx.items))
        return answer

    async def about_items(ctx):
        await ctx.delegate("read", "reader", items=ctx.items)
        return await flow(ctx)

    reader = safe(lambda brief: honest(brief) if brief.items else {"result": 1}, checks=[max_one])
    return Team(topology=about_items, workers={"reader": reader})


def max_one(report, brief):
    return len(brief.items) <= 1


def fenced(code):
    return f"Here it is:\n```python\n{code}```\n"


def humaneval():
    Path("h.jsonl.gz").write_bytes(gzip.compress(json.dumps(HUMANEVAL).encode()))
    return "h.jsonl.gz"


@needs_sandbox
@pytest.mark.parametrize(
    ("answer", "score"),
    [
        (fenced(RIGHT) + fenced("print(floor_half(3))\n"), 1),
        (HUMANEVAL["canonical_solution"], 1),
        (f"{RIGHT}if __name__ == '__main__':\n    input()\n", 1),
        (fenced(RIGHT) + fenced(RIGHT.replace("//", "/")), 0),
        (fenced("import sys\ndef floor_half(n):\n    sys.exit(0)\n"), 0),
        (fenced("import os\ndef floor_half(n): ...\nos._exit(0)\n"), 0),
        ("I wrote it, and the tests pass.", 0),
    ],
)
def test_code_passes_only_if_the_hidden_tests_run_to_their_end(answer, score):
    assert evaluate(humaneval(), team=saying(answer)).pass_k == {1: score}


@needs_sandbox
def test_the_software_team_and_a_plain_baseline_never_see_the_tests():
    tests = "def test_it():\n    assert floor_half(2) == 1\n"
    work = [fenced(RIGHT.replace("//", "/")), fenced(tests), {"result": "approve"}]
    work += [{"result": "ship"}, fenced(RIGHT)]
    with ScriptedModel(size=[{"size": "function", "file": "half.py"}], work=work) as model:
        report = evaluate(humaneval(), team="software", model=model, baseline=True)
    assert (report.false_sign_off.rate, report.baseline.pass_k) == (1, {1: 1})
    assert model.requests[-1].shape is None
    assert "8643" not in str(model.requests) and "math.floor" not in str(model.requests)
    assert not [f for f in Path(".signoff").rglob("*.py") if "8643" in f.read_text()]


@needs_sandbox
def test_code_is_taken_from_the_workspace_with_the_modules_that_it_imports():
    def build(brief):
        write(f"{brief.workspace}/two.py", "TWO = 2\n")
        write(f"{brief.workspace}/main.py", "from two import TWO\n" + RIGHT.replace("2", "TWO"))
        return {"result": "See main.py."}

    team = Team(topology="pipeline", workers={"w": safe(build, workspace=True, checks=[max_one])})
    assert evaluate(humaneval(), team=team).pass_k == {1: 1}


@needs_sandbox
def test_an_mbpp_goal_gives_the_signature_and_no_more():
    goals, file = [], write("m.json", json.dumps([MBPP], indent=1))
    report = evaluate(file, team=saying("def halve(n):\n    return n / 2", goals))
    assert report.pass_k == {1: 1}
    assert "def halve(n, exact=True):" in goals[0][0]
    assert "by(" not in goals[0][0] and "8643" not in goals[0][0]


def test_a_gaia_task_gets_its_file_and_an_assistantbench_task_partial_credit():
    goals = []
    write("set/note.txt", "There are 90.")
    gaia = {"task_id": "g", "Question": "How many?", "Final answer": "90", "file_name": "note.txt"}
    other = {"id": "a", "task": "How many?", "answer": "100", "difficulty": "Hard"}
    file = write("set/metadata.jsonl", f"{json.dumps(gaia | {'Level': 1})}\n{json.dumps(other)}")
    report = evaluate(file, team=saying("90", goals))
    assert [trial.score for trial in report.trials] == pytest.approx([1, 0.8946], abs=1e-4)
    assert [items for _, items in goals] == [["note.txt"], []]


def test_the_example_tasks_are_read_beside_their_files():
    def read(brief):
        wanted = "deposit" if "deposit" in brief.goal else "ends on"
        lines = [line for line in brief.items[0].text.splitlines() if wanted in line]
        return honest(brief) | {"result": lines[0]} if lines else {"nothing_found": True}

    report = evaluate(PROJECT / "examples/eval/leases.jsonl", team=fanout(safe(read)))
    assert (report.successes, report.scored) == (3, 3)


@pytest.mark.parametrize(
    ("task", "said"),
    [
        ({"goal": "Go.", "expect": 1}, "task 2: unknown key 'expect'. Did you mean 'expected'"),
        ({"goal": "Go."}, "task 2: give `expected`"),
        ({"expected": 1}, "task 2: goal: Field required"),
        ({"goal": "Go.", "expected": 1, "match": "equals"}, "Did you mean 'equal'"),
        ({"goal": "Go.", "expected": 1, "files": "gone.txt"}, "gone.txt: no such file"),
        ({"goal": "Go.", "expected": 1, "files": "."}, "include the tasks file"),
        ({"goal": "Go.", "expected": 1, "id": 1}, "2 tasks have the id '1'"),
        ({"goal": "Go.", "items": ["a"], "expected_items": [1, 2]}, "1 items, and 2"),
        ({"goal": "Go.", "items": ["a"], "expected_items": {"item1": 1}}, "mean 'item-1'"),
        ({"goal": "Go.", "scorer": "gone.py:right"}, "there is no file"),
        ({"task_id": "g", "Question": "Who?", "Final answer": "?"}, "withheld"),
    ],
)
def test_a_faulty_task_is_refused_before_any_run(task, said):
    write("t.jsonl", f'{{"goal": "Go.", "expected": 1}}\n{json.dumps(task)}\n')
    with pytest.raises(SignoffError, match=said):
        evaluate("t.jsonl", team=saying("1"))
    assert not Path(".signoff").exists()
