"""What callers get of cells, caveats and citations."""

import json
from base64 import b64encode
from pathlib import Path

import pytest
from inputs.test_mail import attach
from inputs.test_mail import message as mail
from server.serving import artifacts, in_thread, message, said, team_file
from server.test_mcp import finish, start, talk

from signoff.server import mcp
from signoff.testing import ScriptedModel, call
from support import write

OWN = {"source": "doc1", "quote": "Until 2031"}
WORKERS = """
def read(brief):
    item = brief.items[0]
    quotes = [{"source": item.id, "field": "year", "quote": "2031"}]
    quotes += [{"source": item.id, "field": "file", "quote": item.text.split()[-1]}]
    if "invent" in item.text:
        quotes[1]["quote"] = f"Not in {__file__}"
    return {
        "result": {"year": 2031, "file": f"unchecked {__file__}"},
        "evidence": quotes,
        "notes": {"year": f"See {__file__} and http://books.example/v1"},
        "unresolved": ["/srv/private/books/ledger.csv is stale"],
    }


def repeat(brief):
    [earlier] = brief.inputs
    return {"result": "2031", "evidence": [{"source": earlier.id, "quote": __file__}]}


async def cite(ctx):
    first = await ctx.delegate("read", "reader", items=ctx.items)
    await ctx.delegate("repeat", "repeater", inputs=[first])
    return "It is 2031 [root/repeat]."
"""
TEAM = """
topology: w.py:cite
workers:
  repeater: {python: w.py:repeat, effects: none}
  reader:
    python: w.py:read
    effects: none
    attempts: 1
    result: {type: object, properties: {year: {type: integer}, file: {type: string}}}
"""


@pytest.fixture
def team(tmp_path):
    write(tmp_path / "w.py", WORKERS)
    return str(write(tmp_path / "team.yaml", TEAM))


def is_clean(reply):
    return not any(one in json.dumps(reply) for one in (str(Path.cwd()), "/srv/", "books.example"))


def test_cells_caveats_and_citations_reach_a_caller_without_the_servers_folders(team, tmp_path):
    with in_thread(team, tmp_path) as agent:
        task = agent.send(message("Ends in 2031"))
    result = artifacts(task)["result"]
    (item,) = result["items"]
    assert item["cells"]["file"]["value"] == "unchecked …/w.py"
    assert item["cells"]["year"]["note"] == "See …/w.py and …"
    assert item["caveats"] == ["…/ledger.csv is stale"]
    assert result["citations"]["root/repeat"][0]["quote"] == "…/w.py"
    assert is_clean(task)


def test_over_mcp_an_open_cell_has_no_value_and_the_others_stay(team, tmp_path):
    async def script(client):
        texts = ("In 2031 we invent", "Ends in 2031")
        return [await finish(client, await start(client, text)) for text in texts]

    def app(host, token):
        return mcp.app(mcp.server(host, None), token)

    with in_thread(team, tmp_path, protocol="mcp", app=app) as server:
        server.url += mcp.PATH
        failed, done = talk(server, script)
    year, file = failed["items"][0]["cells"].values()
    assert (year["value"], year["support"], year["evidence"][0]["quote"]) == (
        2031,
        "copied",
        "2031",
    )
    assert (file["value"], file["status"]) == (None, "open")
    assert "unchecked" not in json.dumps(failed)
    assert (failed["citations"], [*done["citations"]]) == ({}, ["root/repeat"])
    assert is_clean([failed, done])


def test_an_item_with_an_unread_part_is_not_told_as_accepted(tmp_path):
    letter = bytes(attach(mail(), "plan.dwg", b"\0"))
    with in_thread(team_file(tmp_path), tmp_path) as agent:
        task = agent.send(message({"filename": "a.eml", "raw": b64encode(letter).decode()}))
    assert "Items accepted: 0 of 1." in said(task)
    assert "accepted" not in artifacts(task)
    assert "attachment plan.dwg" in artifacts(task)["result"]["items"][0]["caveats"][0]


def test_a_caller_gets_a_corrected_value_and_not_the_marks(tmp_path):
    with in_thread(team_file(tmp_path), tmp_path) as agent:
        task = agent.send(message("Ends in 2031", "fail now"))
        agent.ledger.mark(task["id"], "doc1", value="2035")
        result = artifacts(agent.get(task))["result"]
    assert (result["items"][0]["cells"]["result"]["value"], result["marks"]) == ("2035", [])


def test_the_place_of_a_tools_quote_has_no_folder_of_the_server(tmp_path):
    def work(request):
        if request.messages[-1].role != "tool":
            return call("look_up", path=str(tmp_path / "books.txt"))
        return {"result": "2031", "evidence": [{"source": "call-1", "quote": "Ends in 2031"}, OWN]}

    write("t.py", 'def look_up(path: str) -> str:\n    "Read."\n    return "Ends in 2031"')
    reader = "{tools: [{python: 't.py:look_up', effects: none}]}"
    team = str(write(tmp_path / "t.yaml", f"topology: fanout\nworkers:\n  reader: {reader}"))
    with in_thread(team, tmp_path, options={"model": ScriptedModel(work=work)}) as agent:
        task = agent.send(message("Until 2031"))
    (item,) = artifacts(task)["result"]["items"]
    assert "…/books.txt" in item["cells"]["result"]["evidence"][0]["where"]
    assert is_clean(task)


REQUIRES = """
async def cite(ctx):
    ctx.require(["A security review."])
    await ctx.ask("go", "Go on?")
    return await ctx.delegate("read", "reader", items=ctx.items)


def any_answer(draft):
    return True
"""


def test_a_caller_is_told_that_a_criterion_was_waived(tmp_path):
    write(tmp_path / "w.py", WORKERS + REQUIRES)
    team = str(write(tmp_path / "team.yaml", f"{TEAM}accept: [w.py:any_answer]\n"))
    with in_thread(team, tmp_path) as agent:
        task = agent.send(message("Ends in 2031"))
        agent.ledger.waive(task["id"], "root/c1", "No need.")
        agent.ledger.answer(task["id"], {"q1": "Yes."})
        assert said(agent.until(task, "COMPLETED")).endswith("Requirements waived: 1.")
