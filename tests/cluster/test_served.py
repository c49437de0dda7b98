"""`serve --temporal`: the server only hands runs over, and shows what the workers do."""

import os

from cluster.rig import needs_servers
from server.dashboard.desks import Desk, gated_team, upload
from server.serving import eventually, in_thread, message

pytestmark = needs_servers


def test_served_runs_wait_for_a_worker_outlive_the_server_and_say_who_ran_them(rig, tmp_path):
    team = gated_team(tmp_path)
    with in_thread(team, tmp_path, options=rig.options) as agent:
        desk, task = Desk(agent, tmp_path), agent.begin(message("in 2031"))
        run = desk.post("/runs", goal="When?", files=[upload("mail", "in 2032")])["run"]
        waiting = desk.until(run, driven=False)
        assert (waiting["status"], waiting["needs"]) == ("running", None)
        assert f"waits for a worker process on the queue {waiting['queue']}" in waiting["reason"]
    with in_thread(team, tmp_path, options=rig.options) as agent:
        desk = Desk(agent, tmp_path)
        rig.threads(team)
        agent.until(task, "COMPLETED")
        desk.until(run, status="blocked")
        desk.post(f"/runs/{run}/answers", answers={"q1": "approve"})
        desk.post(f"/runs/{run}/resume")
        desk.until(run, status="complete")
        (attempt,) = desk.get(f"/runs/{run}/tasks/root/1")["attempts"]
        assert attempt["by"].startswith(f"{os.getpid()}@")
        assert desk.rows("/evals") == []
    assert not rig.events(task["id"], "run_stopped")[:-1]
    assert len(rig.events(task["id"], "run_resumed")) <= 1


def test_a_run_is_steered_while_its_worker_process_dies_and_another_takes_over(rig, tmp_path):
    team, gate = gated_team(tmp_path), tmp_path / "gate"
    files = [upload("slow", f"wait {gate}"), upload("mail", "pay 40")]

    def states():
        return {task["title"]: task["state"] for task in desk.rows(f"/runs/{run}/tasks")}

    with in_thread(team, tmp_path, options=rig.options) as agent:
        desk, worker = Desk(agent, tmp_path), rig.spawn("worker", "--team", team, log="log")
        run = desk.post("/runs", goal="When?", files=files)["run"]
        eventually(lambda: states() == {"slow": "running", "mail": "blocked"})
        desk.post(f"/runs/{run}/notes", text="Hurry.")
        worker.kill()
        desk.until(run, state="queued")
        assert states()["slow"] == "interrupted"
        assert desk.post(f"/runs/{run}/takeover")["state"] == "taken_over"
    with in_thread(team, tmp_path, options=rig.options) as agent:
        desk = Desk(agent, tmp_path)
        rig.threads(team)
        gate.touch()
        now = desk.post(f"/runs/{run}/answers", answers={"q1": "approve"}, resume=True)
        assert (now["state"], now["notes"]) == ("taken_over", 1)
        assert not rig.events(run, "run_resumed")
        desk.post(f"/runs/{run}/resume")
        assert desk.until(run, state="complete")["items"]["accepted"] == 2
