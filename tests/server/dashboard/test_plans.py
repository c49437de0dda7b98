"""A supervisor's plan is shown with what came of it, and not only with what the model said."""

import json
from itertools import repeat

import pytest
from compatibility.fixtures import HERE, Fixture
from server.dashboard.desks import Desk
from server.serving import in_thread
from topologies.supervising import GOING, plan, step, then

from support import DONE, MET


def test_rounds_are_numbered_as_the_reasons_of_tasks_number_them(desk, winding):
    first, second = desk.rows(f"/runs/{winding}/plans")
    assert [one["number"] for one in first["rounds"] + second["rounds"]] == [1, 2, 3, 4]
    added = {one["id"]: one["added_in"] for one in second["steps"]}
    task = desk.get(f"/runs/{winding}/tasks/{second['progress']['s3']['task']}")
    assert f"in round {added['s3']}." in task["reason"]


def test_a_step_that_went_to_another_worker_shows_who_failed_and_who_was_accepted(desk):
    rounds = [then(step("s1", "echo")), DONE]
    run = desk.supervised(plan=[plan(step("s1", "broken"))], round=rounds)
    (revision,) = desk.rows(f"/runs/{run}/plans")
    (shown,), found = revision["steps"], revision["progress"]["s1"]
    assert (shown["worker"], shown["changed_in"]) == ("echo", 1)
    works = [(one["workers"], one["state"]) for one in [*found["replaced"], found]]
    assert works == [(["broken"], "failed"), (["echo"], "complete")]


def test_accepted_work_that_a_new_plan_does_not_name_keeps_its_row(desk):
    plans = [plan(step("s1")), plan(step("s2"))]
    run = desk.supervised({"stalls": 0}, plan=plans, round=[GOING | {"looping": True}, DONE])
    _, second = desk.rows(f"/runs/{run}/plans")
    assert [(one["id"], one["kept"]) for one in second["steps"]] == [("s1", True), ("s2", False)]
    assert second["progress"]["s1"]["state"] == "complete"


def test_no_done_of_a_stalled_run_is_shown_as_accepted(desk):
    keys = {"stalls": 0, "replans": 0}
    run = desk.supervised(keys, plan=[plan(step("s1", "broken"))], round=repeat(DONE))
    (shown,) = desk.rows(f"/runs/{run}/plans")
    assert desk.get(f"/runs/{run}")["stop_reason"] == "stalled"
    assert {one["done"] for one in shown["rounds"]} == {"refused"}


def test_the_root_checks_word_stands_beside_each_done(desk):
    def is_long(draft):
        assert "more" in json.dumps(draft.answer), "It is too short."

    rounds = [DONE, then(step("s1", task="do more")), DONE]
    run = desk.supervised({"accept": [is_long]}, plan=[plan(step("s1"))], round=rounds)
    refused, _, accepted = desk.rows(f"/runs/{run}/plans")[0]["rounds"]
    assert (refused["done"], accepted["done"]) == ("refused", "accepted")
    assert "It is too short." in refused["refusal"]


def test_a_step_and_a_run_that_were_given_up_say_so(desk):
    steps = [step("s1", meets=["c1"]), step("s2", "broken", meets=["c2"]), step("s3", "broken")]
    first = plan(*steps, acceptance=["A case.", "A review."])
    accept = repeat(MET | {"criteria": {"c1": MET}})
    run = desk.supervised(
        plan=[first], round=repeat(GOING | {"stop": "It is down."}), accept=accept
    )
    (shown,) = desk.rows(f"/runs/{run}/plans")
    assert shown["acceptance"] == ["A case.", "A review."]
    assert shown["progress"]["s2"]["given_up"] == "It is down."
    stop, *others = desk.get(f"/runs/{run}/explanation")["findings"]
    assert (stop["name"], stop["cause"]) == ("gave_up", True)
    owed = shown["progress"]["s2"]["task"]
    assert any(f"still blocks {owed}." in one["facts"] for one in others)
    assert desk.post(f"/runs/{run}/waivers", subject="root/c2", reason="No need.")["run"] == run
    assert desk.rows(f"/runs/{run}/history")[-1]["text"] == "Waived “A review.”: No need."


@pytest.mark.parametrize("name", ["supervised", "supervisor", "temporal"])
def test_a_run_of_format_1_shows_its_plans_history_and_costs(name, tmp_path):
    Fixture(HERE / "format-1", name).load_sqlite(tmp_path / "ledger.db")
    with in_thread(None, tmp_path) as agent:
        desk = Desk(agent, tmp_path)
        run = desk.rows("/runs")[0]
        path, records = f"/runs/{run['run']}", desk.ledger.details(run["run"]).records
        plans, costs = desk.rows(f"{path}/plans"), desk.rows(f"{path}/costs")
        assert len(plans) == sum(key.endswith("task-ledger") for key in records)
        assert sum(row["spent"]["tokens"] for row in costs) == run["spent"]["tokens"]
        assert desk.get(f"{path}/history", steps=True, limit=500)["total"] == run["events"]
        if name == "supervised":
            assert plans[-1]["rounds"][-1]["done"] == "accepted"
            assert {one["state"] for one in plans[-1]["progress"].values()} == {"complete"}
