"""A command that a message suggests works as it is typed, whichever ledger the run is in."""

import re
import shlex

import pytest

import signoff
from support import cli, fanout, honest, items, safe

LEDGER = "my runs.db"


@pytest.mark.parametrize(
    "words",
    [
        ["show", "r1", "--at", "999"],
        ["fork", "r1"],
        ["run", "When?", "--id", "r1", "--team", "team.yaml"],
    ],
)
def test_an_error_names_the_ledger(words, tmp_path):
    (tmp_path / "team.yaml").write_text("topology: pipeline\nworkers: {w: {python: 'os:getpid'}}")
    signoff.run("When?", items(1), team=fanout(safe(honest)), ledger=LEDGER)
    (suggested,) = re.findall("`signoff (.*?)`", cli(*words, "--ledger", LEDGER).stderr)
    assert cli(*shlex.split(suggested)).returncode == 0
