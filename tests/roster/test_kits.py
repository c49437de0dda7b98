import re

import pytest

from signoff import SignoffError, load_team
from signoff.roster.reach import all_three
from support import write


def team(tools, more=""):
    return load_team(write("team.yaml", f"workers:\n  one:\n    tools: {tools}\n{more}"))


@pytest.mark.parametrize(
    ("tools", "message"),
    [
        ("[fils]", "there is no tool 'fils'. Did you mean 'files'?"),
        ("[{use: files, raed: .}]", "unknown key. Did you mean 'read'?"),
        ("[{use: files, read: nowhere}]", "there is no folder"),
        ("[{use: code, only: [run_pyton]}]", "Did you mean 'run_python'?"),
        ("[{use: code, secnds: 3}]", "Did you mean 'seconds'?"),
        ("[search]", "tools.0.url: this key is required"),
        ("[code, code]", "a name of its own"),
        ("[{use: [1]}]", "team.yaml:3"),
    ],
)
def test_a_wrong_tool_is_named_with_its_line(tools, message):
    with pytest.raises(SignoffError, match=re.escape(message)) as error:
        team(tools)
    assert "team.yaml:3" in str(error.value)


@pytest.mark.parametrize(
    ("tools", "meets"),
    [("[files, web]", True), ("[code, web]", False), ("[{use: files, write: .}, code]", False)],
)
def test_the_rule_of_two_is_worked_out_from_the_kits(tools, meets):
    assert bool(list(all_three(team(tools)))) == meets


@pytest.mark.parametrize(
    ("granted", "inner", "allowed"),
    [
        ("[files]", "[{use: files, only: [read_file]}]", True),
        ("[{use: files, only: [read_file]}]", "[files]", False),
        ("[files]", "[{use: files, write: .}]", False),
        ("[web]", "[{use: web, allow: [localhost]}]", False),
        ("[web]", "[code]", False),
    ],
)
def test_a_team_gets_no_more_of_a_kit_than_it_is_granted(granted, inner, allowed):
    below = f"    team: {{workers: {{two: {{tools: {inner}}}}}}}"
    if allowed:
        assert team(granted, below).size == 2
    else:
        with pytest.raises(SignoffError, match="not granted"):
            team(granted, below)
