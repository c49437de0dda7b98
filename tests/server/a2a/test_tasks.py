"""Starting tasks, and what comes back."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from server.serving import (
    Refused,
    artifacts,
    eventually,
    in_thread,
    message,
    said,
    state,
    team_file,
)

import signoff
from signoff import Item


def test_the_card_names_the_jobs_and_the_origin_that_was_asked_and_no_path(shared):
    host = shared.url.replace("http://127.0.0.1", "localhost")
    response = shared.http.get("/.well-known/agent-card.json", headers={"Host": host})
    card = response.json()
    assert card["name"] == "leases"
    assert [skill["description"] for skill in card["skills"]] == ["Read one lease."]
    assert {one["url"] for one in card["supportedInterfaces"]} == {
        f"http://{host}/a2a/jsonrpc",
        f"http://{host}/a2a/rest",
    }
    assert "clerk" not in response.text


def test_the_card_keeps_a_jobs_paths_settings_and_later_lines_to_itself(tmp_path):
    job = "Read /srv/private/notes.txt for ${client}.\\nThe rest of the prompt."
    more = f'  other: {{job: "{job}", python: clerk.py:read}}\nsettings: {{client: {{}}}}'
    with in_thread(team_file(tmp_path, more=more), tmp_path, settings={"client": "Acme"}) as agent:
        card = agent.http.get("/.well-known/agent-card.json").text
    assert "Read …/notes.txt for" in card
    assert not any(private in card for private in ("/srv", "Acme", "The rest"))


def test_a_signed_off_run_is_completed_with_its_answer_and_evidence(shared):
    sent = message("Ends in 2031", contextId="talk-1")
    task = shared.send(sent)
    assert (state(task), task["contextId"]) == ("COMPLETED", "talk-1")
    assert "| doc1 | 2031 |" in artifacts(task)["answer"]
    (item,) = artifacts(task)["result"]["items"]
    assert [(one["source"], one["quote"]) for one in item["evidence"]] == [("doc1", "Ends in 2031")]
    assert [one["messageId"] for one in task["history"]] == [sent["messageId"]]
    assert shared.ledger.result(task["id"]).status == "complete"


def test_a_partial_run_is_failed_with_its_accepted_work_and_stop_reason(shared):
    task = shared.send(message("Ends in 2031", "fail now"))
    found = artifacts(task)
    assert state(task) == "FAILED"
    assert said(task).startswith("NOT signed off (attempts_exhausted). Items accepted: 1 of 2.")
    assert "answer" not in found
    assert "| doc1 | 2031 |" in found["accepted"]
    assert found["result"]["status"] == "partial"
    assert found["result"]["coverage"]["missing"] == ["doc2"]


def test_no_folder_of_the_server_is_told_but_the_callers_own_words_come_back_whole(shared):
    folder = str(shared.ledger.location.parent)
    task = shared.send(message("where is it", "fail now"))
    assert folder in shared.ledger.result(task["id"]).items[0].result
    assert folder not in json.dumps(task)
    assert "/srv/private" not in json.dumps(task)
    assert "books.example" not in json.dumps(task)
    assert "ledger.csv" in artifacts(task)["result"]["items"][1]["reason"]
    (item,) = artifacts(shared.send(message(f"See {folder} for 2031")))["result"]["items"]
    assert item["evidence"][0]["quote"] == f"See {folder} for 2031"


def test_an_answer_keeps_its_form_and_a_refused_one_is_not_handed_out(tmp_path):
    more = "accept: [clerk.py:is_not_wrong]\nattempts: 1"
    file = {"filename": "years.txt", "mediaType": "text/plain", "raw": "MjAzMQ=="}
    with in_thread(team_file(tmp_path, topology="clerk.py:recite", more=more), tmp_path) as agent:
        tasks = [
            agent.send(message("Ends in 2031", goal=json.dumps(answer)))
            for answer in ({"year": 2031}, file, "wrong", [2**60 + 1], "stop")
        ]
    assert tasks[0]["artifacts"][0]["parts"][0]["data"] == {"year": 2031}
    assert tasks[1]["artifacts"][0]["parts"] == [file]
    assert state(tasks[2]) == "FAILED"
    assert "2031" in artifacts(tasks[2])["accepted"] == artifacts(tasks[2])["result"]["answer"]
    assert artifacts(tasks[3])["answer"] == f"[{2**60 + 1}]"
    assert state(tasks[4]) == "FAILED", "a flow's own stop is no shutdown, to be resumed for ever"


def test_raw_and_data_parts_are_items(shared):
    raw = {"filename": "a.txt", "raw": base64.b64encode("Ends in été".encode()).decode()}
    task = shared.send(message(raw, {"filename": "row", "data": {"rent": 42, "rate": 0.5}}))
    text, row = shared.ledger.result(task["id"]).items
    assert text.result == "été"
    assert row.evidence[0].quote in ('{"rent": 42, "rate": 0.5}', '{"rate": 0.5, "rent": 42}')


def test_a_filename_is_only_a_name(shared, tmp_path):
    (private := tmp_path / "private.txt").write_text("Ends in 1999")
    task = shared.send(
        message({"filename": str(private), "text": "Ends in 2031"}, goal=str(private))
    )
    assert [item.result for item in shared.ledger.result(task["id"]).items] == ["2031"]


@pytest.mark.parametrize(
    ("sent", "refusal"),
    [
        (message(goal=" "), "-32602: The goal is empty"),
        (message({"filename": "a", "url": "file:///made/up"}), "-32005: No URL is fetched"),
        (message({"raw": "AA==", "mediaType": "image/png"}), "-32005: image/png"),
        (message({"raw": "/w=="}), "-32602: A part is not UTF-8"),
        (message({"filename": "a"}), "-32602: A part has no content"),
        (message("x", {"filename": "doc1", "text": "y"}), "-32602: 2 items have the id 'doc1'"),
        (message({"filename": "a\nb", "text": "x"}), "-32602: .* cannot be an id"),
        (message("x", contextId="c" * 2000), "-32602: .* cannot be an id"),
        (message("x", messageId=""), "-32602"),
        (message("x", taskId="r1"), "-32001: There is no run 'r1'"),
    ],
)
def test_a_bad_message_is_refused_and_starts_nothing(shared, sent, refusal):
    before = shared.ledger.runs()
    with pytest.raises(Refused, match=refusal):
        shared.send(sent)
    assert shared.ledger.runs() == before


def test_a_caller_cannot_have_the_server_call_back(shared):
    with pytest.raises(Refused, match="-32003"):
        shared.send(message("x"), taskPushNotificationConfig={"url": shared.url})


def test_the_same_message_is_the_same_task_even_at_once_and_at_two_servers(tmp_path):
    team, sent = team_file(tmp_path), message("Ends in 2031", goal=f"Read at {tmp_path}")
    with in_thread(team, tmp_path) as one, in_thread(team, tmp_path) as other:
        with ThreadPoolExecutor(8) as pool:
            tasks = [*pool.map(lambda agent: agent.send(sent), [one, other] * 4)]
        tasks.append(one.send(sent))
    assert {(task["id"], state(task)) for task in tasks} == {(*one.ledger.runs(), "COMPLETED")}
    assert (tmp_path / "calls").read_text() == "doc1\n"


@pytest.mark.parametrize("has_digest", [True, False], ids=["format 2", "format 1"])
def test_a_messages_id_is_refused_with_other_content(shared, monkeypatch, has_digest):
    row = {"filename": "row", "data": dict.fromkeys("abcdef", "in 2031")}
    sent = message("Ends in 2031", row)
    with monkeypatch.context() as earlier:
        if not has_digest:
            earlier.setattr("signoff.server.host.content_of", lambda *_: None)
        task = shared.send(sent)
    for other in (
        message("Ends in 2099", row),
        message("Ends in 2031"),
        message("Ends in 2031", row, goal="Find the rents."),
        message("Ends in 2099", row, taskId=task["id"]),
    ):
        with pytest.raises(Refused, match=r"-32602: .* a request with other content"):
            shared.send(other | {"messageId": sent["messageId"]})
    assert shared.send(sent) == task


def test_an_answers_id_is_refused_with_another_answer(shared):
    task = shared.send(message("ask 2"))
    answer = message(goal="2031", taskId=task["id"])
    assert shared.send(answer) == shared.send(answer)
    with pytest.raises(Refused, match="other content"):
        shared.send(answer | {"parts": [{"text": "2099"}]})


def test_only_its_own_runs_are_shown(tmp_path):
    team, ledger = team_file(tmp_path), tmp_path / "ledger.db"
    with in_thread(team, tmp_path) as agent, in_thread(team_file(tmp_path, "b"), tmp_path) as other:
        ours, theirs = agent.send(message("in 2031")), other.send(message("in 2032"))
        lookalike = ours["id"][:-1] + "00"
        for name in ("r1", lookalike):
            signoff.run("Go.", [Item(id="a", text="in 2033")], team=team, ledger=ledger, id=name)
        assert [task["id"] for task in agent.call("ListTasks")["tasks"]] == [ours["id"]]
        for name in ("r1", lookalike, theirs["id"]):
            for method in ("GetTask", "CancelTask"):
                with pytest.raises(Refused, match=f"-32001: There is no run '{name}'.$"):
                    agent.call(method, id=name)


def test_a_deleted_run_is_gone(shared):
    task = shared.send(message("ask 1", contextId="deleted"))
    assert shared.call("ListTasks", contextId="deleted")["totalSize"] == 1
    eventually(lambda: not shared.ledger.is_driven(task["id"]))
    shared.ledger.delete(task["id"])
    assert shared.call("ListTasks", contextId="deleted")["totalSize"] == 0
    with pytest.raises(Refused, match="-32001"):
        shared.get(task)


def test_tasks_are_listed_by_the_page_and_by_filter(shared):
    texts = ["in 2031", "fail now", "in 2033"]
    sent = [shared.send(message(text, contextId="listed")) for text in texts]

    def listed(**filters):
        page = shared.call("ListTasks", contextId="listed", **filters)
        return [[one["id"] for one in sent].index(task["id"]) for task in page["tasks"]], page

    places, page = listed(pageSize=2)
    assert (places, page["totalSize"]) == ([2, 1], 3)
    assert not artifacts(page["tasks"][0])
    places, page = listed(pageSize=2, pageToken=page["nextPageToken"], includeArtifacts=True)
    assert (places, page["nextPageToken"]) == ([0], "")
    assert artifacts(page["tasks"][0]) == artifacts(sent[0])
    assert listed(status="TASK_STATE_FAILED")[0] == [1]
    assert listed(statusTimestampAfter=sent[1]["status"]["timestamp"])[0] == [2, 1]
    with pytest.raises(Refused, match="-32602"):
        listed(pageToken="nonsense")


def test_it_speaks_rest(shared):
    sent = shared.http.post("/a2a/rest/message:send", json={"message": message("in 2031")})
    task = sent.json()["task"]
    assert state(task) == "COMPLETED"
    assert shared.http.get(f"/a2a/rest/tasks/{task['id']}").json() == task == shared.get(task)
    for kind in ("application/json", "application/a2a+json"):
        unknown = shared.http.get("/a2a/rest/tasks/r1", headers={"Accept": kind})
        assert (unknown.status_code, unknown.headers["Content-Type"]) == (404, kind)


def test_it_speaks_0_3(shared):
    file = {"kind": "file", "file": {"name": "a", "bytes": base64.b64encode(b"in 2031").decode()}}
    parts = [{"kind": "text", "text": "Find the year."}, file]
    sent = {"kind": "message", "role": "user", "messageId": "old-1", "parts": parts}
    task = shared.call("message/send", {"A2A-Version": ""}, message=sent)
    assert task["status"]["state"] == "completed"
    assert "| a | 2031 |" in task["artifacts"][0]["parts"][0]["text"]


def test_a_run_joins_its_callers_trace(shared):
    trace = "4bf92f3577b34da6a3ce929d0e0e4736"
    traced = shared.send(message("trace it"), {"traceparent": f"00-{trace}-00f067aa0ba902b7-01"})
    assert trace in artifacts(traced)["answer"]
    assert trace not in artifacts(shared.send(message("trace it")))["answer"]


def test_a_team_that_breaks_later_is_the_operators_news_and_not_the_callers(tmp_path, caplog):
    with in_thread(team_file(tmp_path), tmp_path) as agent:
        (tmp_path / "leases.yaml").write_text("workers: 3")
        with pytest.raises(Refused, match=r"-32603: The server cannot do that now\. [^/]*$"):
            agent.send(message("in 2031"))
    assert "leases.yaml" in caplog.text
