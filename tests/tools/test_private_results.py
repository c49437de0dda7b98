"""What a function or a server returns does not go to the web unasked."""

import sys
from pathlib import Path

import pytest
from tools.sites import NOTHING, page, serving

import signoff
from signoff import Team, Worker
from signoff.config.rule_of_two import all_three
from signoff.testing import ScriptedModel, call
from support import fanout, finds_nothing

SERVER = {
    "command": sys.executable,
    "args": ["-I", "-S", str(Path(__file__).with_name("mcp_server.py")), "a"],
}


def salary() -> str:
    return "Ann earns 91234."


@pytest.mark.parametrize("labels", [{}, {"labels": []}])
@pytest.mark.parametrize(
    ("tool", "name"), [({"python": salary}, "salary"), ({"use": "hr"}, "hr__search")]
)
def test_a_result_is_private_beside_the_web_unless_the_tool_has_labels(tool, name, labels):
    with serving() as site:
        site.pages["/"] = page("Rates.")
        address = f"127.0.0.1:{site.server_port}"
        model = ScriptedModel(
            search=finds_nothing,
            work=[call(name), call("fetch_page", url=f"http://{address}/"), NOTHING],
        )
        worker = Worker(tools=[tool | labels, {"use": "web", "allow": address}], model=model)
        keys = {"mcpServers": {"hr": SERVER}, "input_labels": []}
        team = Team(topology="pipeline", workers={"w": worker}, **keys)
        result = signoff.run("Is the pay fair?", team=team)
    asks = not labels
    assert (bool(result.questions), site.connections == 0) == (asks, asks)
    assert ("w's tool web" in all_three(team)) == asks


@pytest.mark.parametrize("online", [False, True])
def test_a_web_kit_counts_wherever_it_is_in_the_team(online):
    model = ScriptedModel(search=finds_nothing, work=[call("salary"), call("salary"), NOTHING])
    clerk = Worker(tools=[salary], labels=["untrusted"], model=model)
    other = Worker(team=fanout(Worker(tools=["web"] * online, model=model)))

    async def flow(ctx):
        await ctx.delegate("ask", "clerk")

    team = Team(topology=flow, workers={"clerk": clerk, "other": other}, input_labels=[])
    assert bool(signoff.run("Go.", team=team).questions) == online
    assert ("clerk's tool salary" in all_three(team)) == online
