import re

import pytest
from confined import needs_sandbox

from signoff import SignoffError, load_team
from signoff.api.prepare import ready
from signoff.config.rule_of_two import all_three
from support import write

PUBLIC = "input_labels: []"


def team(tools, more=""):
    return load_team(write("team.yaml", f"workers:\n  one:\n    tools: {tools}\n{more}\n{PUBLIC}"))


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
        ("files", "give a list, as in [files]"),
        ("[{files: {read: .}}]", "as in {use: files, …}"),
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


@pytest.mark.parametrize(
    ("other", "found"),
    [("[files]", ["one's tool web"]), ("[{use: files, only: [read_file]}]", [])],
)
def test_the_rule_of_two_follows_labels_through_the_workspace(other, found):
    more = f"  two: {{tools: {other}}}\ntopology: fanout"
    assert list(all_three(team("[web, code]", more))) == found


def test_the_rule_of_two_counts_the_labels_of_a_grant():
    below = "    team: {workers: {two: {tools: [web]}}}"
    assert list(all_three(team("[{use: web, labels: [private]}]", below))) == ["one.two's tool web"]


def test_one_allowed_host_needs_no_list():
    assert team("[{use: web, allow: localhost}]").workers["one"].tools[0].allow == ["localhost"]


def test_an_optional_team_that_is_not_set_up_is_left_out(caplog):
    more = "  two: {optional: true, team: {workers: {three: {command: [no-such-program]}}}}"
    assert list(ready(team("[]", more)).workers) == ["one"]
    assert "two is left out. two.three runs no-such-program" in caplog.text


@needs_sandbox
def test_a_check_that_the_sandbox_lacks_is_named_before_the_run():
    with pytest.raises(SignoffError, match="runs no-such-program in the sandbox, which has only"):
        ready(team("[]", "    checks: [{command: [no-such-program], workspace: true}]"))
