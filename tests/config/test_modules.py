"""A team's Python files are loaded as they are now, however often one process loads them."""

import importlib
import os
import py_compile
import sys
from pathlib import Path
from uuid import uuid4

import pytest

import signoff
from signoff import SignoffError, load_team
from support import items, write

TEAM = "topology: fanout\nworkers:\n  w: {{python: '{}', effects: none}}\n"
READ = """
def read(brief):
    item = brief.items[0]
    return {{"result": str({}), "evidence": [{{"source": item.id, "quote": item.text}}]}}
"""
WAYS = {
    "its own file": ("work.py:read", "YEAR = 2031", "YEAR"),
    "a relative import": ("work.py:read", "from .OWN import YEAR", "YEAR"),
    "a relative module": ("work.py:read", "from . import OWN", "OWN.YEAR"),
    "a sibling": ("work.py:read", "import OWN", "OWN.YEAR"),
    "a late import": ("work.py:read", "def late():\n  import OWN\n  return OWN.YEAR", "late()"),
    "a package elsewhere": ("work.py:read", "import OWN_app.rules", "OWN_app.rules.YEAR"),
    "a package's export": ("work.py:read", "from OWN_app import YEAR", "YEAR"),
    "a module's name": ("OWN_app.work:read", "from . import rules", "rules.YEAR"),
}


@pytest.fixture
def own(isolated, monkeypatch):
    """A module name that no other test has used."""
    Path("src").mkdir()
    monkeypatch.syspath_prepend(Path("src").resolve())
    return f"own_{uuid4().hex[:8]}"


def lay_out(own, reference, head, year):
    work = f"{head}\n{READ.format(year)}".replace("OWN", own)
    write("work.py", work)
    write(f"src/{own}_app/work.py", work)
    write(f"src/{own}_app/__init__.py", "from .rules import YEAR")
    write(f"src/{own}_app/rules.py", "YEAR = 2031")
    write(f"{own}.py", "YEAR = 2031")
    return Path(write("team.yaml", TEAM.format(reference.replace("OWN", own))))


def edit(old, new):
    """Unseen by Python's own cache: the size and the time stay, and there is a .pyc file."""
    for file in Path().rglob("*.py"):
        py_compile.compile(str(file))
        was = file.stat()
        file.write_text(file.read_text().replace(old, new))
        os.utime(file, ns=(was.st_atime_ns, was.st_mtime_ns))


def run(team, **options):
    return signoff.run("When?", items(1), team=team, **options)


def answer(team):
    return run(team).items[0].result


@pytest.mark.parametrize("way", WAYS)
def test_an_edit_reaches_the_next_run_and_spares_a_team_in_use(own, way):
    file = lay_out(own, *WAYS[way])
    in_use = load_team(file)
    assert answer(in_use) == "2031"
    edit("2031", "2032")
    assert answer(file) == "2032"
    assert answer(in_use) == ("2032" if way == "a late import" else "2031")


@pytest.mark.parametrize("way", WAYS)
def test_reuse_follows_the_code_that_runs(own, way):
    file = lay_out(own, *WAYS[way])
    old = load_team(file)
    first = run(old)
    edit("2031", "2032")
    second = run(file, reuse=first.run)
    assert second.items[0].result == "2032"
    assert run(file, reuse=second.run).spent.dispatches == 0
    assert run(old, reuse=second.run).spent.dispatches == 1


def test_a_check_that_crashed_is_fixed_and_the_run_resumed(own):
    file = lay_out(own, *WAYS["its own file"])
    write(file, file.read_text() + "accept: [checks.py:is_fine]\n")
    write("checks.py", "def is_fine(draft):\n  assert 1 / 0")
    crashed = run(file)
    assert "ZeroDivisionError" in crashed.reason
    edit("1 / 0", "1 / 1")
    assert signoff.resume(crashed.run).status == "complete"


def test_an_unchanged_module_keeps_its_state(own):
    head = "import OWN_app.tally\nOWN_app.tally.loads.append(OWN_app.YEAR)"
    write(f"src/{own}_app/tally.py", "loads = []")
    file = lay_out(own, "work.py:read", head, "OWN_app.tally.loads")
    assert [answer(file), answer(file)] == ["[2031]", "[2031]"]
    edit("2031", "2032")
    assert answer(file) == "[2031, 2032]"


def test_a_module_that_the_program_imported_is_shared_until_it_changes(own):
    file = lay_out(own, *WAYS["a module's name"])
    importlib.invalidate_caches()
    importlib.import_module(f"{own}_app.rules").YEAR = 1999
    assert answer(file) == "1999"
    edit("2031", "2032")
    assert answer(file) == "2032"


def test_a_broken_edit_is_reported_each_time_and_leaves_the_old_module(own):
    file = lay_out(own, *WAYS["a sibling"])
    load_team(file)
    old = sys.modules[own]
    edit("2031", "1/00")
    for _ in range(2):
        with pytest.raises(SignoffError, match=r"work\.py failed to load: ZeroDivisionError"):
            load_team(file)
    assert sys.modules[own] is old
    edit("1/00", "2032")
    assert answer(file) == "2032"


def test_two_teams_each_get_their_own_sibling_of_one_name(own):
    for year in ("2031", "2032"):
        write(f"{year}/{own}.py", f"YEAR = {year}")
        write(f"{year}/work.py", f"import {own}\n{READ.format(f'{own}.YEAR')}")
        write(f"{year}/team.yaml", TEAM.format("work.py:read"))
    years = ["2031", "2032", "2031"]
    assert [answer(f"{year}/team.yaml") for year in years] == years
