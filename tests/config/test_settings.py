import json
import os
import re
import sys
from pathlib import Path

import pytest

import signoff
from signoff import SignoffError, load_team
from signoff.config import loader
from signoff.testing import ScriptedModel
from support import cli, finds_nothing, items, write

TEAM = """
    settings:
      guide: {kind: document, value: Be brief.}
      tool: {kind: command, value: echo}
      notes: {kind: folder}
      tone: {choices: [dry, warm]}
      width: {value: 2}
    topology: fanout
    concurrency: ${width}
    workers:
      writer:
        job: "Follow this: ${guide} ${HOME}"
        tools: [{use: files, read: ["${notes}"]}]
      runner:
        command: ["${tool}", "${tone}", last]
"""


def team(**settings):
    return load_team(write("team.yaml", TEAM), settings=settings)


def test_defaults_are_used_and_other_references_stay_as_they_are():
    found = team()
    assert (found.concurrency, found.workers["runner"].command) == (2, ["echo", "last"])
    assert found.workers["writer"].job == "Follow this: Be brief. ${HOME}"


def test_each_kind_is_read_as_a_user_types_it():
    write("notes/STYLE.md", "No ${tone}: {a: b}")
    found = team(guide="notes/STYLE.md", tool="grep -e 'a b'", notes="notes", tone="dry", width="5")
    assert found.workers["writer"].job.startswith("Follow this: No ${tone}: {a: b}")
    assert found.workers["runner"].command == ["grep", "-e", "a b", "dry", "last"]
    assert found.workers["writer"].tools[0].read == [Path("notes").resolve()]
    assert "Use short words." in team(guide="Use short words.").workers["writer"].job


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("gide", "x", "no setting 'gide'. Did you mean 'guide'?"),
        ("guide", "STILE.md", "STILE.md: no such file"),
        ("guide", " ", "--set guide has no value"),
        ("notes", "nowhere", "There is no folder nowhere"),
        ("tone", "loud", "dry or warm, not 'loud'"),
        ("tool", "a | b", "no shell reads it"),
        ("tool", "a 'b", "no closing quotation"),
        ("width", "many", "team.yaml:8: concurrency"),
    ],
)
def test_a_wrong_value_is_named(name, value, message):
    with pytest.raises(SignoffError, match=re.escape(message)):
        team(**{name: value})


def test_an_included_team_gets_the_settings_that_it_declares():
    write("outer.yaml", "workers: {checker: {team: review}}")
    inner = load_team("outer.yaml", settings={"guide": "No tabs here."}).workers["checker"].team
    assert "No tabs here." in inner.workers["reviewer"].job


def test_a_resume_keeps_the_settings_and_the_bundled_team_though_their_files_change():
    model = ScriptedModel(work=[{"result": []}], search=finds_nothing)
    options = {"team": "review", "settings": {"guide": write("STYLE.md", "No tabs.")}}
    stopped = signoff.run("Review.", items(1), model=model, budget={"tokens": 1}, **options)
    os.rename("STYLE.md", "review")  # noqa: PTH104
    assert signoff.resume(stopped.run, model=model, budget={"tokens": 10**6}).status == "complete"
    assert "No tabs." in model.requests[0].messages[0].text


def test_init_copies_a_team_out_and_the_copy_is_the_one_that_runs():
    assert cli("init", "software").returncode == 0
    edited = Path("software/team.yaml")
    edited.write_text(edited.read_text().replace("rounds: 4", "rounds: 9"))
    assert (load_team("software").rounds, load_team("bundled:software").rounds) == (9, 4)
    flow = sys.modules[load_team("software").topology.__module__]
    assert Path(sys.modules[flow.Size.__module__].__file__).parent == edited.parent.resolve()
    again = cli("init", "software")
    assert (again.returncode, "already exists" in again.stderr) == (2, True)
    assert "rounds: 9" in edited.read_text()


def test_init_lists_the_teams_and_a_misspelt_one_is_suggested():
    names = ["experiment", "generalist", "research", "review", "software"]
    assert list(json.loads(cli("init", "--json").stdout)["teams"]) == names
    with pytest.raises(SignoffError, match="Did you mean 'research'"):
        load_team("reserch")


@pytest.mark.parametrize("name", loader.names())
def test_a_bundled_team_uses_only_what_is_public(name):
    for file in (loader.HOME / name).glob("*.py"):
        assert "signoff." not in file.read_text()
    assert load_team(name).workers


def test_a_default_is_read_as_its_kind_beside_the_team_file():
    write("crew/STYLE.md", "No tabs.")
    write("crew/team.yaml", TEAM.replace("Be brief.", "STYLE.md"))
    assert "No tabs." in load_team("crew").workers["writer"].job
    write("crew/team.yaml", TEAM.replace("value: echo", "value: echo 'a"))
    with pytest.raises(SignoffError, match=r"team\.yaml:3: the default of tool: .* quotation"):
        load_team("crew")


def test_a_required_setting_can_be_a_whole_job_and_have_a_hyphen():
    write("team.yaml", "settings: {the-job: {required: true}}\nworkers: {a: {job: '${the-job}'}}")
    assert load_team("team.yaml", settings={"the-job": "Read."}).workers["a"].job == "Read."
    with pytest.raises(SignoffError, match="needs --set the-job="):
        signoff.run("Go.", team="team.yaml", model=ScriptedModel())
