"""Questions, streams, cancels and the queue."""

import json

import pytest
from server.serving import (
    Refused,
    artifacts,
    eventually,
    in_thread,
    message,
    reply,
    said,
    state,
    team_file,
)

from signoff.server import scheduler


def test_a_clarification_is_the_callers_to_answer_and_a_repeat_answers_nothing_more(shared):
    task = shared.send(message("ask 2"))
    assert (state(task), said(task)) == (
        "INPUT_REQUIRED",
        "reader, on doc1, asks: Which year, part 1?",
    )
    first = reply(task, "2031")
    for _ in range(2):
        task = shared.send(first)
        assert (state(task), said(task)[-7:]) == ("INPUT_REQUIRED", "part 2?")
    second = reply(task, "2031")
    task = shared.send(second)
    assert shared.send(second) == task
    assert state(task) == "COMPLETED"
    assert [one["role"][5:] for one in task["history"]] == ["USER", "AGENT"] * 2 + ["USER"]
    with pytest.raises(Refused, match="-32004: The task has ended"):
        shared.send(reply(task, "2032"))


def test_several_questions_are_answered_in_turn_or_by_name(shared):
    task = shared.send(message("ask 1", "ask 1", "ask 1"))
    listed = task["status"]["message"]["parts"][1]["data"]["questions"]
    assert [question["id"] for question in listed] == ["q1", "q2", "q3"]
    task = shared.send(reply(task, "2031"))
    assert said(task) == listed[1]["text"]

    def by_name(answers):
        return shared.send(message({"data": {"answers": answers}}, taskId=task["id"]))

    for wrong, refusal in [
        ({"q2": "1", "q1": "2"}, "no open question 'q1'"),
        ({"q2": 1}, "as text"),
    ]:
        with pytest.raises(Refused, match=refusal):
            by_name(wrong)
    with pytest.raises(Refused, match="another context"):
        shared.send(reply(task, "2032", contextId="elsewhere"))
    items = artifacts(by_name({"q2": "2032", "q3": "2033"}))["result"]["items"]
    assert sorted(item["result"] for item in items) == ["2031", "2032", "2033"]


def test_an_approval_is_the_operators_and_the_server_then_goes_on_by_itself(shared):
    task = shared.send(message("risk 2031"))
    assert state(task) == "INPUT_REQUIRED"
    assert "payroll" not in json.dumps(task)
    with pytest.raises(Refused, match="-32004: q1 is for the server's operator"):
        shared.send(reply(task, "approve"))
    shared.ledger.answer(task["id"], {"q1": "approve"})
    eventually(lambda: shared.ledger.result(task["id"]).status == "complete")
    assert "payroll" not in json.dumps(shared.get(task))


def test_the_operator_can_let_callers_approve(tmp_path):
    with in_thread(team_file(tmp_path), tmp_path, callers_approve=True) as agent:
        task = agent.send(message("risk 2031"))
        assert "payroll" in said(task)
        with pytest.raises(Refused, match="-32602: Answer q1 with approve or deny"):
            agent.send(reply(task, "maybe"))
        assert state(agent.send(reply(task, "approve"))) == "COMPLETED"


def test_a_caller_can_say_why_it_denies_and_a_repeat_must_say_the_same(tmp_path):
    with in_thread(team_file(tmp_path), tmp_path, callers_approve=True) as agent:
        denial = reply(agent.send(message("risk 2031")), "deny: Not in March.")
        assert "Not in March." in said(agent.send(denial))
        in_full = {"answers": {"q1": {"answer": "deny", "reason": "Not in March."}}}
        assert state(agent.send(denial | {"parts": [{"data": in_full}]})) == "FAILED"
        with pytest.raises(Refused):
            agent.send(denial | {"parts": [{"text": "deny: Never."}]})


def test_a_denial_fails_the_task(shared):
    task = shared.send(message("in 2031", "risk 2032"))
    shared.ledger.answer(task["id"], {"q1": "deny"})
    assert "(risk_blocked)" in said(shared.until(task, "FAILED"))


@pytest.mark.parametrize("text", ["ask 1", "risk 2032"])
def test_a_waiver_by_the_operator_lets_a_task_go_on_and_is_told(shared, text):
    task = shared.send(message("in 2031", text))
    shared.ledger.waive(task["id"], "doc2", "Sold.")
    assert said(shared.until(task, "COMPLETED")).endswith("1 of 2. Waived: 1.")


def test_a_run_that_the_operator_took_over_is_left_alone(shared):
    task = shared.send(message("ask 1"))
    shared.ledger.takeover(task["id"])
    task = shared.send(reply(task, "2031"))
    assert state(task) == "INPUT_REQUIRED"
    assert "taken it over" in said(task)


def test_a_dropped_stream_loses_nothing(shared, tmp_path):
    sent = message("in 2031", "wait go", goal=f"Read at {tmp_path}")
    with shared.stream("SendStreamingMessage", message=sent) as events:
        task = next(events)["task"]
        assert any("1 of 2" in said(event["statusUpdate"]) for event in events)
    with shared.stream("SubscribeToTask", id=task["id"]) as events:
        assert state(next(events)["task"]) == "WORKING"
        (tmp_path / "go").touch()
        *rest, last = events
    assert state(last["statusUpdate"]) == "COMPLETED"
    streamed = [event["artifactUpdate"]["artifact"] for event in rest if "artifactUpdate" in event]
    assert streamed == shared.get(task)["artifacts"]
    assert sorted((tmp_path / "calls").read_text().split()) == ["doc1", "doc2"]


def test_the_stream_of_a_message_ends_at_a_question(shared):
    with shared.stream("SendStreamingMessage", message=message("ask 1")) as events:
        *_, last = events
    assert state(last["statusUpdate"]) == "INPUT_REQUIRED"


@pytest.mark.parametrize(("text", "was"), [("wait never", "WORKING"), ("ask 1", "INPUT_REQUIRED")])
def test_a_cancel_is_stored_and_announced(shared, text, was):
    task = shared.until(shared.begin(message("in 2031", text)), was)
    eventually(lambda: shared.ledger.result(task["id"]).coverage.accepted)
    with shared.stream("SubscribeToTask", id=task["id"]) as events:
        assert state(next(events)["task"]) == was
        canceled = shared.call("CancelTask", id=task["id"])
        *_, last = events
    assert state(canceled) == state(last["statusUpdate"]) == "CANCELED"
    assert "2031" in artifacts(canceled)["accepted"]
    assert shared.ledger.result(task["id"]).stop_reason == "canceled"
    with pytest.raises(Refused, match="-32002"):
        shared.call("CancelTask", id=task["id"])


def test_runs_past_the_cap_wait_their_turn_and_past_the_queue_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(scheduler, "MAX_QUEUED", 2)
    goal = f"Read at {tmp_path}"
    with in_thread(team_file(tmp_path), tmp_path, max_runs=1) as agent:
        first = agent.until(agent.begin(message("wait go", goal=goal)), "WORKING")
        second, third = (agent.begin(message("in 2031", goal=goal)) for _ in range(2))
        with pytest.raises(Refused, match="no more runs"):
            agent.begin(message("in 2031"))
        assert state(agent.call("CancelTask", id=third["id"])) == "CANCELED"
        assert state(agent.get(second)) == "SUBMITTED"
        (tmp_path / "go").touch()
        agent.until(second, "COMPLETED")
        assert state(agent.get(first)) == "COMPLETED"
    assert (tmp_path / "calls").read_text().count("doc1") == 2
