import re

import pytest

import signoff
from signoff import Item, Ledger, Worker
from signoff.api import dry_run
from signoff.api.start import PreparedRun
from signoff.models.base import OVERFLOW
from signoff.testing import ScriptedModel
from support import fanout, finds_nothing, rereads

BETWEEN = "This made-up deed is between Ann Ltd and Bo plc."
JOINS = "Cy GmbH joins it as a party."
WITNESS = "Di Park is its witness."
DEED = f"{BETWEEN}\n\n{JOINS}\n\n{WITNESS} The rent is $5."
TWO, ALL = ["Ann Ltd", "Bo plc"], ["Ann Ltd", "Bo plc", "Cy GmbH"]
NUMBERS = {"type": "array", "items": {"type": "integer"}}
FILLER = "\n\n".join(f"Clause {n} says nothing of note, and does so at length." for n in range(400))


def said(parties, note=None, **others):
    quotes = [one for one in (BETWEEN, JOINS) if any(name in one for name in parties)]
    return {
        "result": {"parties": parties, **others},
        "evidence": [{"field": "parties", "source": "a", "quote": one} for one in quotes],
        "notes": [{"field": "parties", "note": note}] if note else [],
    }


def finds(entry, quote, name="parties"):
    return lambda request: {"found": {name: [{"entry": entry, "quote": quote}]}}


def finds_cy(request):
    """Only if it is shown him."""
    is_shown = JOINS in request.messages[-1].text
    return finds("Cy GmbH", JOINS)(request) if is_shown else finds_nothing(request)


def run(model, *fields, text=DEED, **options):
    source = [Item(id="a", text=text)]
    return signoff.run("Terms?", source, fields=["parties:list", *fields], model=model, **options)


def parties(model, *fields, **options):
    return run(model, *fields, **options).items[0].cells["parties"]


def looks(model):
    return [one.messages[-1].text for one in model.requests if one.purpose == "search"]


def test_a_look_that_gives_its_entries_with_no_wrapper_is_understood():
    evidence = [{"source": "a", "quote": one} for one in (BETWEEN, JOINS)]
    work = [{"result": TWO, "evidence": evidence[:1]}, {"result": ALL, "evidence": evidence}]
    team = fanout(Worker(result={"type": "array", "items": {"type": "string"}}))
    model = ScriptedModel(
        work=work, search=lambda _: {"result": [{"entry": "Cy GmbH", "quote": JOINS}]}
    )
    result = signoff.run("Parties?", [Item(id="a", text=DEED)], team=team, model=model)
    assert result.items[0].result == ALL


@pytest.mark.parametrize("second", [ALL, ["Cy GmbH"]])
def test_a_list_that_lacks_an_entry_goes_back_with_it(second):
    with ScriptedModel(work=[said(TWO), said(second)], search=finds_cy) as model:
        cell = parties(model)
    assert (cell.value, cell.status) == (ALL, "accepted")
    assert cell.note == "A second look at the whole source found no more entries."
    assert f"'Cy GmbH', in '{JOINS}'" in model.requests[2].messages[-1].text


@pytest.mark.parametrize("note", [None, "That is all of them."])
def test_it_stays_open_if_its_worker_ignores_that(note):
    result = run(ScriptedModel(work=lambda _: said(TWO, note), search=finds_cy))
    assert (result.status, result.items[0].cells["parties"].status) == ("failed", "open")
    assert "Cy GmbH" in result.items[0].cells["parties"].note
    assert "Cy GmbH" not in result.items[0].reason


def test_a_worker_that_has_been_told_of_an_entry_may_say_why_it_does_not_belong():
    why = "Di Park is only a witness."
    with ScriptedModel(work=[said(ALL, why)] * 2, search=finds("Di Park", WITNESS)) as model:
        cell = parties(model)
    assert (cell.value, cell.status) == (ALL, "accepted")
    assert why in cell.note
    assert why in looks(model)[1]


@pytest.mark.parametrize(
    ("entry", "quote", "status"),
    [
        ("Eve Inc.", "Eve Inc. is a party.", "accepted"),
        ("ANN LTD.", BETWEEN, "accepted"),
        ("Bo", BETWEEN, "accepted"),
        ("Cy GmbH", "Cy GmbH is a party.", "open"),
    ],
)
def test_code_drops_a_claim_that_is_invented_or_in_the_list_already(entry, quote, status):
    model = ScriptedModel(work=lambda _: said(TWO), search=finds(entry, quote))
    assert parties(model).status == status


@pytest.mark.parametrize(("fees", "status"), [([5, 7], "missing"), ([5, 7, 5], "accepted")])
def test_a_charge_that_the_source_has_twice_must_be_listed_twice(fees, status):
    reply = {"result": fees, "evidence": [{"quote": "Fee: 5"}, {"quote": "Fee: 7"}]}
    model = ScriptedModel(work=lambda _: reply, search=finds("5", "Fee: 5", "result"))
    source, team = Item(id="a", text="Fee: 5\nFee: 7\nFee: 5"), fanout(Worker(result=NUMBERS))
    assert signoff.run("Fees?", [source], team=team, model=model).items[0].status == status


def test_lists_and_empty_cells_share_one_call():
    with ScriptedModel(work=[said(ALL, deposit=None)], search=finds_nothing) as model:
        assert run(model, "deposit").status == "complete"
    assert [one.purpose for one in model.requests] == ["work", "search"]


def test_of_a_long_source_it_sees_a_few_passages_and_says_so():
    text = f"{BETWEEN}\n\n{FILLER}\n\n{JOINS}\n\n{FILLER}"
    with ScriptedModel(work=[said(TWO), said(ALL)], search=finds_cy) as model:
        cell = parties(model, text=text)
    assert cell.value == ALL
    assert cell.note == "A second look at the likeliest passages found no more entries."
    assert len(looks(model)[0]) < len(text) / 8


def test_a_list_that_was_cut_short_is_looked_at_beyond_its_end_in_parts_that_fit():
    lines = [f"Charge no. {n} is due." for n in range(1000, 1600)]

    def search(request):
        if len(text := request.messages[-1].text) > 3000:
            return OVERFLOW
        shown = re.findall(r"^Charge no. (\d+) is due.", text, re.MULTILINE)
        lacking = [one for one in shown if f"Has: {one}" not in text]
        return {"found": {"result": [{"entry": n, "quote": f"no. {n}"} for n in lacking]}}

    def status(count):
        evidence = [{"quote": line} for line in lines[:count]]
        reply = {"result": [*range(1000, 1000 + count)], "evidence": evidence}
        model = ScriptedModel(work=[reply], search=search, reread=rereads())
        team = fanout(Worker(result=NUMBERS, attempts=1))
        source = Item(id="a", text="\n".join(lines))
        return signoff.run("Which?", [source], team=team, model=model).items[0].cells["result"]

    assert "'1300'" in status(300).note
    assert status(600).status == "accepted"


@pytest.mark.parametrize(
    ("goal", "status"),
    [("List every party.", "missing"), ("Read it, and name all parties.", "missing"),
     ("Who is first on the list of parties?", "accepted")],
)  # fmt: skip
def test_text_is_a_list_if_it_was_asked_for_as_one(goal, status):
    reply = {"result": "Ann Ltd and Bo plc", "evidence": [{"quote": BETWEEN}]}
    model = ScriptedModel(work=lambda _: reply, search=finds("Cy GmbH", JOINS, "result"))
    assert signoff.run(goal, [Item(id="a", text=DEED)], model=model).items[0].status == status


def test_an_accepted_list_is_not_looked_at_again_on_a_retry_or_a_reuse():
    rent = {"result": {"rent": 5}, "evidence": [{"field": "rent", "quote": "The rent is $5"}]}
    none_more = {"found": {"parties": []}}
    with ScriptedModel(work=[said(ALL, rent=6), rent], search=[none_more]) as model:
        first = parties(model, "rent:number")
    with ScriptedModel() as model:
        again = parties(model, "rent:number", reuse="r1")
    assert first.note == again.note == "A second look at the whole source found no more entries."


def test_an_entry_that_a_person_had_taken_out_is_not_asked_for_again():
    run(ScriptedModel(work=[said(ALL)], search=finds_nothing))
    Ledger().mark("r1", "a", field="parties", wrong="Cy GmbH never signed.")
    with ScriptedModel(work=[said(TWO)], search=finds_cy) as model:
        assert signoff.resume("r1", model=model).items[0].result == {"parties": TWO}


def test_an_entry_that_a_person_missed_is_still_asked_for():
    run(ScriptedModel(work=[said(["Ann Ltd"])], search=finds_nothing))
    Ledger().mark("r1", "a", field="parties", wrong="It lacks Bo plc and Cy GmbH.")
    model = ScriptedModel(work=lambda _: said(TWO), search=finds_cy)
    assert signoff.resume("r1", model=model).items[0].status == "missing"


def test_a_dry_run_counts_the_look():
    model = ScriptedModel(work=[said(ALL)], search=finds_nothing)
    options = {"fields": ["parties:list"], "model": model}
    estimate = dry_run.estimate(PreparedRun.of("Terms?", [Item(id="a", text=DEED)], options))
    assert estimate.estimate.model_calls == run(model).spent.model_calls == 2


def test_a_name_that_stands_on_every_page_does_not_put_every_page_in_the_look():
    duties = "\n\n".join(f"Clause {n} binds Ann Ltd, and does so at length." for n in range(400))
    evidence = [{"field": "parties", "quote": name} for name in TWO]
    work = [{"result": {"parties": TWO}, "evidence": evidence}]
    model = ScriptedModel(work=work, search=finds_nothing)
    parties(model, text=f"{BETWEEN} {JOINS}\n\n{duties}")
    (look,) = looks(model)
    assert JOINS in look and len(look) < len(duties) / 3


def test_the_look_has_a_schedule_of_names_that_also_stand_on_every_page():
    duty = f"It binds {' and '.join(TWO)}, and it does so at a good deal of length. "
    duties = "\n\n".join([duty * 3] * 100)
    filler = "\n\n".join(["Rent is due on the first day of each month, by transfer."] * 40)
    schedule = "\n".join(["Schedule C", *TWO, "Cedar GmbH"])
    work = [
        {"result": {"parties": TWO}, "evidence": [{"field": "parties", "quote": x} for x in TWO]}
    ]
    model = ScriptedModel(work=work, search=finds_nothing)
    parties(model, text="\n\n".join([BETWEEN, duties, filler, schedule, filler, duties]))
    (look,) = looks(model)
    assert "Cedar GmbH" in look and len(look) < len(duties) / 2
