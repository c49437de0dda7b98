"""The MCP server, called with the official client."""

import asyncio
import json
import os
import signal
import subprocess
import threading
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from server.serving import PATIENCE, as_command, eventually, in_thread, team_file

from signoff import Ledger
from signoff.core.errors import UsageError
from signoff.models.local import Local
from signoff.server import mcp
from support import SIGNOFF, cli, write


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mcp").resolve()
    for name in ("files/a.txt", "files/old/b.txt", "files/.env", "private.txt"):
        write(folder / name, "Ends in 2031")
    (folder / "files/linked").mkdir()
    (folder / "files/linked/c.txt").symlink_to(folder / "private.txt")
    (folder / "files/blob.bin").write_bytes(b"\0\1")

    def app(host, token):
        return mcp.app(mcp.server(host, folder / "files"), token)

    with in_thread(team_file(folder), folder, protocol="mcp", app=app) as server:
        server.url += mcp.PATH
        yield server


@asynccontextmanager
async def over_http(server, **options):
    headers = {"Authorization": f"Bearer {server.token}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=PATIENCE, trust_env=False) as http,
        Client(streamable_http_client(server.url, http_client=http), **options) as client,
    ):
        yield client


def talk(server, script, **options):
    async def connected():
        async with over_http(server, **options) as client:
            return await script(client)

    return asyncio.run(connected())


async def call(client, tool, **arguments):
    """What it gave, or its error's text."""
    result = await client.call_tool(tool, arguments)
    return result.content[0].text if result.is_error else result.structured_content


async def start(client, *texts, goal="Find the years.", **more):
    items = [{"id": f"doc{n}", "text": text} for n, text in enumerate(texts, 1)]
    return (await call(client, "start_run", goal=goal, items=items, **more))["run"]


async def finish(client, run):
    await call(client, "follow_run", run=run)
    return await call(client, "get_result", run=run)


def test_its_tools_say_what_they_do_and_none_approves_or_waives(served):
    tools = talk(served, lambda client: client.list_tools()).tools
    hints = {
        tool.name: (hint.read_only_hint, hint.destructive_hint, hint.idempotent_hint)
        for tool in tools
        if (hint := tool.annotations)
    }
    assert hints == {
        "start_run": (False, False, False),
        "follow_run": (True, None, None),
        "get_result": (True, None, None),
        "answer_question": (False, False, True),
        "cancel_run": (False, True, True),
    }
    assert "reader: Read one lease." in tools[0].description


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_partial_run_cannot_be_taken_for_done(served, mode):
    async def script(client):
        return await finish(client, await start(client, "in 2031", "fail now"))

    result = talk(served, script, mode=mode)
    assert (result["status"], result["signed_off"], result["answer"]) == ("partial", False, None)
    assert result["stop_reason"] == "attempts_exhausted"
    assert "NOT done" in result["next_step"]
    assert "2031" in result["accepted_so_far"]
    assert [item["status"] for item in result["items"]] == ["missing", "accepted"]
    assert "/srv/private" not in json.dumps(result)


def test_items_come_by_the_page_and_a_key_gives_the_same_run(served):
    async def script(client):
        run = await start(client, *["in 2031"] * 51, key="monday")
        assert await start(client, *["in 2031"] * 51, key="monday") == run
        other = await client.call_tool("start_run", {"goal": "Another.", "key": "monday"})
        assert "a request with other content" in other.content[0].text
        first = await finish(client, run)
        return first, await call(client, "get_result", run=run, offset=first["next_offset"])

    first, second = talk(served, script)
    assert (first["signed_off"], len(first["items"])) == (True, 50)
    assert ([item["id"] for item in second["items"]], second["next_offset"]) == (["doc51"], None)


def test_a_wait_is_bounded_and_tells_of_progress(served, tmp_path):
    heard = []

    async def progress(done, total, message):
        heard.append((done, total))
        if done == 1:
            (tmp_path / "go").touch()

    async def script(client):
        run = await start(client, "in 2031", "wait go", goal=f"Read at {tmp_path}")
        early = await call(client, "follow_run", run=run, seconds=0.05)
        late = await client.call_tool("follow_run", {"run": run}, progress_callback=progress)
        return early["next_step"], late.structured_content["status"]

    assert talk(served, script) == ("Call follow_run.", "complete")
    assert heard[-2:] == [(1, 2), (2, 2)]


def test_it_answers_a_clarification_and_never_an_approval(served):
    async def script(client):
        run = await start(client, "ask 1", "risk 2032")
        blocked = await call(client, "follow_run", run=run)
        ids = {question["kind"]: question["id"] for question in blocked["questions"]}

        async def answer(kind, text):
            return await call(client, "answer_question", run=run, question=ids[kind], answer=text)

        assert "for the server's operator" in await answer("approval", "approve")
        for _ in range(2):
            assert (await answer("clarification", "2031"))["run"] == run
        assert "no open question" in await answer("clarification", "1999")
        assert "Only the person" in (await call(client, "follow_run", run=run))["next_step"]
        served.ledger.answer(run, {ids["approval"]: "approve"})
        return await finish(client, run)

    assert [item["result"] for item in talk(served, script)["items"]] == ["2031", "2032"]


def test_it_cancels(served):
    async def script(client):
        run = await start(client, "wait never")
        assert "There is no run 'r1'" in await call(client, "cancel_run", run="r1")
        return [(await call(client, "cancel_run", run=run))["status"] for _ in range(2)]

    assert talk(served, script) == ["canceled"] * 2


def test_it_reads_files_only_in_the_folder_that_the_operator_named(served):
    folder = served.ledger.location.parent
    refusals = {
        "../private.txt": "outside",
        str(folder / "private.txt"): "outside",
        "*/../../private.txt": "outside",
        ".env": "hidden",
        "linked": "a link that leads outside",
        "nothing.txt": "No file matches",
    }

    async def script(client):
        for path, refusal in refusals.items():
            assert refusal in await call(client, "start_run", goal="Read.", paths=[path])
        return await finish(client, await start(client, paths=["*.txt", str(folder / "files/old")]))

    result = talk(served, script)
    assert [item["id"] for item in result["items"]] == ["a.txt", "old/b.txt"]
    assert result["signed_off"]


def test_the_command_over_http_needs_the_token_and_reads_no_files_by_default(tmp_path):
    async def script(client):
        refusal = await call(client, "start_run", goal="Read.", paths=["leases.yaml"])
        return refusal, await finish(client, await start(client, "in 2031"))

    with as_command(tmp_path, "mcp", "--team", team_file(tmp_path)) as server:
        assert httpx2.post(server.url, json={}, trust_env=False).status_code == 401
        refusal, result = talk(server, script)
    assert "reads no files" in refusal
    assert result["signed_off"]


def test_no_client_waits_for_the_embedded_model_and_one_run_loads_it(tmp_path, monkeypatch):
    loads, loaded = [], threading.Event()

    async def load(model):
        loads.append(model)
        await asyncio.to_thread(loaded.wait, PATIENCE)

    def app(host, token):
        return mcp.app(mcp.server(host, None), token)

    async def script(client):
        runs = [await start(client, "in 2031"), await start(client, "in 2032")]
        waiting = await call(client, "follow_run", run=runs[1], seconds=0.3)
        assert (waiting["status"], len(loads)) == ("queued", 1)
        loaded.set()
        return [(await finish(client, run))["status"] for run in runs]

    # The route gives the model's worker nothing to do, but its model is opened all the same.
    more = "  spare: {job: Wait., model: 'local:made/up'}\nroute: {'*': reader}"
    team, how = team_file(tmp_path, more=more), {"protocol": "mcp", "app": app, "lazy_model": True}
    monkeypatch.setattr("signoff.models.local.find_spec", lambda _: None)
    with (
        pytest.raises(UsageError, match="needs the extra `local`"),
        in_thread(team, tmp_path, **how),
    ):
        pass
    monkeypatch.setattr("signoff.models.local.find_spec", lambda name: name)
    monkeypatch.setattr(Local, "open", load)
    with in_thread(team, tmp_path, **how) as server:
        assert not loads
        server.url += mcp.PATH
        assert talk(server, script) == ["complete"] * 2


def test_over_stdio_only_the_protocol_is_on_stdout_and_a_run_outlives_the_server(tmp_path):
    words = [*SIGNOFF, "mcp", "--team", team_file(tmp_path)]
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    hello["clientInfo"] = {"name": "test", "version": "1"}
    job = {"goal": f"Read at {tmp_path}", "items": [{"id": "doc1", "text": "wait go"}]}
    requests = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "start_run", "arguments": job}},
    ]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(words, text=True, **pipes) as process:
        for request in requests:
            print(json.dumps({"jsonrpc": "2.0", **request}), file=process.stdin, flush=True)
        eventually((tmp_path / "calls").exists)
        lines = [process.stdout.readline(), process.stdout.readline()]
        process.send_signal(signal.SIGTERM)
        assert process.wait(PATIENCE) == 130
        assert [json.loads(line)["id"] for line in [*lines, *process.stdout]] == [1, 2]
        assert "Reading doc1" in process.stderr.read()

    ended = cli(*words[len(SIGNOFF) :], stdin=subprocess.DEVNULL)
    assert (ended.returncode, ended.stdout) == (0, "")
    assert "prints as it loads" in ended.stderr

    async def again():
        server = StdioServerParameters(command=words[0], args=words[1:], env=dict(os.environ))
        async with Client(server, read_timeout_seconds=PATIENCE) as client:
            (tmp_path / "go").touch()
            return await finish(client, *Ledger().runs())

    assert asyncio.run(again())["status"] == "complete"
