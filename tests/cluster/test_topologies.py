"""Every topology, with its attempts on other worker processes than its coordinator."""

import pytest
from cluster.rig import needs_servers
from topologies import cases
from topologies.cases import GOAL, ending, lying, scope_of, truthful

import signoff

pytestmark = [needs_servers, pytest.mark.parametrize("name", cases.NAMES)]


def test_it_keeps_its_guarantees(rig, name):
    """One run meets a spent budget and a question, and another a liar."""
    mood = "curious"

    def moody(brief):
        if mood == "curious" and "calendar years" not in brief.feedback:
            return {"status": "blocked", "reason": "Which kind of year?"}
        return (lying if mood == "false" else truthful)(brief)

    team = cases.team_of(name, moody).model_copy(update={"model": cases.model()})
    options = rig.options | {"team": team}
    rig.threads(team, 2)

    result = signoff.run(GOAL, scope_of(name), budget={"dispatches": 1}, **options)
    assert result.spent.dispatches == 1 and result.status != "complete"
    result = signoff.resume(result.run, budget={"dispatches": 99}, **options)
    assert ending(result) == ("blocked", "needs_input")
    while result.questions:
        rig.ledger.answer(result.run, {q.id: "calendar years" for q in result.questions})
        result = signoff.resume(result.run, team=team, ledger=rig.url)
    assert ending(result) == ("complete", "satisfied"), result.reason
    assert result.coverage.accepted == len(scope_of(name))
    finished = [step.step for step in rig.events(result.run, "step_finished")]
    assert len(finished) == len(set(finished)) and rig.events(result.run, "errand_taken")

    mood = "false"
    result = signoff.run(GOAL, scope_of(name), **options)
    assert result.stop_reason in ("attempts_exhausted", "stalled")
    assert result.coverage.accepted == 0 and "1999" not in str(result.answer)
