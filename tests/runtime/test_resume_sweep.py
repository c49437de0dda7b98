"""A supervised run with tools is killed after each of its ledger writes in turn."""

import multiprocessing
import os
import signal
from collections import Counter
from itertools import count
from pathlib import Path

import pytest
from topologies.cases import outcome

from signoff import Ledger, Team, Tool, Worker, resume, run
from signoff.store.sqlite import SqliteStore
from signoff.testing import ScriptedModel, call
from support import DONE, MET, items

PLAN = {
    "steps": [
        {"id": "s1", "worker": "reader", "task": "Read it.", "items": ["*"]},
        {"id": "s2", "worker": "mailer", "task": "Mail the years.", "needs": ["s1"]},
    ]
}


def log(line):
    with Path("world").open("a") as file:
        print(line, file=file)


def world():
    return Counter(Path("world").read_text().splitlines() if Path("world").exists() else ())


def look(lease: str):
    log(f"tool look {lease}")
    return "It is signed."


def send(text: str):
    log("tool send")
    return "Sent as number 7."


def was_sent(text):
    return "tool send" in world()


def work(request):
    brief, turn = request.messages[1].text, len(request.messages) // 2
    if request.tools[0].name == "send":
        quote = request.messages[-1].text.splitlines()[-1]
        sent = {"result": "Sent", "evidence": [{"source": "call-1", "quote": quote}]}
        return call("send", text="2031 2032") if turn == 1 else sent
    n = 1 if "Lease 1" in brief else 2
    read = {"result": f"203{n}", "evidence": [{"source": f"doc{n}", "quote": f"203{n}"}]}
    return call("look", lease=f"doc{n}") if turn == 1 else read


def team():
    def logged(reply):
        def script(request):
            log(f"model {request.purpose}")
            return reply(request) if callable(reply) else reply

        return script

    replies = {"plan": PLAN, "work": work, "round": DONE, "judge": MET, "accept": MET}
    workers = {
        "reader": Worker(tools=[Tool(python=look, effects="none")]),
        "mailer": Worker(tools=[Tool(python=send, probe=was_sent)]),
    }
    model = ScriptedModel(**{purpose: logged(reply) for purpose, reply in replies.items()})
    return Team(workers=workers, model=model)


def run_until(last):
    """A commit is cut short too, so that each event gets to be the last one."""
    append, written = SqliteStore.append, 1

    def append_and_die(store, name, rows, *rest):
        nonlocal written
        written = append(store, name, rows[: last - written], *rest)
        if written == last:
            os.kill(os.getpid(), signal.SIGKILL)
        return written

    SqliteStore.append = append_and_die
    run("Mail the years.", items(2), team=team())


def finished_calls():
    events = [entry.event for entry in Ledger().events("r1")]
    kinds = {event.step: event.kind for event in events if event.type == "step_started"}
    return Counter(kinds[event.step] for event in events if event.type == "step_finished")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_outcome_is_that_of_the_run_that_was_not_killed(tmp_path, monkeypatch):
    whole = run("Mail the years.", items(2), team=team())
    assert (whole.status, world()["tool send"]) == ("complete", 1)
    needed, length = finished_calls(), len(Ledger().events("r1"))
    for last in count(1):
        (tmp_path / str(last)).mkdir()
        monkeypatch.chdir(tmp_path / str(last))
        process = multiprocessing.get_context("fork").Process(target=run_until, args=[last])
        process.start()
        process.join()
        if process.exitcode == 0:
            break
        assert process.exitcode == -signal.SIGKILL
        recorded, before = finished_calls(), world()
        result = resume("r1", team=team())
        excused = len(result.questions)
        if excused:
            assert was_sent("")
            Ledger().answer("r1", {"q1": "applied"})
            result = resume("r1", team=team())
        assert outcome(result) == outcome(whole), last
        assert world()["tool send"] == 1
        since = Counter(line.split()[0] for line in (world() - before).elements())
        assert since["model"] == needed["model"] - recorded["model"], last
        assert since["tool"] == needed["tool"] - recorded["tool"] - excused, last
    assert last > length > 40
