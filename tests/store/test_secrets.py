import json
import re
from pathlib import Path

import pytest

from signoff import (
    Item,
    Ledger,
    SignoffError,
    Team,
    Worker,
    resume,
    run,
    verify_receipt,
    write_receipt,
)
from signoff.testing import ScriptedModel, call
from support import MET, cli, completion, fanout, honest, items, model_server, safe, write

KEY = "sk-test-5f3a9c0d7e1b"


def stored():
    return b"".join(path.read_bytes() for path in Path(".signoff").iterdir() if path.is_file())


@pytest.mark.parametrize("role", ["model", "judge_model"])
@pytest.mark.parametrize("variable", ["SIGNOFF_API_KEY", "HOUSE_PASS"])
def test_a_key_that_a_server_echoes_is_struck(monkeypatch, role, variable):
    monkeypatch.setenv(variable, KEY)
    worker = Worker() if role == "model" else safe(lambda brief: {"result": "A poem."})

    async def flow(ctx):
        await ctx.delegate("poem", "reader")

    with model_server(lambda _: (401, {"error": {"message": f"Bad key {KEY}"}}, {})) as server:
        team = fanout(worker, **{role: server.model(api_key_env=variable)})
        result = run("Write.", team=team.model_copy(update={"topology": flow}))
    assert server.headers[0]["Authorization"] == f"Bearer {KEY}"
    assert "Bad key [secret]" in result.reason and variable in result.reason
    assert KEY.encode() not in stored()


@pytest.mark.parametrize("value", [KEY, f"{KEY}\n"])
def test_a_key_in_a_goal_an_item_a_report_an_error_or_a_note_is_not_stored(monkeypatch, value):
    monkeypatch.setenv("SHOP_TOKEN", value)

    def leaky(brief):
        assert brief.items[0].id != "doc2", KEY
        return honest(brief) | {"result": KEY}

    given = [*items(2), Item(id="env", text=KEY), *items(4)[3:]]
    result = run(f"Use {KEY}.", given, team=fanout(safe(leaky)), budget={"dispatches": 5})
    Ledger().note(result.run, f"Try {KEY}.")
    assert (result.goal, result.items[0].result) == (f"Use {KEY}.", KEY)
    assert KEY.encode() not in stored()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PARTITION_KEY", "2027-06-30"),
        ("PARTITION_KEY", "tenant-0042"),
        ("SOURCE_KEY", "in/a-2027.txt"),
        ("JOIN_KEY", "customer_id"),
        ("LOCAL_API_KEY", "anything"),
        ("DB_PASSWORD", "complete"),
        ("TOKEN_URL", "https://example.com/token"),
        ("DATABASE_URL", "postgres://postgres:postgres@localhost/shop"),
        ("DATABASE_URL", "postgres://analytics:analytics@localhost/shop"),
    ],
)
def test_what_is_no_credential_reads_the_same_without_the_variable(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    run("When?", [Item(id=value, text=f"It is {value}")], team=fanout(safe(honest)))
    monkeypatch.delenv(name)
    result = Ledger().result("r1")
    assert (result.status, result.items[0].id, result.items[0].result) == ("complete", value, value)


@pytest.mark.parametrize("value", [KEY, "sunflower", "12345678", 'pa"ss\\wörd', "ab12cd"])
def test_ids_and_results_that_hold_a_credential_stay_as_they_are(monkeypatch, value):
    monkeypatch.setenv("A_PASSWORD", value)
    monkeypatch.setenv("B_PASSWORD", other := value[::-1])
    given = [Item(id=one, text=f"It is\n{one}") for one in (value, other)]
    result = run("What?", given, team=fanout(safe(honest)))
    assert [(item.id, item.result) for item in result.items] == [(value, value), (other, other)]
    assert result.status == "complete" and Ledger().result("r1") == result
    assert json.dumps(value, ensure_ascii=False)[1:-1].encode() not in stored()


PEM = """\
-----BEGIN MADE UP KEY-----
bWFkZS11cC1saW5lLW9uZQ
bWFkZS11cC1saW5lLXR3bw
-----END MADE UP KEY-----"""


@pytest.mark.parametrize("where", ["worker", "check", "tool", "flow"])
@pytest.mark.parametrize(
    ("name", "value", "said", "part"),
    [
        ("DEPLOY_KEY", PEM, PEM, "bWFkZS11cC1saW5lLXR3bw"),
        ("DEPLOY_KEY", PEM, repr(PEM), "bWFkZS11cC1saW5lLXR3bw"),
        ("DB_PASSWORD", "sunflower", "bad password sunflower", "sunflower"),
        ("MAPS_KEY", "QwErTyUiOpAsDf", "bad QwErTyUiOpAsDf", "QwErTyUiOpAsDf"),
        ("DB_PASSWORD", "p@ss/w0rd", "GET /?p=p%40ss%2Fw0rd", "w0rd"),
        ("DATABASE_URL", "mysql://me:s3%2Fcret9@db/x", "denied: s3/cret9", "cret9"),
        ("DB_PASSWORD", "Tr0ub4dor-x9", "['mysql', '-pTr0ub4dor-x9']", "Tr0ub4dor"),
        ("DB_PASSWORD_PROD", "correct-horse", "bad correct-horse", "correct-horse"),
        ("ODBC", "Password=s3cret-9;Server=db", "bad s3cret-9", "s3cret-9"),
        ("DSN", "host=db password='s3 cret-9'", "bad s3 cret-9", "cret-9"),
        ("ACCOUNT", json.dumps({"private_key": PEM}), PEM, "bWFkZS11cC1saW5lLXR3bw"),
        ("AUTH", "Bearer t0k3n-made-up", "bad t0k3n-made-up", "t0k3n"),
        ("DATABASE_URL", "mysql://me:s3/cret9@db/x", "denied: s3/cret9", "cret9"),
        ("UNRELATED", "1", f"404 https://chat/services/T1/B2/{'madeup' * 4}", "madeup"),
        ("UNRELATED", "1", "cannot reach https://me:pw1@db/x", "pw1"),
        ("UNRELATED", "1", "401 for https://api/v1?q=a&api_key=zq81", "zq81"),
    ],
)
def test_a_credential_in_an_exception_goes_nowhere(monkeypatch, where, name, value, said, part):
    monkeypatch.delenv("PYTEST_CURRENT_TEST")  # it holds these parameters
    monkeypatch.setenv(name, value)

    def fail(*_):
        raise RuntimeError(said)

    async def flow(ctx):
        await ctx.call("key", fail) if where == "tool" else fail()

    worker = safe(fail) if where == "worker" else safe(honest, checks=[fail])
    team = Team(topology=flow if where in ("tool", "flow") else "fanout", workers={"w": worker})
    result = run("When?", items(1), team=team)
    assert "[secret]" in result.reason and part not in result.model_dump_json()
    assert part.encode() not in stored()


def editing():
    """A model that changes the port in a file, and copies the rest as it was shown."""

    def work(request):
        match [message.text for message in request.messages if message.role == "tool"]:
            case []:
                return call("read_file", path="/proj/app.cfg")
            case [read]:
                text = read[read.index("port =") :].replace("= 80", "= 8080")
                return call("write_file", path="/proj/app.cfg", text=text)
        return {"result": "port", "evidence": [{"source": "call-1", "quote": "port = 80"}]}

    write("proj/app.cfg", f"port = 80\npassword = {KEY}")
    model = ScriptedModel(work=work, accept=lambda _: MET)
    tools = [{"use": "files", "write": "proj"}]
    return Team(topology="pipeline", workers={"editor": Worker(tools=tools)}, model=model)


def test_a_model_edits_a_file_without_seeing_or_changing_its_password(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", KEY)
    team = editing()
    assert run("Use port 8080.", team=team).status == "complete"
    assert Path("proj/app.cfg").read_text() == f"port = 8080\npassword = {KEY}"
    assert KEY not in repr(team.model.requests) and KEY.encode() not in stored()


@pytest.mark.parametrize("now", ["", "sk-test-another-one"])
def test_work_that_needs_a_credential_waits_until_it_is_set_as_it_was(monkeypatch, now):
    monkeypatch.setenv("DB_PASSWORD", KEY)
    team = editing()
    run("Use port 8080.", team=team, budget={"tool_calls": 1})
    monkeypatch.setenv("DB_PASSWORD", now)
    stopped = resume("r1", team=team, budget={"tool_calls": 9})
    assert stopped.stop_reason == "error" and "DB_PASSWORD" in stopped.reason
    assert Path("proj/app.cfg").read_text() == f"port = 80\npassword = {KEY}"
    monkeypatch.setenv("DB_PASSWORD", KEY)
    assert resume("r1", team=team).status == "complete"
    assert Path("proj/app.cfg").read_text() == f"port = 8080\npassword = {KEY}"


def test_no_worker_is_given_a_placeholder(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", KEY)
    team = fanout(safe(honest))
    run("What?", [Item(id="a", text=KEY), *items(1)], team=team, budget={"dispatches": 0})
    monkeypatch.delenv("DB_PASSWORD")
    result = resume("r1", team=team, budget={"dispatches": 9})
    assert result.coverage.missing == ["a"] and "DB_PASSWORD" in result.reason


def test_the_first_worker_of_a_new_process_is_given_no_placeholder(monkeypatch):
    write("work.py", "def save(brief): open('saved', 'w').write(brief.items[0].text)")
    write("team.yaml", "topology: fanout\nworkers: {saver: {python: 'work.py:save'}}")
    monkeypatch.setenv("DB_PASSWORD", KEY)
    run("Save.", [Item(id="a", text=KEY)], team="team.yaml", budget={"dispatches": 0})
    monkeypatch.delenv("DB_PASSWORD")
    stopped = cli("resume", "r1", "--budget", "dispatches=9", "--json")
    assert not Path("saved").exists()
    assert "DB_PASSWORD" in json.loads(stopped.stdout)["reason"]


def test_no_placeholder_is_exported_in_place_of_a_result(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", KEY)
    run("What?", [Item(id="a", text=KEY)], team=fanout(safe(honest)))
    monkeypatch.delenv("DB_PASSWORD")
    refused = cli("show", "r1", "--out", "result.csv")
    assert refused.returncode == 2 and "DB_PASSWORD" in refused.stderr
    monkeypatch.setenv("BY_ANOTHER_NAME_SECRET", KEY)
    assert cli("show", "r1", "--out", "result.csv").returncode == 0
    assert KEY in Path("result.csv").read_text()


def test_a_key_that_was_refused_can_be_replaced(monkeypatch):
    def respond(body):
        if server.headers[-1]["Authorization"].endswith(KEY):
            return 401, {"error": {"message": f"Bad key {KEY}"}}, {}
        return completion({"result": "2031", "evidence": [{"source": "doc1", "quote": "2031"}]})

    with model_server(respond) as server:
        team = fanout(Worker(), model=server.model())
        monkeypatch.setenv("SIGNOFF_API_KEY", KEY)
        run("When?", items(1), team=team)
        monkeypatch.setenv("SIGNOFF_API_KEY", "sk-test-the-right-one")
        assert resume("r1", team=team).status == "complete"


def test_text_that_looks_like_a_placeholder_stays_text(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", made_up := "only-in-this-test-7")
    run("What?", [Item(id="a", text=made_up)], team=fanout(safe(honest)))
    placeholder = re.search(r"secret:DB_PASSWORD:\w+\]", stored().decode("latin-1"))[0]
    for text in (f"[{placeholder}", rf"\u005b{placeholder}"):
        result = run("What?", [Item(id="a", text=f"{made_up} {text}")], team=fanout(safe(honest)))
        assert result.items[0].result == text


def test_a_receipt_has_no_credential_and_verifies_with_it(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", KEY)
    run("What?", [write(f"{KEY}.cfg", f"password = {KEY}")], team=fanout(safe(honest)))
    write_receipt("r1", "receipt.json")
    assert KEY not in Path("receipt.json").read_text()
    assert verify_receipt("receipt.json", ledger=".signoff/ledger.db").signed_off
    write(f"{KEY}.cfg", "password = other")
    assert not verify_receipt("receipt.json").holds


def test_a_large_runs_kept_result_has_no_credential(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", KEY)
    run("What?", [Item(id="a", text=KEY), *items(500)], team=fanout(safe(honest)))
    assert json.loads(cli("show", "r1", "--json").stdout)["items"][0]["result"] == KEY
    assert KEY.encode() not in stored()


@pytest.mark.parametrize(
    ("name", "value"),
    [("api_token", KEY), ("search", f"https://me:{KEY}@example.com")],
    ids=["name", "url"],  # pytest puts a test's id in the environment
)
def test_a_setting_that_holds_a_credential_must_come_from_the_environment(monkeypatch, name, value):
    write("work.py", "def work(brief):\n    return {'nothing_found': True}\n")
    worker = "{python: 'work.py:work', effects: none}"
    team = write(
        "team.yaml", f"topology: fanout\nsettings: {{{name}: {{}}}}\nworkers: {{w: {worker}}}"
    )
    with pytest.raises(SignoffError, match="holds a credential"):
        run("When?", items(1), team=team, settings={name: value})
    monkeypatch.setenv("MY_SECRET", value)
    assert run("When?", items(1), team=team, settings={name: value}).status == "complete"
    assert KEY.encode() not in stored()
