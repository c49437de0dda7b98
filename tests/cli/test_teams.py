import json

import pytest

from signoff import Team, Tool, Worker
from signoff.config.rule_of_two import all_three
from support import PROJECT, cli, write

HIERARCHY = str(PROJECT / "examples/hierarchy/team.yaml")


def test_draws_nested_teams_as_a_tree():
    done = cli("check", "--team", HIERARCHY)
    assert done.returncode == 0
    names = ["reminders (fanout)", "one_lease (pipeline)", "writer (python)"]
    indents = [next(row.index(n) for row in done.stdout.splitlines() if n in row) for n in names]
    assert indents == sorted(set(indents))


def test_draws_mermaid_on_request():
    lines = cli("check", "--team", HIERARCHY, "--mermaid").stdout.splitlines()
    assert lines[0] == "flowchart TD"
    assert sum("subgraph" in line for line in lines) == sum(line.strip() == "end" for line in lines)
    assert "      t_1t_1t_1 --> t_1t_1t_2" in lines


def test_a_fault_gets_its_file_and_line():
    write("team.yaml", "workers:\n  reader:\n    job: Read.\n    atempts: 2\n")
    done = cli("check", "--team", "team.yaml")
    assert done.returncode == 2
    assert "team.yaml:4" in done.stderr
    assert "Did you mean 'attempts'?" in done.stderr


def test_names_where_all_three_labels_can_meet():
    write("team.yaml", "input_labels: [private]\nworkers:\n  web: {labels: [untrusted, acts]}\n")
    assert "Rule of Two: web" in cli("check", "--team", "team.yaml").stdout
    assert json.loads(cli("check", "--team", "team.yaml", "--json").stdout)["all_three_labels"]


def send(text: str): ...


MAILER = Worker(tools=[Tool(python=send)])
WEB, FILES = Worker(labels=["untrusted"]), Worker(labels=["private"])
CLEARED = Worker(labels=["untrusted"], clears=["untrusted"], checks=[send])


@pytest.mark.parametrize(
    ("topology", "workers", "found"),
    [
        ("pipeline", {"a": WEB, "b": FILES, "c": MAILER}, ["c's tool send"]),
        ("pipeline", {"a": WEB, "c": MAILER, "b": FILES}, []),
        ("pipeline", {"a": CLEARED, "b": FILES, "c": MAILER}, []),
        ("fanout", {"a": WEB, "b": FILES, "c": MAILER}, []),
        ("supervisor", {"c": MAILER, "a": WEB, "b": FILES}, ["c's tool send"]),
        (
            "pipeline",
            {"a": WEB, "in": Worker(team=Team(workers={"b": FILES, "c": MAILER}))},
            ["in.c's tool send"],
        ),
    ],
)
def test_labels_reach_only_where_the_topology_carries_them(topology, workers, found):
    assert list(all_three(Team(topology=topology, workers=workers, input_labels=[]))) == found


def test_a_runs_files_count_as_private():
    team = Team(topology="pipeline", workers={"a": WEB, "c": MAILER})
    assert list(all_three(team)) == ["c's tool send"]
