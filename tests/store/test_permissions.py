"""What a run stores is its owner's alone."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from tools.sites import needs

import signoff
from signoff import Ledger
from signoff.evals import evaluate
from signoff.store import DEFAULT_LEDGER
from support import fanout, honest, items, safe, write


@pytest.fixture(autouse=True)
def no_umask():
    usual = os.umask(0)
    write("lease.txt", "It ends in 2031.")
    yield
    os.umask(usual)


def open_to_others():
    return {str(path) for path in Path().rglob("*") if path.stat().st_mode & 0o077} - {"lease.txt"}


def mode(path):
    return Path(path).stat().st_mode & 0o777


def test_nothing_that_a_run_an_eval_a_copy_or_an_export_makes_is_open_to_others(ledger):
    meanwhile = set()

    def looks(brief):
        meanwhile.update(open_to_others())
        return honest(brief) | {"status": "partial"}

    team = fanout(safe(looks, workspace=True))
    result = signoff.run("When?", "lease.txt", team=team, ledger=ledger)
    Ledger(ledger).fork(result.run)
    Ledger(ledger).copy(result.run, to="a/new/folder/copy.db")
    task = {"goal": "When?", "text": "In 2031.", "expected": "2031", "state": {}}
    evaluate([task], team=fanout(safe(honest)), ledger=ledger)
    signoff.export(result, "result.csv")
    signoff.write_receipt(result.run, "receipt.json", ledger=ledger)
    assert len([*Path().rglob("lease.txt")]) == 4
    assert meanwhile | open_to_others() == set()


def test_a_folder_of_the_users_keeps_its_mode():
    Path("shared/my-evals").mkdir(parents=True)
    for _ in range(2):
        signoff.run("When?", items(1), team=fanout(safe(honest)), ledger="shared/my.db")
        assert open_to_others() == {"shared", "shared/my-evals"}
        Path("shared/my.db").chmod(0o644)


def test_a_ledger_that_others_can_read_is_closed_to_them_when_it_is_opened(ledger):
    team = fanout(safe(honest, workspace=True))
    result = signoff.run("When?", "lease.txt", team=team, ledger=ledger)
    evaluate([{"goal": "When?", "text": "In 2031.", "expected": "2031"}], team=team, ledger=ledger)
    for path in Path(".signoff").rglob("*"):
        path.chmod(0o755 if path.is_dir() else 0o644)
    Ledger(ledger).runs()
    (plan,) = Path().rglob("plan.json")
    assert mode(Path(result.workspace).parent) == 0o700
    assert 0o700 in (mode(plan.parent), mode(plan.parent.parent))
    assert ledger != DEFAULT_LEDGER or mode(ledger) == 0o600


@pytest.mark.parametrize("before", [0o600, 0o640, 0o644])
def test_a_file_that_is_replaced_keeps_its_mode_and_its_group(before):
    group = max([*os.getgroups(), os.getegid() + (os.geteuid() == 0)])
    file = Path(write("result.json", ""))
    os.chown(file, -1, group)
    file.chmod(before)
    signoff.export(signoff.run("When?", items(1), team=fanout(safe(honest))), file)
    assert json.loads(file.read_text())["status"] == "complete"
    assert (mode(file), file.stat().st_gid) == (before, group)


@needs("git")
def test_git_passes_over_the_default_ledger():
    subprocess.run(["git", "init", "-q"], check=True)
    signoff.run("When?", items(1), team=fanout(safe(honest)))
    assert b".signoff" not in subprocess.check_output(["git", "status", "--porcelain"])
