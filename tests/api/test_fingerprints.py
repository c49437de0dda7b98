"""A team's cluster fingerprint follows its files, and not the place where a machine keeps them."""

import shutil
from pathlib import Path

import pytest

from signoff import load_team
from signoff.api import fingerprints
from support import write

TEAM = """
    settings:
      papers: {kind: folder, value: papers}
    workers:
      reader: {command: [sh, read.sh, "${papers}"]}
      function: {python: "work.py:read"}
      script: {command: [python3, script.py]}
      module: {command: [python3, -m, tool]}
"""
FILES = {
    "team.yaml": TEAM,
    "papers/lease.txt": "A lease.",
    "read.sh": "ls $1",
    "work.py": "from . import near\n\ndef read(brief):\n    import late\n",
    "near.py": "from .deep import rates\n",
    "deep/rates.py": "RATE = 1\n",
    "late.py": "RATE = 2\n",
    "script.py": "import for_script\n",
    "for_script.py": "RATE = 3\n",
    "tool/__main__.py": "import for_tool\n",
    "for_tool.py": "RATE = 4\n",
    "unused.py": "RATE = 5\n",
}


@pytest.fixture(autouse=True)
def _two_copies():
    for name, text in FILES.items():
        write(f"here/{name}", text)
    shutil.copytree("here", "far/there")


def differences():
    teams = map(load_team, ["here", "far/there"])
    return fingerprints.differences(*map(fingerprints.for_cluster, teams))


@pytest.mark.parametrize(
    ("file", "worker"),
    [
        ("read.sh", "reader"),
        ("work.py", "function"),
        ("near.py", "function"),
        ("deep/rates.py", "function"),
        ("late.py", "function"),
        ("for_script.py", "script"),
        ("for_tool.py", "module"),
    ],
)
def test_it_is_the_same_in_another_folder_until_code_changes(file, worker):
    assert not differences()
    write(f"far/there/{file}", FILES[file] + "\nRATE = 9\n")
    assert differences() == f"the worker {worker}"


def test_line_endings_and_files_that_are_not_imported_do_not_count():
    Path("far/there/late.py").write_bytes(b"RATE = 2\r\n")
    write("far/there/unused.py", "RATE = 9\n")
    write("far/late.py", "RATE = 9\n")
    assert not differences()
