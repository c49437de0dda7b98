"""Wherever a result goes, it names the files that its folder left out."""

import io
import json
import zipfile
from pathlib import Path

import pytest

import signoff
from signoff.outputs.export import KINDS, render
from support import cli, fanout, honest, safe, write

LEFT_OUT = {"leases/.draft.txt": 1, "leases/scans/": 30, "leases/signed/b.txt": 1}
LINE = (
    "Left out 32 files (hidden, in .gitignore, or earlier results): "
    "leases/.draft.txt, leases/scans/ (30 files)"
)
TEAM = "topology: fanout\nworkers:\n  reader: {python: 'w.py:read', effects: none}\n"


@pytest.fixture
def result():
    write("leases/.gitignore", "signed/\nscans/\n")
    for name in ("a.txt", ".draft.txt", "signed/b.txt", *(f"scans/{n}.txt" for n in range(30))):
        write(f"leases/{name}", "It ends in 2031.")
    return signoff.run("When?", ["leases"], team=fanout(safe(honest)))


def words(done):
    return " ".join(done.stdout.split())


def test_they_are_in_the_result_and_do_not_keep_it_from_sign_off(result):
    assert (result.status, result.coverage.left_out) == ("complete", LEFT_OUT)
    assert LINE in words(cli("show", result.run))


@pytest.mark.parametrize("kind", KINDS)
def test_every_export_names_them(result, kind):
    data = render(result, kind)
    if kind == "xlsx":
        data = zipfile.ZipFile(io.BytesIO(data)).read("xl/sharedStrings.xml")
    assert all(name in data.decode() for name in LEFT_OUT)


def test_a_dry_run_names_them(result):
    write("w.py", "def read(brief): ...")
    dry = ("run", "When?", "leases", "--team", str(write("team.yaml", TEAM)), "--dry-run")
    assert LINE in words(cli(*dry))
    assert json.loads(cli(*dry, "--json").stdout)["left_out"] == LEFT_OUT


def test_a_receipt_names_them(result):
    signoff.write_receipt(result.run, "r.json")
    assert json.loads(Path("r.json").read_text())["coverage"]["left_out"] == LEFT_OUT
    verified = cli("verify", "r.json", "--ledger", ".signoff/ledger.db")
    assert (verified.returncode, LINE in words(verified)) == (0, True)
