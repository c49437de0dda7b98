"""A small model copies words from chosen passages, and code does the rest."""

import json

import pytest

import signoff
from signoff import Item, Worker
from signoff.core.chat import Message, Reply
from signoff.testing import ScriptedModel
from support import fanout

SMALL = {"small": True}
FILLER = "The tenant keeps the stairs swept and the windows clean, and reports any leak. " * 6
LEASE = (
    'Okafor Bros. Ltd. (the "Landlord") lets the shop to Mira Solberg. '
    "It ends on the 30th day of June, 2027. The rent is $2,400.50 a month. "
    "Animals may not be kept. The deposit is $______. It was signed on 01/02/2024."
)
LONG = "\n\n".join(
    [
        "Made-up lease of a shop.",
        *[FILLER] * 8,
        "The rent is reviewed by a surveyor, and the rent is paid by transfer. " * 6,
        *[FILLER] * 2,
        "The rent is $950 a month.",
        *[FILLER] * 8,
    ]
)


def says(words, confidence=None):
    text = json.dumps({"result": words})
    return Reply(message=Message(role="assistant", text=text), confidence=confidence)


def cell(field, *replies, text=LEASE, **scripts):
    """The only cell of a run with one column."""
    work = [one if isinstance(one, Reply) else says(one) for one in replies]
    with ScriptedModel(SMALL, work=work, **scripts) as model:
        result = signoff.run("Fill in.", [Item(id="a", text=text)], fields=[field], model=model)
    (found,) = result.items[0].cells.values()
    return found


@pytest.mark.parametrize(
    ("field", "words", "value", "quote"),
    [
        ("end:date", "30th day of June, 2027", "2027-06-30", "It ends on the 30th"),
        ("rent:money", "$2,400.50 a month", 2400.5, "The rent is $2,400.50"),
        ("landlord", "Okafor Bros. Ltd.", "Okafor Bros. Ltd.", "Okafor Bros. Ltd."),
    ],
)
def test_code_converts_the_copied_words_and_finds_their_sentence(field, words, value, quote):
    found = cell(field, words)
    assert (found.value, found.support) == (value, "copied")
    assert found.evidence[0].quote.startswith(quote)


@pytest.mark.parametrize(
    ("field", "reply", "note"),
    [
        ("end:date", "1 January 2022", "not in the source"),
        ("signed:date", "01/02/2024", "exactly one date"),
        ("end:date", "June, 2027", "exactly one date"),
        ("rent:integer", "$2,400.50", "exactly one integer"),
        ("tenant", says("Mira Solberg", confidence=0.1), "unsure"),
        ("tenants:list", ["Jo Bloggs"], "none that fits"),
        ("tenant", Reply(message=Message(role="assistant", text="Hello")), "no usable reply"),
    ],
)
def test_a_doubtful_cell_stays_open_and_says_why(field, reply, note):
    found = cell(field, reply)
    assert found.status == "open" and note in found.note


def test_a_good_cell_is_kept_beside_a_doubtful_one_and_no_grammar_forces_a_date():
    with ScriptedModel(SMALL, work=[says("1 January 2022"), says("$2,400.50")]) as model:
        fields = ["end_date:date", "rent:money"]
        result = signoff.run("Fill in.", [Item(id="a", text=LEASE)], fields=fields, model=model)
    assert [one.status for one in result.items[0].cells.values()] == ["open", "accepted"]
    assert model.requests[0].messages[-1].text.endswith("What is the end date?")
    assert "format" not in model.requests[0].shape["properties"]["result"]


def test_a_no_from_a_sentence_about_something_else_stays_open():
    found = cell("renews:boolean", "no", "Animals may not be kept.")
    assert found.status == "open" and "none of the question's words" in found.note


def test_a_class_is_cited_by_the_sentence_with_its_word_and_then_read_again():
    found = cell("use:choice=shop,office", "shop", reread=[says("shop")])
    assert (found.value, found.support) == ("shop", "judged")
    assert "lets the shop" in found.evidence[0].quote


def test_a_gap_in_a_form_is_an_empty_cell_that_says_so():
    found = cell("deposit:money", "$______")
    assert (found.value, found.support) == (None, "searched") and "blank" in found.note


def test_a_list_of_names_loses_what_is_invented_a_description_or_a_short_form():
    given = ["Okafor Bros. Ltd.", "Mira Solberg", "Landlord", "the shop", "Okafor", "Jo Bloggs"]
    found = cell({"names": {"type": "list", "ask": "Who signs?"}}, given, search=[says(given)])
    assert (found.value, found.support) == (given[:2], "copied")
    assert all(one in found.note for one in given[2:])
    assert cell("things:list", ["shop", "rent"], search=[says([])]).value == ["shop", "rent"]


@pytest.mark.parametrize(("second", "status"), [("no", "accepted"), ("yes", "open")])
def test_a_yes_or_no_needs_a_sentence_from_which_a_second_reader_agrees(second, status):
    found = cell("animals_allowed:boolean", "no", "Animals may not be kept.", reread=[says(second)])
    assert (found.value, found.status) == (False, status)
    assert found.evidence[0].quote == "Animals may not be kept."


@pytest.mark.parametrize(
    ("second", "status"), [("not stated", "accepted"), ("$7", "accepted"), ("$2,400.50", "open")]
)
def test_an_empty_cell_is_open_if_a_second_look_finds_a_value_in_the_source(second, status):
    assert cell("rent:money", "not stated", search=[says(second)]).status == status


@pytest.mark.parametrize("fields", [["rent:money"], []])
def test_a_long_document_is_searched_by_passage_and_the_result_says_so(fields):
    model = ScriptedModel(SMALL, work=[says("$950")], confirm=[says("$950")])
    items = [Item(id="a", text=LONG)]
    result = signoff.run("How much is the rent?", items, fields=fields, model=model)
    shown = model.requests[0].messages[-1].text
    assert "Made-up lease" in shown and "$950" in shown and len(shown) < len(LONG) / 4
    assert result.status == "complete" and result.items[0].by_passage
    assert any("passage" in one for one in result.unresolved)


def test_an_answer_from_chosen_passages_must_be_surer_than_one_from_the_whole_text():
    assert cell("rent:money", says("$2,400.50", confidence=0.9)).status == "accepted"
    assert cell("rent:money", says("$950", confidence=0.9), text=LONG).status == "open"


def test_a_figure_in_a_long_document_needs_a_word_of_the_question_in_its_sentence():
    text, field = f"Notice takes 3 months.\n\n{LONG}", {"stay": {"ask": "How many months to stay?"}}
    assert "none of the question's words" in cell(field, "3 months", text=text).note
    assert cell(field, "3 months", text=text.replace("Notice", "Staying")).status == "accepted"


WHO = {"names": {"type": "list", "ask": "Who signs?"}}
DEAL = 'This is between Ana Ruiz (the "Seller") and Birchway, Incorporated ("Birchway").'


@pytest.mark.parametrize(
    ("text", "given"),
    [
        ("Ana Ruiz sells to Bo Lind.\n\nDear Cy Park,", ["Ana Ruiz", "Bo Lind", "Cy Park"]),
        ('Bo Lind sells to Elm Wire Company (the "Company").', ["Bo Lind", "Company"]),
        (DEAL, ["Birchway, Incorporated", "Seller"]),
        ("Bo Lind hires Cy Park, who lives in town.", ["Bo Lind", "Cy Park, who lives in town"]),
    ],
)
def test_a_list_stays_open_if_an_entry_that_is_left_out_may_be_someone_else(text, given):
    found = cell(WHO, given, text=f"{text}\n\n{LONG}")
    assert (found.value, found.status) == (given[:-1], "open")
    assert given[-1] in found.note


def test_a_short_name_is_kept_if_the_list_lacks_the_full_one():
    given = ["Ana Ruiz", "Birchway", "Seller"]
    found = cell(WHO, given, text=DEAL, search=[says(given)])
    assert (found.value, found.status) == (given[:2], "accepted")


def test_a_name_that_a_second_reading_finds_beside_the_others_leaves_the_list_open():
    field = {"names": {"type": "list", "ask": "Who signs?"}}
    again = says(["Okafor", "Landlord", "Jo Bloggs", "Mira Solberg"])
    found = cell(field, ["Okafor Bros. Ltd."], search=[again])
    assert found.status == "open"
    assert "lacks: 'Mira Solberg', in" in found.note
    assert "Bloggs" not in found.note


def test_a_short_document_is_read_whole():
    model = ScriptedModel(SMALL, work=[says("$2,400.50")])
    result = signoff.run("Fill in.", [Item(id="a", text=LEASE)], fields=["rent"], model=model)
    assert LEASE in model.requests[0].messages[-1].text and not result.items[0].by_passage


def test_a_second_look_and_a_retry_see_passages_that_the_first_reading_did_not():
    text = LONG.replace("Made-up lease of a shop.", "Made-up lease.") + "\n\n".join(
        f"Rent note {n}: the rent of other shops and the rent of flats is no guide. {FILLER[:380]}"
        for n in range(2)
    )

    def reads(request):
        return says("$950" if "$950" in request.messages[-1].text else "not stated")

    typed = {"type": "object", "properties": {"rent": {"type": ["number", "null"]}}}
    model = ScriptedModel(SMALL, work=reads, search=reads)
    team = fanout(Worker(result=typed, attempts=2))
    result = signoff.run("Fill in.", [Item(id="a", text=text)], team=team, model=model)
    assert [one.purpose for one in model.requests] == ["work", "search", "work"]
    assert result.items[0].result == {"rent": 950}


def test_a_question_in_a_row_is_asked_and_is_no_source():
    row = {"ask": "Is the port Oslo?", "note": "It rains at the port. We sail soon."}
    item = Item(id="a", text="\n".join(f"{k}: {v}" for k, v in row.items()), fields=row)
    with ScriptedModel(SMALL, work=[says("Oslo")]) as model:
        assert signoff.run("Answer.", [item], model=model).status == "failed"
    assert model.requests[0].messages[-1].text.endswith("Question: Is the port Oslo?")


def test_a_capable_model_still_reads_a_long_document_whole_in_one_call():
    reply = {"result": {"rent": 950}, "evidence": [{"quote": "The rent is $950 a month."}]}
    with ScriptedModel(work=[reply]) as model:
        result = signoff.run(
            "Fill in.", [Item(id="a", text=LONG)], fields=["rent:money"], model=model
        )
    assert LONG in model.requests[0].messages[-1].text and not result.items[0].by_passage
