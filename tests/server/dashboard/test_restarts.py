"""Steering through a server that is killed and started again, on Postgres."""

import pytest
from server.dashboard.desks import Desk, gated_team, upload
from server.serving import as_command, eventually, message, said
from services import needs_postgres, postgres

pytestmark = needs_postgres


@pytest.fixture(scope="module")
def database():
    with postgres() as server:
        yield server


def states(desk, run):
    return {task["title"]: task["state"] for task in desk.rows(f"/runs/{run}/tasks")}


def test_what_people_said_outlasts_a_crash_and_no_task_is_left_running(database, tmp_path):
    ledger = database.url()
    gate, serve = tmp_path / "gate", ["serve", "--team", gated_team(tmp_path)]
    files = [upload("slow", f"wait {gate}"), upload("mail", "pay 40")]
    with as_command(tmp_path, *serve, ledger=ledger) as agent:
        desk = Desk(agent, tmp_path)
        run = desk.post("/runs", goal="When?", files=files)["run"]
        held = agent.begin(message(f"wait {gate}"))
        eventually(lambda: states(desk, run) == {"slow": "running", "mail": "blocked"})
        eventually(lambda: states(desk, held["id"]) == {"doc1": "running"})
        desk.post(f"/runs/{run}/notes", text="Hurry.")
        assert desk.post(f"/runs/{held['id']}/takeover")["state"] == "stopping"
    with as_command(tmp_path, *serve, ledger=ledger) as agent:
        desk = Desk(agent, tmp_path)
        assert desk.until(run, state="abandoned")["notes"] == 1
        assert states(desk, run) == {"slow": "interrupted", "mail": "blocked"}
        slow = desk.rows(f"/runs/{run}/items", search="slow")[0]
        (attempt,) = desk.get(f"/runs/{run}/tasks/{slow['task']}")["attempts"]
        (lane,) = desk.get(f"/runs/{run}/timeline")["lanes"]
        assert (slow["state"], lane["bars"][0]["outcome"]) == ("interrupted", "interrupted")
        assert not attempt["running"]
        assert "running" not in {task["state"] for task in desk.rows("/costs")}

        denied = desk.post(f"/runs/{run}/answers", answers={"q1": "deny"}, resume=True)
        assert denied["state"] == "abandoned"
        gate.touch()
        desk.post(f"/runs/{run}/waivers", subject="mail", reason="It was denied.")
        desk.post(f"/runs/{run}/resume")
        assert desk.until(run, state="complete")["items"]["waived"] == 1

        # The server resumes its callers' runs unasked, but this one was being taken over.
        assert "operator has taken it over" in said(agent.get(held))
        desk.post(f"/runs/{held['id']}/resume")
        agent.until(held, "COMPLETED")


def test_a_run_is_steered_across_a_restart_of_postgres(database, tmp_path):
    serve = ["serve", "--team", gated_team(tmp_path)]
    with as_command(tmp_path, *serve, ledger=database.url()) as agent:
        desk = Desk(agent, tmp_path)
        files = [upload("mail1", "pay 40"), upload("mail2", "pay 50")]
        run = desk.post("/runs", goal="Pay.", files=files)["run"]
        desk.until(run, state="blocked")
        desk.post(f"/runs/{run}/answers", answers={"q1": "approve"}, resume=True)
        database.restart()
        desk.post(f"/runs/{run}/answers", answers={"q2": "approve"}, resume=True)
        assert desk.until(run, state="complete")["spent"]["dispatches"] == 2
