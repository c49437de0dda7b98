"""The ledger is the only task store."""

import asyncio
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from server.serving import (
    Agent,
    artifacts,
    as_command,
    eventually,
    in_thread,
    message,
    reply,
    said,
    state,
    team_file,
)

import signoff
from signoff.store.journal import Journal
from support import fanout, honest, items, safe


def test_tasks_outlive_a_kill_and_a_shutdown_and_the_token_is_kept_nowhere(tmp_path):
    words, goal = ["serve", "--team", team_file(tmp_path), "--max-runs", "1"], f"Read at {tmp_path}"
    words += ["--budget", "dispatches=77"]
    sent = message("in 2031", "wait go", goal=goal, contextId="talk-1")
    with as_command(tmp_path, *words) as agent:
        asking = agent.send(message("ask 2"))
        answer = reply(asking, "2032")
        agent.send(answer)
        running = agent.begin(sent)
        eventually(lambda: "1 of 2" in said(agent.get(running)))
        queued = agent.begin(message("in 2033"))
        agent.process.kill()

    with as_command(tmp_path, *words, token="") as agent:
        made = agent.token
        eventually(lambda: (tmp_path / "calls").read_text().count("doc2") == 2)
        echo = agent.begin(message(f"in {made}"))
        with agent.stream("SubscribeToTask", id=running["id"]) as events:
            next(events)
            agent.process.send_signal(signal.SIGTERM)
            assert agent.process.wait() == 130
        assert agent.process.stdout.read() == ""

    with in_thread(words[2], tmp_path) as agent:
        assert state(agent.get(running)) == "WORKING"
        (tmp_path / "go").touch()
        done = agent.send(sent)
        assert (done["id"], done["contextId"], state(done)) == (
            running["id"],
            "talk-1",
            "COMPLETED",
        )
        resumes = [
            e.event for e in agent.ledger.events(done["id"]) if e.event.type == "run_resumed"
        ]
        assert [event.budget.dispatches for event in resumes] == [77, 77]
        assert done["history"] == running["history"]
        assert (tmp_path / "calls").read_text().count("doc1") == 1
        agent.until(queued, "COMPLETED")
        agent.until(echo, "FAILED")  # its item holds a token that went with the last server
        assert "the value of SIGNOFF_CALLER_TOKEN" in agent.ledger.result(echo["id"]).reason
        assert said(agent.send(answer)).endswith("part 2?")
        assert "2034" in artifacts(agent.send(reply(asking, "2034")))["answer"]
    assert "Traceback" not in (tmp_path / "log").read_text()
    for file in (tmp_path / "log", *tmp_path.glob("ledger.db*")):
        assert file.is_dir() or made.encode() not in file.read_bytes()


def test_a_shutdown_answers_those_who_wait_and_does_not_call_the_task_canceled(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("signoff.server.scheduler.POLL_SECONDS", 60)  # it closes before a poll
    with ThreadPoolExecutor(1) as pool:
        with in_thread(team_file(tmp_path), tmp_path) as agent:
            caller = Agent(agent.url, tmp_path)
            waiting = pool.submit(caller.send, message("wait go", goal=f"Read at {tmp_path}"))
            eventually((tmp_path / "calls").exists)
        assert state(waiting.result()) == "WORKING"
        caller.http.close()


def test_a_run_that_the_team_no_longer_fits_says_so_and_goes_on_once_it_does(tmp_path, caplog):
    with in_thread(team_file(tmp_path), tmp_path) as agent:
        task = agent.send(message("ask 1"))
        team_file(tmp_path, topology="pipeline")
        stuck = agent.send(reply(task, "2031"))
        assert state(stuck) == "INPUT_REQUIRED"
        assert "the server cannot continue it" in said(stuck)
    assert caplog.text.count("no longer fits") == 1
    with in_thread(team_file(tmp_path), tmp_path) as agent:
        agent.until(task, "COMPLETED")


def test_a_flow_that_interrupts_itself_is_not_resumed_without_end(tmp_path, caplog):
    with in_thread(team_file(tmp_path, topology="clerk.py:recite"), tmp_path) as agent:
        task = agent.send(message("in 2031", goal='"trip"'))
        assert "the server cannot continue it" in said(task)
    assert "run_resumed" not in [entry.event.type for entry in agent.ledger.events(task["id"])]
    assert "raised CancelledError" in caplog.text


def test_an_interrupt_while_a_run_is_stopping_leaves_no_writer_behind(monkeypatch):
    record = Journal.record

    async def interrupted():
        def record_and_interrupt(journal, event, *more, **named):
            if event.type == "run_stopped":
                running.cancel()
            return record(journal, event, *more, **named)

        monkeypatch.setattr(Journal, "record", record_and_interrupt)
        running = asyncio.create_task(signoff.arun("Go.", items(1), team=fanout(safe(honest))))
        await asyncio.wait([running])
        return running.cancelled(), asyncio.all_tasks() - {asyncio.current_task()}

    assert asyncio.run(interrupted()) == (True, set())
    assert signoff.resume("r1", team=fanout(safe(honest))).status == "complete"


@pytest.mark.parametrize("chosen", ["", "made-up-token-of-the-operator"])
def test_the_token_that_is_printed_for_callers_opens_only_a2a(tmp_path, chosen):
    def statuses(token):
        headers = {"Authorization": f"Bearer {token}"}
        paths = ("/a2a/rest/tasks", "/api/runs")
        return [agent.http.get(path, headers=headers).status_code for path in paths]

    with as_command(tmp_path, "serve", "--team", team_file(tmp_path), token=chosen) as agent:
        assert statuses(agent.printed) == [200, 401]
        assert statuses(chosen or agent.link.partition("#token=")[2]) == [200, 200]
