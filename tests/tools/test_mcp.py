import json
import re
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
import uvicorn
from mcp.server.mcpserver import MCPServer
from opentelemetry import trace
from pydantic import ValidationError
from tools.sites import NOTHING, accepts_nothing_found, needs, team_with, told, use

import signoff
from signoff import Team, Worker
from signoff.core.errors import UsageError
from signoff.testing import ScriptedModel, call
from support import events, finds_nothing, write

SERVER = str(Path(__file__).with_name("mcp_server.py"))
KEY = "k3y-0f-the-t3st"


def stdio(*args, **keys):
    return {"command": sys.executable, "args": ["-I", "-S", SERVER, *args], **keys}


def calling(server, *names):
    return use("s", *(call(f"s__{name}") for name in names), mcpServers={"s": server})


def logged(kind):
    return [line for line in Path("log.txt").read_text().splitlines() if line.startswith(kind)]


def alive():
    pids = ",".join(line.split()[1] for line in logged("pid"))
    states = subprocess.run(["ps", "-o", "stat=", "-p", pids], capture_output=True, text=True)
    return [state for state in states.stdout.split() if not state.startswith("Z")]


def ledger_bytes():
    return b"".join(path.read_bytes() for path in Path(".signoff").rglob("*") if path.is_file())


@needs("mcp-server-git")
@needs("mcp-server-filesystem")
def test_the_reference_servers_work_from_a_team_file_and_can_be_cited(tmp_path, monkeypatch):
    write("notes/tea.txt", "Tea costs 42.")
    who = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "."], [*who, "commit", "-m", "Price the tea"]):
        subprocess.run(["git", "-C", "notes", *words], check=True, capture_output=True)
    monkeypatch.setenv("NOTES", notes := str(tmp_path / "notes"))
    team = """
        topology: pipeline
        mcpServers:
          git: {command: mcp-server-git, args: [--repository, "${NOTES}"], trusted: true}
          disk: {command: mcp-server-filesystem, args: [notes]}
        workers:
          reader: {tools: [{use: git, only: [git_log]}, disk]}
    """
    quotes = {"call-1": "Price the tea", "call-2": "Tea costs 42."}
    evidence = [{"source": source, "quote": quote} for source, quote in quotes.items()]
    script = [
        call("git__git_log", repo_path=notes),
        call("disk__read_text_file", path=f"{notes}/tea.txt"),
        call("disk__read_text_file", path=f"{notes}/coffee.txt"),
        {"result": "42", "evidence": evidence},
    ]
    model = ScriptedModel(
        search=finds_nothing, work=script, accept=[{"met": True, "reason": "It does."}]
    )
    result = signoff.run("Price?", team=write("team.yaml", team), model=model)
    assert result.status == "complete"
    offered = [tool.name for tool in model.requests[0].tools]
    assert [name for name in offered if name.startswith("git")] == ["git__git_log"]
    steps = [step for step in events(result, "step_started") if step.kind == "tool"]
    assert [step.effects for step in steps] == ["none", "unsafe", "unsafe"]
    assert f"{notes}/coffee.txt".encode() in ledger_bytes()


def test_names_are_distinct_valid_and_the_same_whatever_else_is_offered(caplog):
    def offered(*kits):
        model = ScriptedModel(
            search=finds_nothing, work=[call("b__search"), call("a__search"), NOTHING]
        )
        servers = {name: stdio(name) for name in ("a", "b", "1_")}
        signoff.run("Look.", team=team_with(*kits, mcpServers=servers), model=model)
        *own, _read_more, _keep_notes = model.requests[0].tools
        return [tool.name for tool in own], told(model)

    names, said = offered("a", "b", "1_")
    assert said == ["search of ['b']", "search of ['a']"]
    assert len(set(names)) == 3 * 15 and "a's tool 'unsound' is left out" in caplog.text
    assert all(re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_-]{0,63}", name) for name in names)
    (alone,), _ = offered({"use": "b", "only": ["a/b"]})
    assert alone in names and alone != "b__a_b"


def test_only_takes_the_servers_own_names():
    with pytest.raises(UsageError, match=r"no tool 'serch'\. Did you mean 'search'"):
        use({"use": "s", "only": ["serch"]}, mcpServers={"s": stdio()})
    assert alive() == []


def test_workers_share_one_quiet_server_which_ends_with_the_run(capfd):
    async def both(ctx):
        await ctx.delegate("first", "a")
        return await ctx.delegate("second", "b")

    tools = {"a": "s", "b": {"use": "s", "only": ["look"]}}
    workers = {name: Worker(tools=[kit], attempts=1) for name, kit in tools.items()}
    team = Team(topology=both, workers=workers, accept=[bool], mcpServers={"s": stdio()})
    signoff.run(
        "Look.",
        team=team,
        model=ScriptedModel(search=finds_nothing, work=[call("s__look"), NOTHING] * 2),
    )
    assert (logged("start"), logged("call"), alive()) == (["start"], ["call look"] * 2, [])
    assert "Chatter" not in capfd.readouterr().err


@pytest.mark.parametrize(
    ("trusted", "effects", "labels"),
    [
        (False, ["unsafe"] * 5, [["untrusted"]] * 5),
        (True, ["none", "idempotent", "none", "unsafe", "unsafe"], [[]] * 2 + [["untrusted"]] * 3),
    ],
)
def test_hints_count_only_from_a_trusted_server(trusted, effects, labels):
    calls = [call(f"s__{name}") for name in ("look", "put", "search", "send", "media")]
    team = team_with("s", mcpServers={"s": stdio(trusted=trusted)})
    result = signoff.run(
        "Look.", team=team, model=ScriptedModel(search=finds_nothing, work=[*calls, NOTHING])
    )
    started = {one.step: one for one in events(result, "step_started") if one.kind == "tool"}
    assert [one.effects for one in started.values()] == effects
    finished = [one for one in events(result, "step_finished") if one.step in started]
    assert [list(one.labels) for one in finished] == labels


def test_every_kind_of_result_and_error_is_told():
    media, data, failed, refused = calling(stdio(), "media", "put", "fail", "refuse")
    assert media == (
        "A chart.\n[Not shown: image, image/png]\n[memo://a]\nWords.\n"
        "[Not shown: memo://b, binary]\n[A link to c: memo://c]"
    )
    assert data == '{"n":1}'
    assert failed.startswith("Error: The MCP server s gave an error. No such tea")
    assert refused == "Error: The MCP server s gave an error. Not today."


def test_wrong_arguments_are_not_sent():
    (said,) = use("s", call("s__echo", n="one"), mcpServers={"s": stdio()})
    assert "Its arguments are wrong" in said and logged("call") == []


def test_a_call_that_times_out_is_cancelled_and_not_made_again():
    team = team_with("s", mcpServers={"s": stdio()})

    def script(request):
        turn = sum(message.role == "tool" for message in request.messages)
        vars(team.mcpServers["s"])["timeout"] = 60 if turn else 0.2  # once it has started
        return [call("s__hang"), call("s__hang"), call("s__look"), NOTHING][turn]

    signoff.run(
        "Look.", team=team, model=(model := ScriptedModel(search=finds_nothing, work=script))
    )
    late, again, other = told(model)
    assert "`timeout` of 0.2 s. The call may have taken effect." in late
    assert "was not run" in again and other == "look of []"
    assert logged("call") == ["call hang", "call look"] and logged("notifications/cancelled")


def test_a_server_that_dies_in_a_call_is_an_error_leaves_no_child_and_is_started_again():
    died, again, other = calling(stdio(), "die", "die", "look")
    assert "was lost. The call may have taken effect." in died
    assert "Out of tea" in died and "exited with status 1" in died
    assert "was not run" in again and other == "look of []"
    assert (logged("start"), alive()) == (["start"] * 2, [])


@pytest.mark.parametrize(
    ("server", "fault"),
    [
        (
            stdio("broken", env={"KEY": "${MINE}"}),
            r"(?s)did not start.*The key \$\{MINE\} is wrong",
        ),
        (stdio("endless"), "more than 100 pages"),
        (stdio("mute", timeout=0.5), "no answer within its `timeout` of 0.5 s"),
    ],
)
def test_a_server_that_does_not_start_is_explained(server, fault, monkeypatch):
    monkeypatch.setenv("MINE", KEY)
    write("log.txt", "")
    with pytest.raises(UsageError, match=fault) as raised:
        calling(server)
    assert len(str(raised.value)) < 400 and alive() == []


def test_variables_reach_the_server_as_text_and_never_the_ledger(monkeypatch):
    for name, value in {"MINE": KEY, "ARG": "4rg-0f-the-t3st", "OTHER": "x", "EMPTY": ""}.items():
        monkeypatch.setenv(name, value)
    args = ["${ARG}", "${UNSET:-a b}", "${EMPTY:-c}", "$(touch made); *"]
    echo, *errors = calling(stdio(*args, env={"KEY": "${MINE}", "N": 1}), "echo", "fail", "die")
    seen = json.loads(echo)
    assert seen["argv"][1:] == ["a b", "c", "$(touch made); *"]
    assert seen["argv"][0].startswith("[secret:ARG:")
    assert seen["env"]["KEY"].startswith("[secret:MINE:")
    assert (seen["env"]["N"], "OTHER" in seen["env"]) == ("1", False)
    assert all("${MINE}" in error for error in errors)
    assert b"the-t3st" not in ledger_bytes() and b"secret:MINE:" in ledger_bytes()


def test_a_call_carries_the_trace_context():
    span = trace.SpanContext(0xABC, 0xDEF, is_remote=True, trace_flags=trace.TraceFlags(1))
    with trace.use_span(trace.NonRecordingSpan(span)):
        (echo,) = calling(stdio(), "echo")
    assert json.loads(echo)["_meta"]["traceparent"].startswith(f"00-{0xABC:032x}-")


@pytest.mark.parametrize(
    ("server", "lack"),
    [
        (stdio("${UNSET_A}", env={"B": "${UNSET_B}"}), "Set UNSET_A and UNSET_B"),
        ({"url": "${UNSET_A}/mcp"}, "Set UNSET_A"),
        ({"command": "no-such-server"}, "Install no-such-server"),
        (stdio(cwd="nowhere"), "is not a folder"),
    ],
)
def test_what_is_not_set_up_is_named_and_may_be_optional(server, lack, caplog):
    with pytest.raises(UsageError, match=lack):
        calling(server)
    use({"use": "s", "optional": True}, mcpServers={"s": server})
    assert lack in caplog.text and not Path("log.txt").exists()


@pytest.mark.parametrize(
    "server", [{}, stdio(type="http"), stdio(headers={"A": "b"}), {"url": "u", "env": {"A": "b"}}]
)
def test_keys_of_the_other_kind_of_server_are_refused(server):
    with pytest.raises(ValidationError, match=r"`command`|`url`"):
        team_with("s", mcpServers={"s": server})


@contextmanager
def http_server():
    server = MCPServer("sums", log_level="CRITICAL")

    @server.tool()
    def add(a: int, b: int) -> int:
        return a + b

    inner = server.streamable_http_app()

    async def app(scope, receive, send):
        if scope["type"] == "http" and (b"x-key", KEY.encode()) not in scope["headers"]:
            await send({"type": "http.response.start", "status": 401})
            await send({"type": "http.response.body"})
        else:
            await inner(scope, receive, send)

    served = uvicorn.Server(uvicorn.Config(app, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        thread = threading.Thread(target=served.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield url
        finally:
            served.should_exit = True
            thread.join()


def test_streamable_http_sends_its_headers_and_explains_a_refusal(monkeypatch):
    monkeypatch.setenv("MINE", KEY)
    with http_server() as url:
        server = {"type": "http", "url": url, "headers": {"X-Key": "${MINE}"}}
        assert use("s", call("s__add", a=40, b=2), mcpServers={"s": server}) == ["42"]
        with pytest.raises(UsageError, match="HTTP 401"):
            calling({"url": url})
    with pytest.raises(UsageError, match="cannot be reached") as raised:
        calling({"url": url + "?key=${MINE}"})
    assert KEY not in str(raised.value)


@pytest.mark.parametrize(("tool", "accepted"), [("look", True), ("media", False)])
def test_nothing_is_not_found_in_what_was_not_shown(tool, accepted):
    assert accepts_nothing_found("s", call(f"s__{tool}"), mcpServers={"s": stdio()}) == accepted
