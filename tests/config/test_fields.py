import json
from datetime import date
from pathlib import Path

import pytest
from pydantic_ai.profiles.openai import OpenAIJsonSchemaTransformer

import signoff
from signoff import Item
from signoff.config.fields import Columns, Field, read_fields
from signoff.config.result_type import conform
from signoff.core.cells import columns_of
from signoff.core.errors import UsageError
from signoff.core.schemas import without_descriptions
from signoff.testing import ScriptedModel
from support import cli, completion, finds_nothing, model_server, write

FIELDS = ["tenant", "rent:number", "floor:integer", "end:date", "pets:boolean", "use:choice=A,B"]
RIGHT = {"tenant": "Ltd", "rent": -1.5, "floor": 2, "end": "2028-02-29", "pets": False, "use": "B"}


LEASE = Item(id="lease", text="Rent is $2,400. It ends on 30 June 2027. Parties: Ann and Bo.")
TERMS = {"rent": {"type": "money", "ask": "The monthly rent"}, "end": "date", "parties": "list"}
FOUND = {"rent": 2400, "end": "2027-06-30", "parties": ["Ann", "Bo"]}


def columns(fields):
    return Columns(read_fields(fields))


def in_a_file(text):
    return read_fields(write("fields.yaml", text))


def reply(result):
    return {"result": result, "evidence": [{"source": "lease", "quote": LEASE.text}]}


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
        (["rent:xyz"], "Choose from: text, number, integer, money, date, boolean, list, choice"),
        ({"rent": {"type": "mony"}}, r"fields\['rent'\]\['type'\]: .*Did you mean 'money'"),
        ([Path("rent,end")], "--fields takes a YAML file.*--field NAME:TYPE"),
        ([5], "give a name"),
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


RENT = Field("rent", "money", "The monthly rent, without tax.")
USE = Field("use", "choice", "", ("shop", "office"))


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("rent: {type: money, ask: The monthly rent, without tax.}", [RENT]),
        ("rent: {ask: The monthly rent, without tax., type:money}", [RENT]),
        ("rent:\n  Type: MONEY\n  Question: >\n    The monthly rent,\n    without tax.", [RENT]),
        ("columns:\n- name: rent\n  type: money\n  ask: The monthly rent, without tax.", [RENT]),
        ('{\n\t"rent": {"type": "money", "ask": "The monthly rent, without tax."}\n}', [RENT]),
        ("fee: {ask: Is it $1,200, or more?}", [Field("fee", "text", "Is it $1,200, or more?")]),
        (
            "a: Who signs?\nb: Date\nc:",
            [Field("a", ask="Who signs?"), Field("b", "date"), Field("c")],
        ),
        ("- a\n- b:list\n- c: yes/no", [Field("a"), Field("b", "list"), Field("c", "boolean")]),
        ("- {name: date, type: date}\n- name: who", [Field("date", "date"), Field("who")]),
        ("name: text\ntype: What kind?", [Field("name"), Field("type", ask="What kind?")]),
        ("fields:\n  use: [shop, office]", [USE]),
        ("use: {type: choice, options: [shop, office]}", [USE]),
        ("use: {type: choice=shop,office}", [USE]),
        ("use: {choices: shop, office}", [USE]),
        ("2024: [01, true, 'a, b']", [Field("2024", "choice", "", ("01", "true", "a, b"))]),
        ('"a=b: c": 租金是多少', [Field("a=b: c", ask="租金是多少")]),
        (json.dumps({"mood": "Is it 😀?"}), [Field("mood", ask="Is it 😀?")]),
    ],
)
def test_a_file_is_read_as_people_write_it_and_is_stored_whole(text, fields):
    assert in_a_file(text) == fields
    assert read_fields([one.stored for one in fields]) == fields


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a:\nrent:\n  type: mony", "3: rent.type: there is no type 'mony'. Did you mean 'money'"),
        ("a:\nrent: numbr", "2: rent: there is no type 'numbr'. Did you mean 'number'"),
        ("rent:\n  ask: Who?\n  typ: date", "3: rent.typ: unknown key 'typ'. Did you mean 'type'"),
        ("rent:\n  ask: Who?\n  question: Why?", "3: rent.question: it has `ask` twice"),
        ("rent:\nend:\nrent: date", "3: 'rent' is given twice"),
        ("rent:\nRent:", "2: Rent: there is already a field"),
        ("a:\nuse: {type: choice}", "2: use: list two options"),
        ("use: {type: date, options: [a, b]}", "1: use: a date has no options"),
        ("- a\n- type: date\n  ask: When?", "2: it has no name"),
        ("a:\nrent: Say this: the rent", "2: not valid YAML.*in quotes"),
        ("rent: {ask: [a, b]}", "1: rent.ask: give text"),
        ("? [a]\n: b", "1: a key is text"),
        ("type: object\nproperties: {a: {}}", "1: this is a JSON Schema"),
        ("a: &a [*a]", "1: with its aliases expanded"),
        *((text, "1: give a line for each field") for text in ("", "{}", "rent, end")),
    ],
)
def test_a_mistake_in_a_file_has_its_line_and_its_fix(text, message):
    with pytest.raises(UsageError, match=f"^fields.yaml:{message}"):
        in_a_file(text)


def test_python_gives_a_mapping_with_its_own_types():
    found = read_fields({"name": str, "end": date, "use": ("shop", "office")})
    assert found == [Field("name"), Field("end", "date"), USE]


def test_a_column_is_asked_its_question_and_nothing_else():
    rent, end, parties = columns_of(schema := columns(TERMS))
    assert (rent.ask, end.ask, parties.ask) == ("The monthly rent", "", "")
    assert rent.is_money and parties.is_list
    assert "4200000" in schema["description"]


def test_code_converts_what_a_model_copied_and_reads_the_currency():
    with ScriptedModel(
        work=[reply(FOUND | {"rent": "$2,400", "end": "30 June 2027"})], search=finds_nothing
    ) as model:
        (row,) = signoff.run("Terms?", [LEASE], fields=TERMS, model=model).items
    assert (row.status, row.result, row.cells["rent"].currency) == ("accepted", FOUND, "$")
    assert "The monthly rent" in model.requests[0].messages[0].text


def test_a_model_that_gives_an_impossible_date_is_asked_again():
    with ScriptedModel(
        work=[reply(FOUND | {"end": "2027-02-30"}), reply(FOUND)], search=finds_nothing
    ) as model:
        result = signoff.run("Terms?", [LEASE], fields=TERMS, model=model)
    assert (result.status, result.items[0].result) == ("complete", FOUND)
    assert "2027-02-30' is not a 'date'" in model.requests[1].messages[-1].text


def test_a_resume_needs_no_fields_file():
    file = Path(write("terms.json", json.dumps(TERMS)))
    with ScriptedModel(work=[reply(FOUND)], search=finds_nothing) as model:
        first = signoff.run("Terms?", [LEASE], fields=file, model=model, budget={"tokens": 1})
        file.unlink()
        result = signoff.resume(first.run, model=model, budget={"tokens": 10**6})
    assert (first.stop_reason, [*result.items[0].cells]) == ("budget_exhausted", [*FOUND])
    assert "The monthly rent" in model.requests[0].messages[0].text


def test_the_command_takes_a_file_and_more_fields_and_does_not_write_over_the_file():
    write("lease", LEASE.text)
    write("terms.json", json.dumps({"rent": TERMS["rent"], "end": "date"}))
    words = ["run", "Terms?", "lease", "--fields", "terms.json", "--field", "parties:list"]
    replies = iter([reply(FOUND), {"found": {"parties": []}}])
    with model_server(lambda _: completion(next(replies))) as server:
        words += ["--model", "served", "--base-url", server.url]
        done, refused = cli(*words, "--json"), cli(*words, "--out", "terms.json")
    assert json.loads(done.stdout)["items"][0]["result"] == FOUND
    assert (refused.returncode, len(server.requests)) == (2, 2)


def test_the_schema_reaches_a_server_in_a_form_that_strict_mode_takes():
    with model_server(lambda _: completion(reply(FOUND))) as server:
        signoff.run("Terms?", [LEASE], fields=TERMS, model=server.model())
    sent = server.requests[0]["response_format"]["json_schema"]["schema"]
    wanted = without_descriptions(columns(TERMS))
    wanted["properties"]["rent"]["anyOf"][0] = {"type": "number"}  # a title is not sent
    assert sent["properties"]["result"] == wanted
    strict = OpenAIJsonSchemaTransformer(dict(columns([*FIELDS, "fee:money", "names:list"])))
    strict.walk()
    assert strict.is_strict_compatible
