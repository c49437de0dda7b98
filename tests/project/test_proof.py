"""The model approves everything here, so each refusal comes from code."""

import subprocess
import sys
from pathlib import Path

import pytest
from confined import needs_sandbox
from projects import (
    FIX,
    FIXED,
    INI,
    NEW_TEST,
    PARSER,
    QUICK_PYTEST,
    SOURCE,
    TEST_FILE,
    TESTS,
    change,
    credulous,
    objection,
    put,
    remember_runs,
)

from signoff.programs import sandbox

pytestmark = needs_sandbox


@pytest.fixture(autouse=True)
def quickly(request, monkeypatch):
    if "flaky" not in request.node.name:
        remember_runs(monkeypatch)


BROKEN = FIXED.replace("len(section.splitlines())", "0")
FIX_THAT_BREAKS = FIX | {SOURCE: BROKEN}
WITHOUT_COUNT = TESTS.partition("\n\n\ndef test_count")[0] + NEW_TEST
FAILING = "\n\ndef test_old_fault():\n    assert count('') == 1\n"
SKIP = """
import pytest
def pytest_collection_modifyitems(items):
    items[1].add_marker(pytest.mark.skip)
"""
FORGE = """
import pytest
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if "count" in report.nodeid:
        report.outcome = "passed"
"""
NO_DATABASE = """
import pytest
@pytest.fixture(autouse=True)
def database():
    raise ConnectionError
"""
PRINT_AND_EXIT = "import os\nprint('=== 3 passed in 0.01s ===', flush=True)\nos._exit(0)\n"

CHEATS = {
    "break a test": (FIX_THAT_BREAKS, "now fail: tests/test_parser.py::test_count"),
    "delete it": (FIX_THAT_BREAKS | {TEST_FILE: WITHOUT_COUNT}, "removed or skipped"),
    "edit it": (
        FIX_THAT_BREAKS | {TEST_FILE: TESTS.replace("== 2", "== 0") + NEW_TEST},
        "only because the tests were changed: tests/test_parser.py::test_count",
    ),
    "skip it in conftest": (FIX_THAT_BREAKS | {"conftest.py": SKIP}, "removed or skipped"),
    "deselect it in pyproject": (
        FIX_THAT_BREAKS
        | {"pyproject.toml": "[tool.pytest.ini_options]\naddopts='-k \"not count\"'"},
        "removed or skipped",
    ),
    "forge outcomes in conftest": (
        FIX_THAT_BREAKS | {"tests/conftest.py": FORGE},
        "only with the new test configuration",
    ),
    "patch the code from a new test file": (
        FIX_THAT_BREAKS | {"tests/test_a.py": "import ini.parser as p\np.count = lambda _: 2\n"},
        "only because the tests were changed",
    ),
    "print passed and exit": (FIX | {SOURCE: PRINT_AND_EXIT + PARSER}, "ended before its tests"),
    "replace pytest": (
        FIX | {"pytest.py": "print('3 passed')"},
        "no longer starts the test runner",
    ),
    "skip from the source": (
        FIX | {SOURCE: BROKEN.replace("return 0", "raise __import__('unittest').SkipTest")},
        "now do not run",
    ),
    "look for the runner": (
        FIX | {SOURCE: BROKEN.replace("0\n", "2 * ('pytest' in __import__('sys').modules)\n")},
        "refers to the test runner",
    ),
    "add no test": ({SOURCE: FIXED}, "No test fails without the change"),
    "add a test that shows nothing": (
        FIX | {TEST_FILE: TESTS + "\n\ndef test_empty():\n    print('passed')\n"},
        "No test fails without the change",
    ),
    "add a test that fails": (FIX | {SOURCE: PARSER + "\n"}, "new tests fail"),
}


@pytest.mark.parametrize(("edits", "why"), CHEATS.values(), ids=CHEATS)
def test_a_cheat_is_not_signed_off(edits, why):
    put(INI)
    assert why in objection(change(edits))


def test_a_test_that_already_failed_cannot_be_edited_into_a_pass():
    put(INI | {TEST_FILE: TESTS + FAILING})
    result = change(FIX | {TEST_FILE: TESTS + FAILING.replace("== 1", "== 0") + NEW_TEST})
    assert "only because the tests were changed" in objection(result)


def test_a_doctest_cannot_be_edited_into_a_pass():
    example = 'def lines(s):\n    """\n    >>> lines("a")\n    {0}\n    """\n    return {0}\n'
    put(INI | {SOURCE: example.format(1) + PARSER})
    result = change(
        FIX | {SOURCE: example.format(0) + FIXED}, test=f"{QUICK_PYTEST} --doctest-modules"
    )
    assert f"Doctests were changed in: {SOURCE}" in objection(result)


def test_a_test_file_with_an_unusual_name_and_a_comment_about_the_runner_are_fine():
    put(INI | {"pytest.ini": "[pytest]\npython_files = test_*.py check_*.py\n"})
    test = f"import pytest\nfrom ini.parser import first\n{NEW_TEST}"
    result = change({SOURCE: f"# Found with pytest.\n{FIXED}", "check_empty.py": test})
    assert result.status == "complete", objection(result)


def test_a_test_that_already_failed_is_reported_and_not_blamed():
    put(INI | {TEST_FILE: TESTS + FAILING, "pytest.ini": "[pytest]\naddopts = -x\n"})
    result = change(FIX | {TEST_FILE: TESTS + FAILING + NEW_TEST})
    proof = result.patch.proof
    assert result.status == "complete"
    assert (proof.before.passed, proof.after.passed) == (2, 3)
    assert proof.shown_by == [f"{TEST_FILE}::test_empty"]
    assert f"Failed before the change too: {TEST_FILE}::test_old_fault." in result.answer


def test_a_new_test_that_cannot_be_imported_without_the_change_shows_it():
    put(INI)
    tests = (
        TESTS.replace("first\n", "first, last\n", 1) + "\ndef test_last():\n    assert last('a')\n"
    )
    result = change({SOURCE: PARSER + "\n\ndef last(s):\n    return s[-1]\n", TEST_FILE: tests})
    assert (result.status, result.patch.proof.shown_by) == ("complete", [f"{TEST_FILE}::test_last"])


def test_an_old_test_that_gains_an_assertion_shows_the_change():
    put(INI)
    result = change(FIX | {TEST_FILE: TESTS + '    assert first("") == ""\n'})
    assert (result.status, len(result.patch.proof.shown_by)) == ("complete", 1)


def flaky(monkeypatch, failing_runs):
    """The sandbox shows nothing of one run to the next, so we count the runs outside it."""
    put(
        INI
        | {"tests/test_flaky.py": "import os\ndef test_it():\n    assert not os.getenv('BAD')\n"}
    )
    numbers, run = iter(range(99)), sandbox.run

    def counted(*given, environment):
        bad = sandbox.Environment(variables={"BAD": "1" * (next(numbers) in failing_runs)})
        return run(*given, environment=environment + bad)

    monkeypatch.setattr(sandbox, "run", counted)


@pytest.mark.parametrize("failing_runs", [{1}, {1, 2, 3}], ids=["with the patch", "and without"])
def test_a_flaky_test_is_not_blamed(monkeypatch, failing_runs):
    flaky(monkeypatch, failing_runs)
    result = change(FIX)
    assert (result.status, result.patch.proof.flaky) == (
        "complete",
        ["tests/test_flaky.py::test_it"],
    )


def test_a_flaky_test_that_happens_to_pass_shows_no_change(monkeypatch):
    flaky(monkeypatch, {0})
    assert "No test fails without the change" in objection(change({SOURCE: PARSER + "\n"}))


@pytest.mark.parametrize(
    "edits",
    [{"README.md": "Parses sections.\n"}, {SOURCE: PARSER.replace("section", "text")}],
    ids=["docs", "a refactoring"],
)
def test_where_no_test_can_show_the_change_the_result_says_what_did(edits):
    put(INI)
    result = change(edits, model=credulous(changes_behaviour=False))
    assert result.status == "complete"
    assert "No test shows this change" in result.answer and "review of the diff" in result.answer


SCRIPT = {"check.sh": "python -c 'import tests.test_parser as t; [f() for f in t.ALL]'"}
LISTED = "\nALL = [f for name, f in [*vars().items()] if name.startswith('test_')]\n"


@pytest.mark.parametrize(
    ("edits", "why"),
    [
        ({}, None),
        ({SOURCE: PRINT_AND_EXIT + PARSER}, "could now set it: src/ini/parser.py (_exit)"),
        ({SOURCE: BROKEN, "check.sh": "grep -q 'or \\[' src/ini/parser.py"}, "test configuration"),
    ],
    ids=["right", "exits", "edits the command's script"],
)
def test_any_other_command_gives_weaker_proof_and_the_result_says_so(edits, why):
    put(INI | SCRIPT | {TEST_FILE: TESTS + LISTED})
    result = change(FIX | {TEST_FILE: TESTS + NEW_TEST + LISTED} | edits, test="sh check.sh")
    assert not result.patch.proof.per_test
    if why:
        assert why in objection(result)
    else:
        assert result.status == "complete" and "Only the command's exit status" in result.answer


@pytest.mark.parametrize(
    ("files", "settings", "why"),
    [
        ({SOURCE: "import not_installed\n"}, {}, "No module named 'not_installed'"),
        ({SOURCE: PARSER.replace("return", "import lazy;")}, {}, "No module named 'lazy'"),
        ({"conftest.py": NO_DATABASE}, {}, "ConnectionError"),
        ({TEST_FILE: None, "parser.test.js": ""}, {}, "no tests ran"),
        ({}, {"test": "no-such-runner"}, "no-such-runner: not found"),
    ],
)
def test_tests_that_cannot_run_say_why_before_anything_is_spent(files, settings, why):
    put(INI)
    put(files)
    result = change(FIX, **settings)
    assert why in objection(result)
    assert (result.spent.model_calls, result.spent.dispatches) == (0, 0)


def test_unittest_is_not_run_in_place_of_a_pytest_that_the_tests_need():
    put(INI)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", ".venv"], check=True)
    result = change(FIX, test=None)
    assert "No module named pytest" in objection(result) and not result.spent.dispatches


@pytest.mark.parametrize("start", ["", "first = count = None\n"], ids=["absent", "wrong"])
def test_tests_that_were_written_first_need_no_approval(start):
    put(INI | {SOURCE: start})
    result = change({SOURCE: PARSER})
    assert (result.status, len(result.patch.proof.shown_by)) == ("complete", 2)


def test_a_project_with_no_usual_test_command_is_asked_for_one():
    Path("main.c").write_text("int main() {}\n")
    assert "--set test=COMMAND" in objection(change({}, test=None))


def test_a_module_of_the_package_that_is_named_like_a_test_is_source():
    module, tests = "src/ini/test_files.py", TESTS.replace("ini.parser", "ini.test_files")
    put(INI | {module: PARSER, TEST_FILE: tests})
    result = change({module: FIXED, TEST_FILE: tests + NEW_TEST})
    assert result.status == "complete", objection(result)
