"""The API as a promise: its document, its guard, and the command that serves it."""

import os
import re
import subprocess
import zipfile
from typing import get_args
from urllib.parse import quote

import pytest
from jsonschema import Draft202012Validator
from server.dashboard.desks import Desk, team_file, upload
from server.serving import CALLERS_TOKEN, as_command, in_thread
from services import PASSWORD, needs_postgres, postgres

from signoff.core.errors import UsageError
from signoff.evals import evaluate
from signoff.server import app, http
from signoff.server.dashboard import page
from signoff.server.dashboard.history import Kind
from signoff.store.postgres import session
from support import PROJECT


@pytest.fixture(scope="module")
def document(desk):
    return desk.get("/openapi.json")


def operations(document):
    return {(how.upper(), path) for path, ways in document["paths"].items() for how in ways}


def test_the_document_and_the_manual_have_every_route_and_no_other(document):
    served = {
        (method, route.path_format)
        for router in app.ROUTERS
        for route in router.routes
        for method in route.methods - {"HEAD"}
    }
    assert operations(document) == served
    served.add(("GET", "/api/openapi.json"))
    manual = (PROJECT / "docs" / "dashboard.md").read_text()
    assert set(re.findall(r"^\| `(GET|POST|PUT|DELETE) (\S+)`", manual, re.MULTILINE)) == served
    for path, ways in document["paths"].items():
        for way in ways.values():
            named = [one["name"] for one in way.get("parameters", ()) if one["in"] == "path"]
            assert named == re.findall(r"\{(\w+)\}", path) and way["description"]


def test_every_reply_fits_its_schema(desk, document, refund):
    runs = [refund, desk.run("slip in 2031", "invent it")]
    given = {"item": "doc2", "field": "result", "name": "doc2", "search": "it", "id": "x"}
    checked = set()
    for run in runs:
        task = quote(desk.rows(f"/runs/{run}/tasks")[0]["id"], safe="")
        for path, ways in document["paths"].items():
            replies = ways.get("get", {}).get("responses", {})
            if "application/json" in replies.get("200", {}).get("content", ()):
                names = [
                    one["name"]
                    for one in ways["get"].get("parameters", ())
                    if one["required"] and one["in"] == "query"
                ]
                query = {name: value for name, value in given.items() if name in names}
                response = desk.http.get(
                    path.format(run=run, task=task, id="none", page=1), params=query
                )
                reply = replies["200" if response.status_code == 200 else "default"]
                schema = reply["content"]["application/json"]["schema"]
                Draft202012Validator(document | schema).validate(response.json())
                checked.add((path, response.status_code))
    assert {path for path, _ in checked if (path, 200) not in checked} == {
        "/api/evals/{id}",
        "/api/runs/{run}/citation",
    }
    assert {code for _, code in checked} == {200, 404}


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Authorization": ""}, 401),
        ({"Authorization": f"Bearer {CALLERS_TOKEN}"}, 401),
        ({"Origin": "http://made-up.example"}, 403),
        ({"Host": "made-up.example"}, 403),
    ],
)
def test_no_route_is_open_to_a_stranger_or_a_caller(desk, document, refund, headers, code):
    before = desk.ledger.events(refund)
    for method, path in {*operations(document), ("GET", "/api/openapi.json")}:
        filled = path.format(run=refund, task="root", kind="json", id="e1", page=1, name="a.txt")
        assert desk.http.request(method, filled, headers=headers).status_code == code
    assert desk.ledger.events(refund) == before


def test_the_callers_token_opens_a2a_and_must_be_another(desk, monkeypatch):
    headers = {"Authorization": f"Bearer {CALLERS_TOKEN}"}
    assert desk.http.get("/a2a/rest/tasks", headers=headers).status_code == 200
    assert desk.http.get("/a2a/%2e%2e/api/runs", headers=headers).status_code == 404
    for name in ("SIGNOFF_TOKEN", "SIGNOFF_CALLER_TOKEN"):
        monkeypatch.setenv(name, CALLERS_TOKEN)
    with pytest.raises(UsageError, match="Give callers another"):
        http.callers_token()


def test_the_pages_files_are_public_under_a_strict_policy(desk):
    for path, file in page.files().items():
        response = desk.http.get(path, headers={"Authorization": ""})
        assert response.content == file.read_bytes()
        policy = response.headers["content-security-policy"]
        assert policy.startswith("default-src 'none'") and "unsafe" not in policy
        assert set(re.findall(r"https?://[\w.]+", response.text)) <= {"http://www.w3.org"}
    assert desk.http.get("/static/%2e%2e/page.py").status_code == 404


@pytest.mark.skipif(not os.environ.get("CI"), reason="needs the network; set CI=true to run it")
def test_the_wheel_holds_every_file_of_the_page(tmp_path):
    subprocess.run(["uv", "build", "--quiet", "--wheel", "-o", tmp_path, PROJECT], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        held = set(wheel.namelist())
    static = "signoff/server/dashboard/static"
    assert {
        f"{static}/{f.relative_to(page.FOLDER).as_posix()}" for f in page.files().values()
    } <= held


@needs_postgres
def test_no_reply_has_the_ledgers_password_even_once_the_database_is_gone(
    tmp_path, document, monkeypatch
):
    def replies(run):
        for path in (path for method, path in operations(document) if method == "GET"):
            for kind in get_args(Kind) if "{kind}" in path else [""]:
                yield agent.http.get(
                    path.format(run=run, task="root/1", kind=kind, id="e1", page=1)
                )
        yield agent.http.post(f"/api/runs/{run}/notes", json={"text": "Hurry."})

    team = team_file(tmp_path)
    with postgres() as server:
        url = server.url()
        evaluate([{"goal": "When?", "text": "in 2031", "expected": "2031"}], team=team, ledger=url)
        with in_thread(team, tmp_path, options={"ledger": url}) as agent:
            desk = Desk(agent, tmp_path)
            run = desk.post("/runs", goal="When?", files=[upload("a.txt", "in 2031")])["run"]
            desk.until(run, status="complete")
            seen = [*replies(run), *replies("none")]
            monkeypatch.setattr(session, "PATIENCE_SECONDS", 0.3)
            server.stop()
            seen += [agent.http.get("/api/runs"), agent.http.post(f"/api/runs/{run}/cancel")]
    assert {200, 404, 500} <= {reply.status_code for reply in seen}
    assert [reply.url for reply in seen if PASSWORD.encode() in reply.content] == []


@pytest.mark.parametrize("query", ["limit=0", "limit=501", "offset=-1", "status=done", "lmit=5"])
def test_a_wrong_parameter_is_named(desk, query):
    code, said = desk.refusal("GET", f"/runs?{query}")
    assert (code, query.partition("=")[0] in said) == (400, True)


def test_a_parameter_in_the_wrong_place_changes_nothing(desk):
    run = desk.run("invent it")
    before = desk.get(f"/runs/{run}/events")["total"]
    code, said = desk.refusal("POST", f"/runs/{run}/resume?tokens=100")
    assert (code, "tokens" in said) == (400, True)
    assert desk.get(f"/runs/{run}/events")["total"] == before


def test_a_body_is_read_as_json_whatever_its_content_type(desk):
    run, form = desk.run("ask Which?"), {"Content-Type": "application/x-www-form-urlencoded"}
    desk.http.post(f"/api/runs/{run}/notes", content='{"text": "Hurry."}', headers=form)
    assert desk.ledger.events(run)[-1].event.text == "Hurry."


@pytest.mark.parametrize("body", ['{"text": ', r'{"text": "\ud800"}', b"\xff"])
def test_a_body_that_is_not_json_is_refused(desk, refund, body):
    code, said = desk.refusal("POST", f"/runs/{refund}/notes", content=body)
    assert (code, "Invalid JSON" in said) == (400, True)


@pytest.mark.parametrize("path", ["/docs", "/redoc"])
def test_no_page_of_documentation_loads_scripts_from_elsewhere(desk, path):
    assert desk.http.get(path).json() == {"error": {"code": 404, "message": "Not Found."}}


def test_without_the_sdk_a_team_is_served_with_no_a2a(tmp_path, monkeypatch):
    monkeypatch.setattr(app, "find_spec", lambda _: None)
    with in_thread(team_file(tmp_path), tmp_path) as agent:
        assert Desk(agent, tmp_path).get("/team")["name"] == "shop"
        assert agent.http.get(app.CARD).status_code == 404


def test_the_command_needs_no_team_and_no_ledger_and_prints_a_link(tmp_path):
    with as_command(tmp_path, "serve", token="") as agent:
        assert agent.link == f"{agent.url}/#token={agent.token}"
        assert Desk(agent, tmp_path).rows("/runs") == []
