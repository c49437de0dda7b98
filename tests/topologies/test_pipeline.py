import pytest
from topologies import cases
from topologies.cases import GOAL, ending, lying, resume, run, saying, truthful, workers

from signoff import Ledger, Team, Worker
from support import fanout, honest, items, safe


def pipeline(keys=None, /, **stages):
    return Team(topology="pipeline", workers=stages, **keys or {})


def redrafting(brief):
    return truthful(brief) | {"result": "better" if "Too vague." in brief.feedback else "vague"}


def editing(brief):
    if brief.inputs[0].result == "vague":
        return {"handoff": "draft", "reason": "Too vague."}
    return truthful(brief) | {"result": "edited"}


def test_each_stage_gets_the_goal_the_items_and_what_was_accepted_before():
    briefs = []
    second_try = safe(lambda brief: lying(brief) if brief.attempt == 1 else saying("one")(brief))
    last = safe(lambda brief: briefs.append(brief) or saying("three")(brief))
    result = run(pipeline(a=second_try, b=safe(saying("two")), c=last), items(2))
    [brief] = briefs
    assert (brief.goal, brief.items) == (GOAL, items(2))
    assert [one.result for one in brief.inputs] == ["one", "two"]
    assert (result.status, result.answer) == ("complete", "three")


def test_no_stage_runs_after_one_that_failed_until_that_is_waived():
    team = pipeline(a=safe(saying("one")), b=safe(lying), c=safe(saying("three")))
    result = run(team)
    assert (result.status, result.answer, workers(result)) == ("partial", "one", ["a", "b"])
    Ledger().waive(result.run, "root/b", "It is optional.")
    result = resume(result, team)
    assert (result.status, result.answer) == ("complete", "three")


@pytest.mark.parametrize("verifier", ["checks", "reviewer"])
def test_a_stage_is_redone_until_its_checks_or_its_reviewer_pass_it(verifier):
    def check(report, brief):
        assert report.result == "better", "Too vague."

    def critic(brief):
        good = brief.inputs[0].result == "better"
        return {"result": "ship" if good else "retry", "reason": "Too vague."}

    if verifier == "checks":
        team = pipeline(draft=safe(redrafting, checks=[check]))
    else:
        team = pipeline(draft=safe(redrafting, reviewer="critic"), critic=safe(critic))
    result = run(team, items(1))
    assert (result.status, result.answer, result.items[0].attempts) == ("complete", "better", 2)


def test_work_that_is_sent_back_goes_through_the_stages_between_again():
    team = pipeline(
        draft=safe(redrafting), mid=safe(truthful), edit=safe(editing, handoffs=["draft"])
    )
    result = run(team, items(1))
    assert (result.status, result.answer) == ("complete", "edited")
    assert workers(result) == ["draft", "mid", "edit"] * 2
    for crashed, _ in cases.crashes(result):
        assert cases.outcome(resume(crashed, team)) == cases.outcome(result)


@pytest.mark.parametrize(("keys", "drafts"), [({}, 3), ({"rounds": 1}, 2)])
def test_send_backs_are_bounded(keys, drafts):
    team = pipeline(keys, draft=safe(saying("vague")), edit=safe(editing, handoffs=["draft"]))
    result = run(team, items(1))
    assert ending(result) == ("partial", "attempts_exhausted")
    assert (workers(result).count("draft"), result.coverage.missing) == (drafts, ["doc1"])


def test_a_waiver_does_not_lead_a_replay_past_a_send_back():
    team = pipeline(draft=safe(redrafting), edit=safe(editing, handoffs=["draft"]))
    result = run(team, budget={"dispatches": 2})
    Ledger().waive(result.run, "root/edit", "Never mind.")
    result = resume(result, team, budget={"dispatches": 9})
    assert (result.status, result.answer) == ("complete", "edited")


def test_work_goes_back_only_along_an_edge():
    result = run(pipeline(draft=safe(redrafting), edit=safe(editing)), items(1))
    assert (result.status, workers(result)) == ("partial", ["draft", "edit"])


@pytest.mark.parametrize("nested", [False, True])
def test_what_a_team_got_done_goes_through_the_later_stages(nested):
    def read(brief):
        return lying(brief) if brief.items[0].id == "doc2" else honest(brief)

    def polish(brief):
        return honest(brief) | {"result": f"polished {[one.result for one in brief.inputs]}"}

    team = pipeline(read=Worker(team=fanout(safe(read))), polish=safe(polish))
    team = pipeline(inner=Worker(team=team)) if nested else team
    result = run(team, items(2))
    assert (result.status, result.coverage.missing) == ("partial", ["doc2"])
    Ledger().waive(result.run, "doc2", "It is void.")
    result = resume(result, team)
    assert (result.status, result.items[0].result) == ("complete", "polished ['2031']")
