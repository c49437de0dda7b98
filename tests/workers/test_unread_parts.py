"""Each kind of worker is told which parts of its item could not be read."""

import json
import sys

import pytest
from api.test_unread import scope, summary
from workers.a2a_agent import serving

from signoff import Ledger, Team, Worker, resume, run
from support import fanout, honest, safe

REPORT = json.dumps({"result": "2032", "evidence": [{"source": "doc2", "quote": "ends in 2032"}]})


def waived_and_resumed(team):
    assert run("When?", scope()[1:], team=team).status == "partial"
    Ledger().waive_unread("r1", "Blank.")
    result = resume("r1", team=team)
    assert result.status == "complete"
    return result


def test_a_function_and_the_integrator_after_it():
    briefs = []
    workers = {
        "reader": safe(lambda brief: briefs.append(brief) or honest(brief)),
        "writer": safe(lambda brief: briefs.append(brief) or summary(brief)),
    }
    waived_and_resumed(Team(topology="fanout", workers=workers, integrator="writer"))
    reading, *writing = briefs
    assert [part.where for part in reading.items[0].unread] == ["page 3", "page 4"]
    assert [one.missing for one in writing] == [["doc2 (page 3)", "doc2 (page 4)"]]


def test_a_command():
    script = f"import sys; assert 'page 4' in sys.stdin.read(); print({REPORT!r})"
    worker = Worker(command=[sys.executable, "-c", script], effects="none")
    assert waived_and_resumed(fanout(worker)).spent.dispatches == 1


@pytest.mark.parametrize("modes", [(), ["text/plain"]])
def test_a_remote_agent(modes):
    with serving() as agent:
        agent.act(lambda turn: turn.give(REPORT), modes=modes)
        waived_and_resumed(fanout(Worker(a2a=agent.url)))
        (message,) = agent.messages
    assert "page 4" in str(message)
