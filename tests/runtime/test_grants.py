"""With `always`, a person approves one host, tool, server or worker for the rest of a run."""

import sys
from pathlib import Path

import pytest
from tools.sites import NOTHING, needs, page, serving

from signoff import Ledger, SignoffError, Team, Tool, Worker, resume, run
from signoff.testing import ScriptedModel, call
from support import fanout, honest, items, safe

OUTWARD = {"effects": "none", "labels": ["untrusted", "acts"]}


def calling(tools, *calls, **keys):
    return fanout(Worker(tools=tools), model=ScriptedModel(work=[*calls, NOTHING]), **keys)


def always(team):
    """What the one open question offers, and the run after that has been granted."""
    (question,) = Ledger().result("r1").questions
    assert question.choices == ["approve", "deny", "always"] and question.grant in question.text
    Ledger().answer("r1", {question.id: "always"})
    return question.grant, resume("r1", team=team)


def test_a_host_is_approved_once_and_another_host_is_not():
    with serving() as one, serving() as other:
        one.pages["/"] = page("Rates.")
        urls = [one.url, f"{one.url}/?q=2", f"http://{one.host}@{other.host}/?pay=7"]
        kit = {"use": "web", "allow": [one.host, other.host]}
        team = calling([kit], *(call("fetch_page", url=url) for url in urls))
        run("When?", items(1), team=team)
        grant, result = always(team)
    assert (grant, len(one.requests), other.connections) == (f"the host {one.host}", 2, 0)
    assert [question.grant for question in result.questions] == [f"the host {other.host}"]


@needs("chromium")
def test_the_browser_may_act_only_on_pages_of_an_approved_host():
    with serving() as one, serving() as other:
        one.pages["/"] = page(f"<a href={other.url}>Away</a>")
        other.pages["/"] = page("<input aria-label=Pay>")
        calls = [
            call("open_page", url=one.url),
            call("click", name="Away"),
            call("type_text", name="Pay", text="7"),
        ]
        team = calling([{"use": "browser", "allow": [one.host, other.host]}], *calls)
        run("When?", items(1), team=team)
        _, result = always(team)
    (question,) = result.questions
    assert "type_text" in question.text and question.grant == f"the host {other.host}"


def test_an_mcp_server_is_approved_with_all_of_its_tools():
    script = Path(__file__).parents[1] / "tools" / "mcp_server.py"
    servers = {
        name: {"command": sys.executable, "args": ["-I", "-S", str(script)]} for name in "ab"
    }
    calls = [call("a__echo"), call("a__media"), call("b__echo")]
    team = calling(["a", "b"], *calls, mcpServers=servers)
    run("When?", items(1), team=team)
    grant, result = always(team)
    assert (grant, result.spent.tool_calls) == ("the MCP server a", 2)
    assert [question.grant for question in result.questions] == ["the MCP server b"]


def test_a_tool_is_approved_for_this_run_alone_and_no_other_tool_with_it():
    sent = []

    def post(text: str):
        sent.append(text)

    def mail(text: str):
        sent.append(text)

    def team():
        tools = [Tool(python=post, **OUTWARD), Tool(python=mail, **OUTWARD)]
        return calling(
            tools, call("post", text="a"), call("post", text="b"), call("mail", text="c")
        )

    run("When?", items(1), team=(first := team()))
    grant, result = always(first)
    assert (grant, result.status, sent) == ("the tool post of reader", "blocked", ["a", "b"])
    assert run("Again?", items(1), team=team()).spent.tool_calls == 0


def test_one_answer_settles_the_other_questions_that_it_covers_but_no_denial():
    team = fanout(safe(honest, labels=["untrusted", "acts"]), concurrency=1)
    assert len(run("When?", items(3), team=team).questions) == 3
    Ledger().answer("r1", {"q1": "deny", "q2": "always"})
    waiting = Ledger().result("r1")
    assert (waiting.status, waiting.questions) == ("blocked", [])
    with pytest.raises(SignoffError, match="the worker reader is approved"):
        Ledger().answer("r1", {"q3": "deny"})
    assert resume("r1", team=team).coverage.missing == ["doc1"]


def test_an_approval_that_the_team_asks_for_is_for_one_action_only():
    team = fanout(safe(honest, labels=["untrusted", "acts"], approval=True))
    (question,) = run("When?", items(1), team=team).questions
    assert (question.grant, question.choices) == (None, ["approve", "deny"])
    with pytest.raises(SignoffError, match="approve or deny, not 'always'"):
        Ledger().answer("r1", {"q1": "always"})


def test_a_flows_own_call_can_be_approved_for_the_run():
    sent = []

    async def flow(ctx):
        text = ctx.read("doc1").text
        for key in "ab":
            await ctx.call(key, Tool(python=lambda text: sent.append(text), **OUTWARD), text=text)
        await ctx.delegate("read", "reader", items=ctx.items)

    team = Team(topology=flow, workers={"reader": safe(honest)})
    run("When?", items(1), team=team)
    assert (always(team)[1].status, len(sent)) == ("complete", 2)


def test_a_nested_teams_server_is_not_another_teams_of_the_same_name():
    script = Path(__file__).parents[1] / "tools" / "mcp_server.py"
    server = {"command": sys.executable, "args": ["-I", "-S", str(script)]}
    inner = {
        name: calling(["chat"], call("chat__echo"), mcpServers={"chat": server}) for name in "ab"
    }
    team = Team(topology="fanout", workers={name: Worker(team=one) for name, one in inner.items()})
    grants = {question.grant for question in run("When?", items(2), team=team).questions}
    assert grants == {"the MCP server chat of a", "the MCP server chat of b"}
