"""A run that no process has taken, or can take, still answers to people and says why."""

import pytest
from cluster.rig import needs_servers
from confined import until
from services import sql

import signoff
from signoff import SignoffError, Worker
from support import fanout, honest, items, safe

pytestmark = needs_servers


def submit(rig, team, count=1):
    """Returns once the run has been handed over. No process may be there yet."""
    begun = []
    running = rig.submit("Do it.", items(count), team=team, on_event=lambda *_: begun.append(1))
    until(lambda: begun and not rig.ledger.is_driven("r"))
    return running


def test_a_waiver_and_a_takeover_need_no_worker(rig):
    team = fanout(safe(honest, queue="far"))
    running = submit(rig, team, 2)
    rig.threads(team)
    until(lambda: len(rig.events("r", "errand_sent")) == 2)
    rig.ledger.waive("r", items(1)[0].id, "Not needed.")
    until(lambda: rig.events("r", "task_ended"))
    rig.ledger.takeover("r")
    result = running.result(60)
    assert (result.stop_reason, len(result.coverage.waived)) == ("human_takeover", 1)


def test_a_fork_waits_its_turn_and_a_deleted_run_leaves_no_coordinator(rig):
    team = fanout(Worker(python=honest))
    running = submit(rig, team)
    fork = rig.ledger.fork("r")
    with pytest.raises(SignoffError, match="both might do the same unsafe step"):
        signoff.resume(fork, team=team, ledger=rig.url)
    rig.ledger.cancel("r")
    assert running.result(60).stop_reason == "canceled"
    rig.ledger.delete("r", fork)
    running = submit(rig, team)
    rig.threads(team)
    assert running.result(60).status == "complete" and len(rig.events("r", "run_taken")) == 1


@pytest.mark.parametrize(
    "damage",
    ["UPDATE signoff.events SET at = at + 1", "UPDATE signoff.blobs SET data = '{}'"],
    ids=["to the coordinator", "to an attempt"],
)
def test_damage_that_every_process_would_meet_stops_the_run(rig, damage):
    team = fanout(safe(honest))
    running = submit(rig, team)
    sql(rig.url, damage)
    rig.threads(team)
    result = running.result(60)
    assert result.stop_reason == "error" and "damaged" in result.reason
