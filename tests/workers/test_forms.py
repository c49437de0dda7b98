"""What a model worker is sent, and how little of it there is."""

import json

import pytest
from pydantic import BaseModel, Field

import signoff
from signoff import Item, Worker
from signoff.testing import ScriptedModel
from support import completion, fanout, finds_nothing, model_server

ENDS, RENT = "It ends on 30 June 2027.", "The rent is $2,400 a month."
LEASE = Item(id="lease.txt", text=f"A made-up lease. {ENDS} {RENT}")
COLUMNS = ["end:date", "rent:money"]
ROW = {"end": "2027-06-30", "rent": 2400}
QUOTES = [{"field": "end", "quote": ENDS}, {"field": "rent", "quote": RENT}]
REPLY = {"result": ROW, "evidence": QUOTES, "notes": []}


def read(model, item=LEASE, fields=COLUMNS, **options):
    return signoff.run("Read each lease.", [item], fields=fields, model=model, **options)


def keys(request):
    return [*request.shape["properties"]]


def test_two_columns_of_a_short_item_cost_under_1300_bytes_with_a_quote_for_each_cell():
    with model_server(lambda _: completion(REPLY)) as server:
        cells = read(server.model()).items[0].cells
    (request,) = server.requests
    assert len(json.dumps(request, separators=(",", ":"))) - len(LEASE.text) < 1300
    found = [(one.source, one.quote) for cell in cells.values() for one in cell.evidence]
    assert found == [("lease.txt", ENDS), ("lease.txt", RENT)]


def test_the_prompt_has_each_columns_type_and_question_and_the_schema_does_not_repeat_them():
    fields = {"rent": {"type": "money", "ask": "Without tax"}, "use": ["shop", "office"], "a": ""}
    model = ScriptedModel(work=[{"nothing_found": True}], search=finds_nothing)
    read(model, fields=fields)
    request = model.requests[0]
    lines = '- rent (money) Without tax\n- use (["shop","office"])\n- a (text)'
    assert request.messages[0].text.endswith(lines)
    assert "Without tax" not in json.dumps(request.shape)


def test_a_type_that_columns_cannot_express_is_shown_as_its_schema():
    class Terms(BaseModel):
        description: str = Field(description="In the lease's words")
        rent: int = Field(gt=0)

    model = ScriptedModel(work=[{"nothing_found": True}], search=finds_nothing)
    signoff.run("Terms?", [LEASE], team=fanout(Worker(result=Terms)), model=model)
    request = model.requests[0]
    assert '"exclusiveMinimum":0' in request.messages[0].text
    assert "In the lease's words" in request.messages[0].text
    sent = request.shape["properties"]["result"]["anyOf"][0]["properties"]
    assert sent["description"] == {"title": "Description", "type": "string"}


def test_an_item_that_states_nothing_gets_a_second_look():
    work = [{"result": dict.fromkeys(ROW), "evidence": [], "notes": []}]
    with ScriptedModel(work=work, search=finds_nothing) as model:
        result = read(model, Item(id="memo.txt", text="The lift is out of order."))
    assert result.status == "complete"
    assert [cell.support for cell in result.items[0].cells.values()] == ["searched"] * 2


def test_a_caveat_goes_to_the_cell_that_it_names_and_any_other_is_unresolved():
    notes = ["Rent: before tax.", "rent: It rises later.", "Page 2: it seems to be missing."]
    result = read(ScriptedModel(work=[REPLY | {"notes": notes}]))
    assert result.items[0].cells["rent"].note == "before tax. It rises later."
    assert "Page 2: it seems to be missing." in result.unresolved[0]


def test_a_retry_can_ask_a_person():
    invented = REPLY | {"evidence": [QUOTES[0], {"field": "rent", "quote": "It costs $2,400."}]}
    model = ScriptedModel(work=[invented, {"status": "blocked", "reason": "Which rent?"}])
    result = read(model)
    assert "status" not in keys(model.requests[0]) and "status" in keys(model.requests[1])
    assert "source" not in model.requests[1].messages[2].text  # its own reply, as it gave it
    assert "Which rent?" in result.questions[0].text


@pytest.mark.parametrize(
    "options",
    [
        {"team": fanout(Worker(job="Ask a person if the rent is over $1,000."))},
        {"item": Item(id="long.txt", text=LEASE.text + " More terms follow." * 300)},
    ],
)
def test_a_users_own_worker_and_a_long_item_get_the_full_form(options):
    model = ScriptedModel(work=[REPLY])
    assert read(model, **options).status == "complete"
    assert {"status", "risk", "formulas"} < {*keys(model.requests[0])}


def test_a_quote_names_its_source_only_where_there_is_a_choice():
    def wanted(worker):
        model = ScriptedModel(work=[REPLY])
        read(model, team=fanout(worker))
        return [*model.requests[0].shape["properties"]["evidence"]["items"]["properties"]]

    def look_up(name: str):
        """Find a tenant."""

    assert wanted(Worker()) == ["field", "quote"]
    assert wanted(Worker(tools=[look_up])) == ["field", "source", "quote"]


def test_a_caveat_may_name_its_field_by_its_path():
    result = read(ScriptedModel(work=[REPLY | {"notes": ["result.rent: Before tax."]}]))
    assert (result.items[0].cells["rent"].note, result.unresolved) == ("Before tax.", [])


def test_a_caveat_that_a_retry_repeats_for_a_settled_field_stays_with_its_cell():
    good = REPLY | {"notes": [{"field": "end", "note": "It may be renewed."}]}
    invented = good | {"evidence": [QUOTES[0], {"field": "rent", "quote": "It costs $2,400."}]}
    long = Item(id="long.txt", text=LEASE.text + " More terms follow." * 300)
    result = read(ScriptedModel(work=[invented, good]), long)
    assert (result.items[0].cells["end"].note, result.unresolved) == ("It may be renewed.", [])


def test_a_rule_about_several_fields_is_shown():
    number = {"anyOf": [{"type": "number"}, {"type": "null"}]}
    either = [{"required": [name], "description": f"If it has a {name}"} for name in ("fee", "tax")]
    schema = {"type": "object", "properties": {"fee": number, "tax": number}, "oneOf": either}
    model = ScriptedModel(work=[{"nothing_found": True}], search=finds_nothing)
    signoff.run("Terms?", [LEASE], team=fanout(Worker(result=schema)), model=model)
    assert "If it has a fee" in model.requests[0].messages[0].text
