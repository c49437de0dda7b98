import pytest
from topologies import cases
from topologies.cases import ending, lying, opened, resume, run, saying, workers

from signoff import Ledger, Team, Worker
from support import events, fanout, honest, items, safe


def board(keys=None, /, **members):
    return Team(topology="blackboard", workers=members, **keys or {})


def counting(to):
    return lambda brief: {"result": min(to, 1 + max([0, *(one.result for one in brief.inputs)]))}


def rally(to, **keys):
    return board(keys, a=safe(counting(to), watches=["b"]), b=safe(counting(to), watches=["a"]))


def changes(result):
    steps = [step for step in events(result, "step_finished") if " v" in step.step]
    return {step.step.removeprefix("root/"): Ledger().content(step.value) for step in steps}


def test_workers_wake_when_what_they_watch_changes_until_the_board_is_quiet():
    result = run(rally(3))
    assert (result.status, result.answer, workers(result)) == ("complete", 3, [*"ababa"])
    assert list(changes(result)) == ["a v1", "b v1", "a v2", "b v2"]
    why = "b wrote version 1 of b."
    assert changes(result)["a v2"] == {"owner": "a", "by": "a", "task": "root/a.2", "why": why}


def test_a_worker_sleeps_through_changes_that_it_does_not_watch():
    result = run(board(**rally(3).workers, c=safe(saying("Once."), watches=[])))
    assert (workers(result).count("c"), opened(result)["c.1"].inputs) == (1, ())


def test_a_write_on_a_stale_version_is_refused_and_done_again():
    def adding(word):
        def add(brief):
            return {"result": [*(brief.inputs[0].result if brief.inputs else []), word]}

        return safe(add, writes="list")

    team = board(a=adding("milk"), b=adding("eggs"))
    result = run(team)
    assert (result.status, result.answer) == ("complete", ["milk", "eggs"])
    assert [(c["owner"], c["by"]) for c in changes(result).values()] == [("a", "a"), ("a", "b")]
    assert "refused" in opened(result)["b.2"].reason
    for crashed, _ in cases.crashes(result):
        assert cases.outcome(resume(crashed, team)) == cases.outcome(result)


def test_it_ends_as_soon_as_the_answer_is_accepted():
    result = run(rally(99, accept=[lambda draft: draft.answer >= 8], attempts=1))
    assert (result.status, result.answer) == ("complete", 8)


@pytest.mark.parametrize(("keys", "turns"), [({}, 10), ({"rounds": 2}, 4)])
def test_a_board_that_is_never_quiet_has_stalled(keys, turns):
    result = run(rally(99, **keys))
    assert (ending(result), len(workers(result))) == (("partial", "stalled"), turns)


def test_a_quiet_board_is_not_signed_off_before_its_answer_is_written():
    b, c = safe(saying("b"), watches=["c"]), safe(saying("c"), watches=["b"])
    assert run(board(a=safe(saying("a")), b=b, c=c)).answer == "c"


def test_the_answer_is_still_written_after_a_failed_entry_is_waived():
    team = board(a=safe(lying), b=safe(saying("b")))
    result = run(team)
    assert (result.status, workers(result)) == ("failed", ["a"])
    Ledger().waive(result.run, "root/a.1", "It is optional.")
    result = resume(result, team)
    assert (result.status, result.answer) == ("complete", "b")


def test_the_answer_is_still_written_after_a_team_fell_short():
    readers = fanout(safe(lambda brief: (lying if brief.items[0].id == "doc2" else honest)(brief)))
    team = board(a=Worker(team=readers), b=safe(saying("b")))
    result = run(team, items(2))
    Ledger().waive(result.run, "doc2", "It is void.")
    result = resume(result, team)
    assert (result.status, result.answer) == ("complete", "b")
