from itertools import count

import pytest
from topologies.cases import lying, opened, run, saying, workers

from signoff import Team
from support import items, safe


def debate(keys=None, /, **members):
    return Team(topology="debate", workers=members, **keys or {})


def restless(**keys):
    numbers = count()
    return safe(lambda brief: saying(f"View {next(numbers)}")(brief), **keys)


def test_sides_keep_their_stances_the_last_worker_judges_and_dissent_stays():
    pro, con = safe(saying("Renew."), stance="For."), safe(saying("Leave."), stance="Against.")
    result = run(debate(pro=pro, con=con, chair=safe(saying("Renew."))), items(1))
    assert (result.status, result.answer) == ("complete", "Renew.")
    assert result.unresolved == ["con held: Leave."]
    *turns, ruling = opened(result).values()
    assert [turn.instruction.split()[-1] for turn in turns] == ["For.", "Against."] * 2
    assert turns[1].inputs == (turns[0].task,)
    assert (ruling.worker, ruling.inputs) == ("chair", tuple(turn.task for turn in turns[-2:]))


def test_a_group_chat_keeps_its_speaker_order_for_a_capped_number_of_rounds():
    keys = {"speakers": ["b", "a", "b"], "judge": "chair", "rounds": 3}
    result = run(debate(keys, chair=restless(), a=restless(), b=restless()))
    assert workers(result) == [*"bab" * 3, "chair"]


def test_it_ends_early_once_nobody_moves():
    result = run(debate({"rounds": 9}, a=safe(saying("Yes.")), chair=safe(saying("Yes."))))
    assert (workers(result), result.unresolved) == (["a", "a", "chair"], [])


@pytest.mark.parametrize(
    ("keys", "chair"), [({}, {"stance": "For."}), ({"speakers": ["chair"]}, {})]
)
def test_the_judge_takes_no_side(keys, chair):
    with pytest.raises(ValueError, match="no side"):
        debate(keys, a=restless(), chair=restless(**chair))


def test_a_speaker_that_fails_later_keeps_its_earlier_word():
    tiring = safe(lambda brief: lying(brief) if brief.inputs else saying("Leave.")(brief))
    result = run(debate(con=tiring, chair=safe(saying("Renew."))), items(1))
    assert (result.status, result.unresolved) == ("partial", ["con held: Leave."])
    assert opened(result)["ruling"].inputs == ("root/1.1.con",)


def test_dissent_stays_when_the_root_check_overturns_the_ruling():
    chair = safe(lambda brief: {"result": "Leave." if brief.feedback else "Renew."})
    keys = {"accept": [lambda draft: draft.answer == "Leave."]}
    result = run(debate(keys, pro=safe(saying("Renew.")), con=safe(saying("Leave.")), chair=chair))
    assert (result.status, result.answer) == ("complete", "Leave.")
    assert "pro held: Renew." in result.unresolved
