"""What is refused before it reaches a team."""

import json
import os

import httpx2
import pytest
from server.serving import TOKEN, in_thread, message, team_file

from signoff.core.errors import UsageError
from signoff.server import http
from signoff.server.http import MAX_BYTES
from support import cli

TASKS, CARD = "/a2a/rest/tasks", "/.well-known/agent-card.json"


@pytest.mark.parametrize(
    "given", [b"", b"Bearer", b"Bearer wrong", b"Bearer \xe9", b"Basic " + TOKEN.encode()]
)
def test_all_but_the_card_needs_the_token(shared, given):
    headers, before = {b"Authorization": given}, shared.ledger.runs()
    assert shared.http.get(CARD, headers=headers).status_code == 200
    for path in (TASKS, "/a2a/jsonrpc", "/a2a/rest/message:send", "/", f"{CARD}/x"):
        refused = shared.http.post(path, json={"message": message("in 2031")}, headers=headers)
        assert (refused.status_code, refused.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert shared.ledger.runs() == before


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "made-up.example"},
        {"Host": "localhost.made-up.example"},
        {"Origin": "http://made-up.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_another_name_or_site_is_refused_even_with_the_token(shared, headers):
    assert [shared.http.get(path, headers=headers).status_code for path in (TASKS, CARD)] == [
        403
    ] * 2


def test_its_own_page_may_call_it(shared):
    assert shared.http.get(TASKS, headers={"Origin": shared.url}).status_code == 200


@pytest.mark.parametrize("chunked", [False, True])
def test_a_request_past_the_limit_is_refused(shared, chunked):
    def post(size):
        body = b'{"jsonrpc": "2.0", "id": 1, "method": "ListTasks"}'.ljust(size)
        return shared.http.post("/a2a/jsonrpc", content=iter([body]) if chunked else body)

    assert "result" in post(MAX_BYTES).json()
    assert post(MAX_BYTES + 1).status_code == 413


def test_a_body_that_is_not_json_gets_the_protocols_error(shared):
    assert shared.http.post("/a2a/jsonrpc", content=b"\xff{").json()["error"]["code"] == -32700
    assert (
        shared.http.post("/a2a/rest/message:send", content=b"{").status_code
        == httpx2.codes.BAD_REQUEST
    )


def test_a_number_that_json_lacks_is_the_callers_fault(shared):
    body = json.dumps({"message": message({"data": float("nan")})})
    assert "NaN" in shared.http.post("/a2a/rest/message:send", content=body).text


def test_a_busy_port_fails_at_the_start(tmp_path):
    with http.bind(0) as taken:
        done = cli("serve", "--team", team_file(tmp_path), "--port", str(taken.getsockname()[1]))
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("error: Cannot listen on 127.0.0.1:")


@pytest.mark.parametrize(
    ("more", "fault"),
    [("concurency: 2", "concurrency"), ("settings: {guide: {required: true}}", "--set guide=")],
)
def test_a_team_that_cannot_run_fails_at_the_start(tmp_path, more, fault):
    with (
        pytest.raises(UsageError, match=fault),
        in_thread(team_file(tmp_path, more=more), tmp_path),
    ):
        pass


def test_a_token_that_fits_no_header_is_refused_without_being_shown(monkeypatch):
    monkeypatch.setitem(os.environ, "SIGNOFF_TOKEN", "two words")
    with pytest.raises(UsageError, match="must fit in a header") as refusal:
        http.token()
    assert "two words" not in str(refusal.value)
