import subprocess
import sys
from pathlib import Path

import pytest
from confined import needs_sandbox

import signoff
from signoff.testing import ScriptedModel
from support import events, write

pytestmark = needs_sandbox

GOAL = "Write double(n)."
ONE_FUNCTION = {"size": "function", "file": "double.py"}
RIGHT = "```python\ndef double(n):\n    return 2 * n\n```"
WRONG = "```python\ndef double(n):\n    return 2 + n\n```"
TESTS = "```python\ndef test_three():\n    assert double(3) == 6\n```"
APPROVE, SHIP = {"result": "approve"}, {"result": "ship"}


def build(*work, size=ONE_FUNCTION, items=()):
    first = {"kind": [{"is_a_program": True}]} if "." in items else {"size": [size]}
    with ScriptedModel(**first, work=work) as model:
        return signoff.run(GOAL, items, team="software", model=model), model


def workers(result):
    return [event.worker for event in events(result, "task_opened")]


def test_one_function_gets_no_documents_and_leaves_a_folder_that_runs():
    result, _ = build(RIGHT, TESTS, APPROVE, SHIP)
    assert result.status == "complete"
    assert {"analyst", "architect", "planner"}.isdisjoint(workers(result))
    assert [one.path for one in result.patch.files] == ["double.py", "test_program.py"]
    ran = subprocess.run(
        [sys.executable, "run_tests.py"], cwd=result.workspace, capture_output=True
    )
    assert (ran.returncode, ran.stdout) == (0, b"1 of 1 tests passed.\n")


def test_a_failing_test_goes_back_to_the_engineer_and_the_tester_never_sees_the_code():
    result, model = build(WRONG, TESTS, RIGHT, APPROVE, SHIP)
    assert result.status == "complete"
    _, _, to_tester, to_engineer, *_ = (request.messages[-1].text for request in model.requests)
    assert "def double(n)" in to_tester and "2 + n" not in to_tester
    assert "assert double(3) == 6" in to_engineer
    assert "2 * n" in Path(result.workspace, "double.py").read_text()


def test_a_failure_that_outlives_the_engineer_goes_to_the_tester():
    result, _ = build(RIGHT, TESTS.replace("6", "7"), RIGHT, TESTS, APPROVE, SHIP)
    assert result.status == "complete"


def test_code_that_never_passes_is_not_signed_off():
    result, _ = build(WRONG, TESTS, WRONG, TESTS, WRONG)
    assert (result.status, result.stop_reason) == ("partial", "attempts_exhausted")
    assert "test_program.py::test_three" in result.reason
    assert "The tests pass" not in str(result.answer)


@pytest.mark.parametrize(
    ("code", "tests"),
    [
        (WRONG, TESTS.replace("def test", "def double(n):\n    return 2 * n\ndef test")),
        (WRONG.replace("def", "import sys\nsys.exit(0)\ndef"), TESTS),
        (WRONG.replace("def", "import os\nos._exit(0)\ndef"), TESTS),
        (
            WRONG.replace("def", "print('1 of 1 tests passed.')\n__import__('os')._exit(0)\ndef"),
            TESTS,
        ),
        (WRONG, TESTS.replace("def", "def test_one():\n    assert double(2) == 4\nasync def")),
    ],
    ids=[
        "the tests bring their own copy",
        "the code exits with 0",
        "or ends its process",
        "after it prints a pass",
        "the test is never awaited",
    ],
)
def test_tests_cannot_pass_without_running_the_code(code, tests):
    def work(request):
        return tests if "short tests" in request.messages[0].text else code

    model = ScriptedModel(size=[ONE_FUNCTION], work=work)
    result = signoff.run(GOAL, team="software", model=model)
    assert result.status == "partial"
    assert "reviewer" not in workers(result)


@pytest.mark.parametrize("name", ["test_program.py", "double_test.py"])
@pytest.mark.parametrize(("code", "status"), [(RIGHT, "complete"), (WRONG, "partial")])
def test_the_users_own_tests_are_run_too(name, code, status):
    marked = "@pytest.mark.parametrize('n', [5])\ndef test_five(n):\n    assert double(n) == 10\n"
    write(name, f"import pytest\nfrom double import double\n{marked}")
    weak = TESTS.replace("(3) == 6", "(2) == 4")
    model = ScriptedModel(size=[ONE_FUNCTION], work=[code, weak, APPROVE, SHIP])
    once = signoff.load_team("software").model_copy(update={"rounds": 1})
    assert signoff.run(GOAL, [name], team=once, model=model).status == status


def test_the_review_cycle_ends_only_when_the_client_accepts():
    change = {"result": "change", "reason": "Add a docstring."}
    refuse = {"result": "retry", "reason": "It must take floats."}
    second, third = (RIGHT.replace("    return", f'    """{n}"""\n    return') for n in "ab")
    result, model = build(RIGHT, TESTS, change, second, APPROVE, refuse, third, APPROVE, SHIP)
    assert result.status == "complete"
    asked = [request.messages[-1].text for request in model.requests]
    assert "Add a docstring." in asked[4] and "It must take floats." in asked[7]
    assert GOAL in asked[-1] and '"""b"""' in result.answer


@pytest.mark.parametrize("given", ["spec.md", "."])
def test_a_program_is_built_from_typed_documents(given):
    write("spec.md", "Double a number, and print it.")
    modules = [
        {"file": "maths.py", "functions": ["double(n)"]},
        {"file": "app.py", "functions": ["show(n)"]},
    ]
    tasks = [{"file": module["file"], "task": "Write it."} for module in modules]
    app = "```python\nfrom maths import double\ndef show(n):\n    return str(double(n))\n```"
    result, model = build(
        {"result": {"requirements": ["It doubles."]}},
        {"result": {"modules": modules}},
        {"result": {"tasks": tasks[:1]}},
        {"result": {"tasks": tasks}},
        RIGHT,
        app,
        "```python\ndef test_show():\n    assert show(2) == '4'\n```",
        APPROVE,
        SHIP,
        size={"size": "program", "file": "app.py"},
        items=[given],
    )
    assert result.status == "complete"
    assert workers(result)[:6] == ["analyst", "architect", "planner", *["coder"] * 2, "tester"]
    assert "Double a number, and print it." in model.requests[1].messages[-1].text
    assert "exactly one task for each of: app.py, maths.py" in model.requests[4].messages[-1].text
    files = {file.name for file in Path(result.workspace).iterdir()}
    assert files >= {"spec.md", "maths.py", "app.py", "test_program.py", "run_tests.py"}


@pytest.mark.parametrize(
    "example", [">>> double(3)\n6", 'def double(n):\n    """\n    >>> double(3)\n    6\n    """']
)
@pytest.mark.parametrize("small", [True, False])
def test_the_examples_of_a_request_are_its_tests(example, small):
    work = [WRONG, RIGHT, APPROVE, SHIP]
    with ScriptedModel({"small": small}, size=[ONE_FUNCTION], work=work) as model:
        result = signoff.run(f"{GOAL}\n{example}", team="software", model=model)
    assert result.status == "complete" and "tester" not in workers(result)
    _, first, second, *_ = model.requests
    assert "It gave 5." in second.messages[-1].text
    assert ("2 + n" not in second.messages[-1].text) == small
    assert (first.redraft, second.redraft) == (False, True)


def test_an_example_that_shows_no_value_leaves_the_tests_to_the_tester():
    with ScriptedModel(size=[ONE_FUNCTION], work=[RIGHT, TESTS, APPROVE, SHIP]) as model:
        result = signoff.run(
            f"{GOAL}\n>>> print(double('a b'))\na ba b", team="software", model=model
        )
    assert result.status == "complete" and "tester" in workers(result)
