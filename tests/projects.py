"""Small made-up projects, and a run of `software` on one with an engineer that we script."""

import os
import shutil
import subprocess
from pathlib import Path
from textwrap import dedent

import pytest

import signoff
from signoff.project.suite import Suite
from signoff.testing import ScriptedModel

PARSER = """\
def first(section):
    return section.splitlines()[0]


def count(section):
    return len(section.splitlines())
"""
FIXED = PARSER.replace("section.splitlines()[0]", '(section.splitlines() or [""])[0]')
TESTS = """\
from ini.parser import count, first


def test_first():
    assert first("a\\nb") == "a"


def test_count():
    assert count("a\\nb") == 2
"""
NEW_TEST = '\n\ndef test_empty():\n    assert first("") == ""\n'
SOURCE, TEST_FILE = "src/ini/parser.py", "tests/test_parser.py"
INI = {"src/ini/__init__.py": "", SOURCE: PARSER, TEST_FILE: TESTS}
FIX = {SOURCE: FIXED, TEST_FILE: TESTS + NEW_TEST}

QUICK_PYTEST = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest --assert=plain"
GOAL = "Fix the crash on an empty section, and add a test."
APPROVE = {"result": {"verdict": "approve", "summary": "It handles an empty section."}}
SHIP = {"result": "ship"}


def needs(program):
    is_absent = not os.environ.get("CI") and not shutil.which(program)
    return pytest.mark.skipif(is_absent, reason=f"there is no {program}")


def remember_runs(monkeypatch, runs={}):  # noqa: B006 (shared by all tests)
    """These projects' tests are not flaky, so to save time each tree is tested once."""
    test = Suite.test

    async def once(suite, command, tree, seconds=None):
        if (command, tree) not in runs:
            runs[command, tree] = await test(suite, command, tree, seconds)
        return runs[command, tree]

    monkeypatch.setattr(Suite, "test", once)


def git(*arguments, cwd="."):
    who = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    return subprocess.check_output(["git", *who, *arguments], cwd=cwd, text=True).strip()


def put(files, folder="."):
    """A file with no content is deleted."""
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink()
        else:
            path.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())


def repository(files, folder="."):
    put(files, folder)
    git("init", "-q", cwd=folder)
    git("add", "-A", cwd=folder)
    git("commit", "-qm", "Start", cwd=folder)


def credulous(changes_behaviour=True, removals=lambda _: False):
    """A model that approves whatever it is shown, so that only code can refuse."""

    def work(request):
        return APPROVE if "Review this diff" in request.messages[1].text else SHIP

    return ScriptedModel(
        work=work,
        triage=lambda _: {"changes_behaviour": changes_behaviour},
        removals=lambda request: {"asked_for": removals(request.messages[-1].text)},
    )


def team_with(engineer, rounds=1, test=QUICK_PYTEST):
    team = signoff.load_team("software", settings={"test": test} if test else {})
    workers = team.workers | {"engineer": engineer}
    return team.model_copy(update={"workers": workers, "rounds": rounds})


def writing(edits):
    """An engineer that writes these files, or calls this function with the workspace."""

    def engineer(brief):
        edits(Path(brief.workspace)) if callable(edits) else put(edits, brief.workspace)
        return {"result": "All tests passed."}

    return signoff.Worker(python=engineer, workspace=True, effects="none")


def change(edits, folder=".", model=None, **settings):
    team = team_with(writing(edits), **settings)
    return signoff.run(GOAL, [folder], team=team, model=model or credulous())


def objection(result):
    """Why the run is not signed off."""
    assert result.status != "complete"
    return " ".join([result.reason or "", *(question.text for question in result.questions)])
