"""Starting, answering, waiving, stopping and resuming, and the stream that follows it."""

import pytest
from server.dashboard.desks import Desk, gated_team, messages, team_file, upload
from server.serving import eventually, in_thread, message, state

from signoff import write_receipt
from signoff.api.receipts import verify_receipt
from signoff.outputs import export
from support import fanout, honest, safe


def test_a_run_of_the_served_team_is_started_with_files_and_rows(desk):
    assert desk.get("/team") == {"name": "shop", "workers": {"reader": "Read one lease."}}
    files = [upload("../a.txt", "ends in 2031"), upload("b.html", "<p>ends in <b>May</b> 2032")]
    rows = upload("shops.csv", "shop,ends\nBakery,2033\n")
    run = desk.post("/runs", goal="When?", files=files, rows=rows, budget={"tokens": 7})["run"]
    assert desk.until(run, status="complete")["budget"]["tokens"] == 7
    found = {item.id: item.result for item in desk.ledger.result(run).items}
    assert found == {"../a.txt": "2031", "b.html": "2032", "shops.csv#1": "2033"}


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        ({"goal": " "}, "The goal is empty"),
        ({"goal": "When?", "team": "other.yaml"}, "team: Extra inputs"),
        ({"goal": "When?", "budget": {"usd": -1}}, "budget.usd"),
        ({"goal": "When?", "files": [upload("a.txt", "x")] * 2}, "2 items have the id 'a.txt'"),
        ({"goal": "When?", "files": [{"name": "a", "base64": "a"}]}, "files.0.base64"),
        ({"goal": "When?", "rows": upload("r.csv", "shop\n")}, "r.csv: no data rows"),
    ],
)
def test_a_bad_request_starts_nothing(desk, body, fault):
    before = desk.ledger.runs()
    code, said = desk.refusal("POST", "/runs", json=body)
    assert (code, fault in said, "upload" in said) == (400, True, False), said
    assert desk.ledger.runs() == before


def test_a_run_is_approved_denied_answered_and_waived_until_it_is_signed_off(desk):
    mails = {"mail1": "ends in 2032", "mail2": "ends in 2033"}
    run = desk.run("ask Which year?", named=mails, team=gated_team(desk.folder))
    asking, first, second = sorted(desk.rows(f"/runs/{run}/questions"), key=lambda q: q["task"])
    assert first["action"] == {"name": "sender", "arguments": {"items": ["mail1"]}}
    wrong = {"answers": {asking["id"]: "2031", first["id"]: "maybe"}}
    assert desk.refusal("POST", f"/runs/{run}/answers", json=wrong)[0] == 400
    answers = {asking["id"]: "2031", first["id"]: "approve", second["id"]: "deny"}
    assert desk.post(f"/runs/{run}/answers", answers=answers)["needs"] == "resume"
    assert "final" in desk.refusal("POST", f"/runs/{run}/answers", json={"answers": answers})[1]
    desk.post(f"/runs/{run}/resume")
    assert "mail2" in desk.until(run, status="partial", driven=False, needs="decision")["reason"]
    waived = desk.post(f"/runs/{run}/waivers", subject="mail2", reason="It was denied.")
    assert (waived["status"], waived["needs"]) == ("partial", "resume")
    assert "waits to be resumed" in waived["reason"]
    desk.post(f"/runs/{run}/resume")
    assert desk.until(run, status="complete")["items"]["waived"] == 1
    assert desk.refusal("POST", f"/runs/{run}/resume")[0] == 409


def test_a_spent_budget_is_raised_on_a_resume(desk):
    run = desk.run("ends in 2031", "ends in 2032", budget={"dispatches": 1})
    assert desk.get(f"/runs/{run}")["stop_reason"] == "budget_exhausted"
    desk.post(f"/runs/{run}/resume", budget={"dispatches": 2})
    desk.until(run, status="complete")


def test_a_run_that_cannot_be_resumed_here_says_why(desk):
    run = desk.ledger.fork(desk.run("ends in 2031", team=fanout(safe(honest))), at=1)
    code, said = desk.refusal("POST", f"/runs/{run}/resume")
    assert (code, "made in Python" in said) == (400, True)


def test_runs_are_limited_taken_over_and_left_resumable_by_a_shutdown(tmp_path):
    body = {"goal": "When?", "files": [upload("a.txt", f"wait {tmp_path / 'gate'}")]}
    with in_thread(team_file(tmp_path), tmp_path, max_runs=1) as agent:
        desk = Desk(agent, tmp_path)
        run = desk.post("/runs", **body)["run"]
        assert desk.post(f"/runs/{run}/resume")["driven"]
        assert desk.refusal("POST", "/runs", json=body)[0] == 503
    with in_thread(None, tmp_path) as agent:
        desk = Desk(agent, tmp_path)
        assert desk.get(f"/runs/{run}")["needs"] == "resume"
        desk.post(f"/runs/{run}/resume")
        desk.post(f"/runs/{run}/notes", text="Hurry.")
        desk.post(f"/runs/{run}/takeover")
        desk.post(f"/runs/{run}/cancel")
        assert desk.until(run, final=True)["stop_reason"] == "canceled"
    told = [one.event.type for one in desk.ledger.events(run)]
    assert (told.count("note_left"), told.count("stop_requested")) == (1, 2)


def test_a_callers_run_is_resumed_once_by_its_own_server(tmp_path):
    with in_thread(gated_team(tmp_path), tmp_path) as agent:
        desk, task = (
            Desk(agent, tmp_path),
            agent.send(message({"text": "in 2031", "filename": "mail"})),
        )
        assert state(task) == "INPUT_REQUIRED"
        desk.post(f"/runs/{task['id']}/answers", answers={"q1": "approve"})
        desk.http.post(f"/api/runs/{task['id']}/resume")
        agent.until(task, "COMPLETED")
    assert [one.event.type for one in desk.ledger.events(task["id"])].count("run_resumed") == 1


def test_the_stream_resumes_from_a_number_and_ends_with_the_run(desk, tmp_path):
    gate = tmp_path / "gate"
    run = desk.post("/runs", goal="When?", files=[upload("a.txt", f"wait {gate}")])["run"]
    path = f"/api/runs/{run}/stream"
    with desk.http.stream("GET", path, params={"after": 1}) as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        first = next(messages(response))
    with desk.http.stream("GET", f"{path}?after=0", headers={"Last-Event-ID": "2"}) as response:
        rest = messages(response)
        heard = [first, next(rest)]
        gate.touch()
        *later, end = rest
    assert end["event"] == "end"
    assert [one["data"] for one in heard + later] == desk.rows(f"/runs/{run}/events", offset=1)
    assert [one["id"] for one in heard + later] == [x.seq for x in desk.ledger.events(run)[1:]]


def test_the_exports_and_the_receipt_are_attachments(desk, tmp_path):
    run = desk.run("ends in 2031", "invent it")
    for kind in ("md", "html", "json", "csv"):
        response = desk.http.get(f"/api/runs/{run}/exports/{kind}")
        assert response.content == export.render(desk.ledger.result(run), kind)
        assert (
            response.headers["content-disposition"] == f"attachment; filename*=UTF-8''{run}.{kind}"
        )
        assert response.headers["content-type"] == "application/octet-stream"
    assert desk.http.get(f"/api/runs/{run}/exports/xlsx").content.startswith(b"PK")
    for query in ({}, {"at": 4}):
        receipt = desk.http.get(f"/api/runs/{run}/exports/receipt", params=query)
        (tmp_path / "receipt.json").write_bytes(receipt.content)
        checked = verify_receipt("receipt.json", ledger=desk.ledger.location)
        assert (checked.holds, checked.signed_off) == (True, False)
    assert desk.refusal("GET", f"/runs/{run}/exports/pdf")[0] == 400


def test_a_downloaded_receipt_withholds_what_a_written_one_does(desk, tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", key := "made-up-key-0123456789abcdef")
    run = desk.run("ends in 2031", goal=f"Find the years with {key}.")
    downloaded = desk.http.get(f"/api/runs/{run}/exports/receipt").content
    write_receipt(run, tmp_path / "written.json", ledger=desk.ledger.location)
    assert key.encode() not in downloaded
    assert downloaded == (tmp_path / "written.json").read_bytes()


def test_resume_loads_a_check_that_has_been_fixed(desk, tmp_path):
    check = tmp_path / "checks.py"
    check.write_text("def is_fine(draft):\n  assert 1 / 0")
    run = desk.run("ends in 2031", team=team_file(tmp_path, more="accept: [checks.py:is_fine]"))
    assert "ZeroDivisionError" in desk.get(f"/runs/{run}")["reason"]
    check.write_text("def is_fine(draft):\n  assert 1 / 1")
    desk.post(f"/runs/{run}/resume")
    assert desk.until(run, final=True)["status"] == "complete"


def kinds(desk, run):
    return [one.event.type for one in desk.ledger.events(run)]


def test_the_last_answer_resumes_a_run_that_stopped_to_ask(desk):
    run = desk.run("ask Which year?", "ask Which shop?")
    first = desk.post(f"/runs/{run}/answers", answers={"q1": "2031"}, resume=True)
    assert (first["state"], first["on_answer"]) == ("blocked", "may_resume")
    desk.post(f"/runs/{run}/answers", answers={"q2": "The bakery"}, resume=True)
    desk.until(run, state="complete")
    assert kinds(desk, run).count("run_resumed") == 1


@pytest.mark.parametrize("answer", ["deny", "approve"])
def test_no_answer_undoes_a_takeover(desk, answer):
    run = desk.run(named={"mail": "pay 40"}, team=gated_team(desk.folder))
    assert desk.post(f"/runs/{run}/takeover")["on_answer"] == "stays"
    now = desk.post(f"/runs/{run}/answers", answers={"q1": answer}, resume=True)
    assert (now["state"], now["needs"]) == ("taken_over", "resume")
    assert "run_resumed" not in kinds(desk, run)


def test_no_answer_resumes_a_run_that_stopped_for_its_budget(desk):
    run = desk.run("ask Which year?", "ends in 2032", budget={"dispatches": 1})
    now = desk.post(f"/runs/{run}/answers", answers={"q1": "2031"}, resume=True)
    assert (now["limit"]["name"], "run_resumed" in kinds(desk, run)) == ("dispatches", False)


def test_a_callers_run_is_held_by_an_answer_that_says_not_to_resume(tmp_path):
    with in_thread(gated_team(tmp_path), tmp_path) as agent:
        desk = Desk(agent, tmp_path)
        task = agent.send(message({"text": "in 2031", "filename": "mail"}))
        run, wrong = task["id"], {"answers": {"q1": "maybe"}, "resume": False}
        assert desk.refusal("POST", f"/runs/{run}/answers", json=wrong)[0] == 400
        assert desk.get(f"/runs/{run}")["on_answer"] == "resumes"
        now = desk.post(f"/runs/{run}/answers", answers={"q1": "approve"}, resume=False)
        assert now["state"] == "taken_over"
        assert (
            "operator has taken it over" in agent.get(task)["status"]["message"]["parts"][0]["text"]
        )
        desk.post(f"/runs/{run}/resume")
        agent.until(task, "COMPLETED")


def test_a_repeated_note_or_waiver_is_recorded_once(desk):
    run = desk.run("ask Which year?", "invent it")
    for _ in range(2):
        desk.post(f"/runs/{run}/notes", text="Hurry.")
        now = desk.post(f"/runs/{run}/waivers", subject="doc2", reason="Sold.")
    assert (now["notes"], kinds(desk, run).count("waived")) == (1, 1)
    assert [note["text"] for note in desk.rows(f"/runs/{run}/notes")] == ["Hurry."]


def test_a_takeover_shows_from_the_request_on(desk, tmp_path):
    gate = tmp_path / "gate"
    run = desk.post("/runs", goal="When?", files=[upload("a.txt", f"wait {gate}")])["run"]
    eventually(lambda: "step_started" in kinds(desk, run))
    try:
        now = desk.post(f"/runs/{run}/takeover")
        assert (now["state"], now["on_answer"]) == ("stopping", "stays")
        assert "still stopping" in desk.refusal("POST", f"/runs/{run}/resume")[1]
    finally:
        gate.touch()


def test_a_cell_that_is_sent_back_leaves_its_run_needing_a_resume(desk):
    run = desk.run("ends in 2031")
    desk.ledger.mark(run, "doc1", wrong="It was extended.")
    assert desk.get(f"/runs/{run}")["needs"] == "resume"
