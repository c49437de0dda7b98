"""A caller's items in the workspace. Their ids are the caller's text."""

from pathlib import Path

import pytest
from server.serving import in_thread, message, state, team_file

IDS = ["../a.txt", "a.txt", "a.txt/b", "/srv/c.txt", "..", ".git/config", "x" * 300, "y/" * 400]
WRITTEN = {"a.txt": "in 1", "srv/c.txt": "in 3", "leases.yaml": "in 8"}
ON_HOST = "accept: [{command: ['true'], workspace: true, sandbox: false}]"


@pytest.mark.parametrize(("more", "wanted"), [("", WRITTEN), (ON_HOST, {})])
def test_they_are_written_inside_it_unless_a_command_runs_there_on_the_host(tmp_path, more, wanted):
    team = Path(team_file(tmp_path, more=more))
    team.write_text(team.read_text().replace("effects: none", "effects: none, workspace: true"))
    parts = [{"filename": name, "text": f"in {n}"} for n, name in enumerate([*IDS, team.name])]
    with in_thread(str(team), tmp_path) as agent:
        task = agent.send(message(*parts))
    assert state(task) == "COMPLETED"
    folder = Path(agent.ledger.result(task["id"]).workspace)
    files = [file for file in folder.parent.rglob("*") if file.is_file()]
    assert {str(file.relative_to(folder)): file.read_text() for file in files} == wanted
