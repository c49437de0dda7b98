import pytest
from pydantic_ai.profiles.openai import OpenAIJsonSchemaTransformer

import signoff
from signoff.config.result_type import columns, conform
from signoff.core.errors import UsageError
from signoff.testing import ScriptedModel
from support import completion, items, model_server

FIELDS = ["tenant", "rent:number", "floor:integer", "end:date", "pets:boolean", "use:choice=A,B"]
RIGHT = {"tenant": "Ltd", "rent": -1.5, "floor": 2, "end": "2028-02-29", "pets": False, "use": "B"}


def reply(result):
    return {"result": result, "evidence": [{"source": "doc1", "quote": "ends in 2031"}]}


def test_each_type_takes_its_values_and_null():
    for value in (RIGHT, dict.fromkeys(RIGHT)):
        assert conform(columns(FIELDS), value) == value


@pytest.mark.parametrize(
    ("name", "wrong"),
    [
        *(("end", x) for x in ("2027-02-29", "2027-13-01", "30 June 2027", "20270630", "")),
        *(("tenant", 1), ("rent", "1,200"), ("rent", True), ("floor", 2.5)),
        *(("pets", "false"), ("use", "C")),
    ],
)
def test_a_wrong_value_is_refused_by_the_name_of_its_field(name, wrong):
    with pytest.raises(ValueError, match=f"^{name}: "):
        conform(columns(FIELDS), RIGHT | {name: wrong})


def test_case_spaces_and_usual_synonyms_are_taken():
    typed = [" End  Date : DATE ", "Größe (m²):Float", "note:", "use: Choice = Open plan , shop,"]
    neat = ["End Date:date", "Größe (m²):number", "note:text", "use:choice=Open plan,shop"]
    assert columns(typed) == columns(neat)
    assert columns(neat)["required"] == ["End Date", "Größe (m²)", "note", "use"]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (["rent:numbr"], "'rent:numbr'.*Did you mean 'number'"),
        (["rent:money"], "Choose from: text, number, integer, date, boolean, choice"),
        ([":date"], "no name"),
        (["rent=number"], "a colon goes before the type"),
        (["end:date,rent:number"], "its own --field"),
        (["rent", "Rent:number"], "already a field 'Rent'"),
        (["use:choice=shop"], "two options or more"),
        (["a\x1b[2J"], "printable"),
        ([f"f{n}" for n in range(201)], "The most is 200"),
        ("rent:number", "as a list"),
    ],
)
def test_a_wrong_field_says_what_to_type(fields, message):
    with pytest.raises(UsageError, match=message):
        columns(fields)


def test_a_model_that_gives_an_impossible_date_is_asked_again():
    with ScriptedModel(work=[reply(RIGHT | {"end": "2031-02-30"}), reply(RIGHT)]) as model:
        result = signoff.run("Terms?", items(1), fields=FIELDS, model=model)
    assert (result.status, result.items[0].result) == ("complete", RIGHT)
    assert "2031-02-30' is not a 'date'" in model.requests[1].messages[-1].text


def test_the_schema_reaches_a_server_in_a_form_that_strict_mode_takes():
    with model_server(lambda _: completion(reply(RIGHT))) as server:
        signoff.run("Terms?", items(1), fields=FIELDS, model=server.model())
    sent = server.requests[0]["response_format"]["json_schema"]["schema"]
    assert sent["properties"]["result"]["anyOf"][0] == columns(FIELDS)
    strict = OpenAIJsonSchemaTransformer(columns(FIELDS))
    assert strict.walk() == columns(FIELDS)
    assert strict.is_strict_compatible
