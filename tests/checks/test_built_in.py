import pytest

import signoff
from signoff import Item, Worker
from signoff.testing import ScriptedModel
from support import fanout, safe, write

LEASE = Item(id="a", text="It began in May 2021. It ends on 30 June 2027. Rent is $2,400.50.")
SMALL = {"small": True}


def said(result, quote="It ends on 30 June 2027."):
    return lambda brief: {"result": result, "evidence": [{"source": "a", "quote": quote}]}


@pytest.mark.parametrize(
    ("result", "quote", "status"),
    [
        ("30 june, 2027", "It ends on 30 June 2027.", "complete"),
        ({"year": 2027, "month": "June", "open": False}, "It ends on 30 June 2027.", "complete"),
        ("May 2021", "It ends on 30 June 2027.", "failed"),
        ("202", "It ends on 30 June 2027.", "failed"),
        ("400", "Rent is $2,400.50.", "failed"),
        ("?", "Rent is $2,400.50.", "failed"),
    ],
)
def test_an_answer_must_stand_in_its_quote(result, quote, status):
    team = fanout(safe(said(result, quote), confirm=["in_quote"]))
    assert signoff.run("When?", [LEASE], team=team).status == status


@pytest.mark.parametrize(
    ("second", "status"),
    [("on 30 June 2027", "complete"), ("May", "failed"), ("not stated", "failed"), ("", "failed")],
)
def test_a_second_reader_sees_only_the_quote_and_code_compares_the_answers(second, status):
    team = fanout(safe(said("30 June 2027"), confirm=["second_reader"], attempts=1))
    with ScriptedModel(confirm=[{"result": second}]) as model:
        assert signoff.run("When?", [LEASE], team=team, model=model).status == status
    shown = model.requests[0].messages[-1].text
    assert shown == "Document:\nIt ends on 30 June 2027.\n\nQuestion: When?"


def test_a_built_in_check_does_not_stand_in_for_evidence():
    team = fanout(safe(lambda brief: {"result": True}, confirm=["in_quote", "second_reader"]))
    assert "no evidence" in signoff.run("Is it?", [LEASE], team=team).items[0].reason


def test_with_no_team_a_small_models_answers_are_quoted_by_code_and_confirmed():
    items = [LEASE.model_copy(update={"id": name}) for name in "abcd"]
    answers = [{"result": one} for one in ("30 June 2027", "1999", "May 2021", "not stated")]
    seconds = [{"result": "30 June 2027"}, {"result": "not stated"}]
    with ScriptedModel(SMALL, work=answers, confirm=seconds, search=seconds[1:]) as model:
        right, invented, doubted, absent = signoff.run(
            "When does it end?", items, model=model
        ).items
    assert (right.evidence[0].quote, right.checked_by) == (
        "It ends on 30 June 2027.",
        ["code", "model"],
    )
    assert "'1999' is in no quote" in invented.reason and "second reader" in doubted.reason
    assert (absent.status, absent.nothing_found) == ("accepted", True)
    assert signoff.Ledger().explain("r1").findings[0].name == "not_confirmed"


def test_a_rows_long_cell_is_cut_to_the_quote_and_its_short_ones_stay():
    write("t.csv", "ship,note\nAda,We fly to Oslo. The port is Oslo. It rains.\n")
    with ScriptedModel(SMALL, work=[{"result": "Oslo"}], confirm=[{"result": "Oslo"}]) as model:
        signoff.run("Which port?", rows="t.csv", model=model)
    assert "ship: Ada\nnote: The port is Oslo.\n" in model.requests[1].messages[-1].text


def test_a_capable_model_is_not_held_to_the_words_of_its_source():
    model = ScriptedModel(work=[said("2027-06-30")(None)])
    assert signoff.run("When?", [LEASE], model=model).status == "complete"


def test_a_team_has_no_quotes_of_its_own_to_confirm():
    with pytest.raises(ValueError, match="team's own workers"):
        Worker(team=fanout(Worker()), confirm=["in_quote"])


def test_an_integrator_cannot_name_a_check_that_would_never_run():
    workers = {"reader": Worker(), "writer": Worker(confirm=["in_quote"])}
    with pytest.raises(ValueError, match="no quotes to confirm"):
        signoff.Team(topology="fanout", workers=workers, integrator="writer")
