"""Whatever fails, nothing accepted is lost and nothing unsafe runs twice."""

import json
import signal
from collections import Counter
from pathlib import Path

import pytest
from cluster.rig import needs_servers
from confined import until

import signoff
from support import write

pytestmark = needs_servers

ROWS = 8
WORK = """
    import time
    from pathlib import Path

    HERE = Path(__file__).parent

    def send(brief):
        item = brief.items[0]
        with (HERE / "sent").open("a") as sent:
            print(item.id, file=sent)
        while int(item.fields["n"]) > 2 and not (HERE / "go").exists():
            time.sleep(0.02)
        return {"result": "sent", "evidence": [{"source": item.id, "quote": item.fields["to"]}]}

    def never_applied(brief):
        return False
"""
TEAM = """
    topology: fanout
    concurrency: 2
    workers:
      sender: {{python: "work.py:send", queue: mail{more}}}
"""
HELD = ["rows.csv#3", "rows.csv#4"]


@pytest.fixture(autouse=True)
def files(rig, monkeypatch):
    monkeypatch.setenv("SIGNOFF_HEARTBEAT", "4")
    write("work.py", WORK)
    write("team.yaml", TEAM.format(more=""))
    write("rows.csv", "n,to\n" + "".join(f"{n},desk {n}\n" for n in range(1, ROWS + 1)))
    write("sent", "")
    yield
    write("go", "")


def sent():
    return Counter(Path("sent").read_text().split())


def process(rig, queue):
    return rig.spawn("worker", "--team", "team.yaml", "--queue", queue, log=f"{queue}.log")


def begin(rig):
    """Returns once two items are done, and two are in the middle of their effects."""
    running = rig.submit("Send each.", team="team.yaml", rows="rows.csv")
    until(lambda: running.done() or len(sent()) == 4)
    assert not running.done(), running.result()
    return running


def assert_done_once(rig, result, in_doubt=()):
    if in_doubt:
        assert (result.status, result.coverage.missing) == ("blocked", in_doubt)
        assert [question.kind for question in result.questions] == ["unknown_effect"] * 2
        rig.ledger.answer("r", {question.id: "applied" for question in result.questions})
        result = signoff.resume("r", ledger=rig.url)
    assert (result.status, result.coverage.waived) == ("complete", list(in_doubt)), result.reason
    assert sent() == {f"rows.csv#{n}": 1 for n in range(1, ROWS + 1)}
    assert rig.ledger.result("r") == result


def test_a_killed_worker_leaves_only_its_own_effects_in_doubt(rig):
    victim = process(rig, "mail")
    rig.threads("team.yaml")
    running = begin(rig)
    victim.kill()
    write("go", "")
    rig.threads("team.yaml", queues=["mail"])
    assert_done_once(rig, running.result(60), HELD)


def test_a_frozen_worker_is_fenced_off_and_no_probe_can_speak_for_it(rig):
    write("team.yaml", TEAM.format(more=', probe: "work.py:never_applied"'))
    victim = process(rig, "mail")
    rig.threads("team.yaml")
    running = begin(rig)
    victim.send_signal(signal.SIGSTOP)
    write("go", "")
    rig.threads("team.yaml", queues=["mail"])
    result = running.result(60)
    assert all("may still be running" in question.text for question in result.questions)
    before = rig.ledger.events("r")
    victim.send_signal(signal.SIGCONT)
    victim.terminate()  # it lets its attempts end first
    assert victim.wait(60) == 0
    assert rig.ledger.events("r") == before
    assert_done_once(rig, result, HELD)


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM])
def test_attempts_outlive_their_coordinator_and_its_submitter(rig, blow):
    victim = process(rig, "default")
    words = ["Send each.", "--rows", "rows.csv", "--team", "team.yaml", "--id", "r"]
    submitter = rig.spawn("run", *words, log="run.log")
    rig.threads("team.yaml", queues=["mail"])
    until(lambda: len(sent()) == 4)
    submitter.kill()
    victim.send_signal(blow)
    rig.threads("team.yaml")
    until(lambda: len(rig.events("r", "run_taken")) == 2)
    victim.send_signal(signal.SIGCONT)
    write("go", "")
    until(lambda: rig.events("r", "run_stopped"))
    assert_done_once(rig, rig.ledger.result("r"))


def test_a_restart_of_postgres_costs_nothing(rig, monkeypatch):
    monkeypatch.setenv("SIGNOFF_HEARTBEAT", "60")
    rig.threads("team.yaml", 2, queues=["default", "mail"])
    running = begin(rig)
    rig.database.stop()
    write("go", "")
    rig.database.start()
    assert_done_once(rig, running.result(60))


def test_a_restart_of_temporal_costs_nothing(rig):
    rig.threads("team.yaml", 2, queues=["default", "mail"])
    running = begin(rig)
    rig.dispatcher.stop()
    write("go", "")
    rig.dispatcher.start()
    assert_done_once(rig, running.result(120))


def test_the_command_says_which_queue_has_no_worker(rig):
    rig.threads("team.yaml")
    words = ["Send each.", "--rows", "rows.csv", "--team", "team.yaml", "--id", "r", "--json"]
    submitter = rig.spawn("run", *words, log="run.log")
    until(lambda: "signoff worker --queue mail" in Path("run.log").read_text())
    waiting = rig.ledger.result("r")
    assert waiting.status == "running" and "on the queue mail" in waiting.reason
    write("go", "")
    rig.threads("team.yaml", queues=["mail"])
    assert json.loads(submitter.stdout.read())["status"] == "complete" and submitter.wait() == 0
