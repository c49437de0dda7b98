import enum
from pathlib import Path

import pytest
from pydantic import BaseModel

import signoff
from signoff import Item, Ledger, Team, Tool, Worker
from signoff.core.contract import Region, UnreadPart
from signoff.testing import ScriptedModel, call
from support import MET, fanout, finds_nothing, rereads, safe, write

LEASE = """\
Made-up lease between Orchard Ltd and the Tenant.
The rent is $1,014 a month.
It ends on the 30th day of June, 2027.
The Tenant is not allowed to sublet.
The Tenant\u2019s deposit is [***].
The price of the building is $1,200,000.
"""
RENT, END = "The rent is $1,014", "It ends on the 30th day of June, 2027"
SUBLET = "The Tenant is not allowed to sublet."


def said(result, *quotes, **rest):
    """Each quote is its words, or (field, words)."""
    pairs = [(None, one) if isinstance(one, str) else one for one in quotes]
    evidence = [{"source": "a.txt", "field": field, "quote": quote} for field, quote in pairs]
    return {"result": result, "evidence": evidence, **rest}


def read(model, *fields, text=LEASE, **worker):
    write("a.txt", text)
    options = {"fields": fields} if fields else {"team": fanout(Worker(**worker))}
    return signoff.run("What are the terms?", ["a.txt"], model=model, **options).items[0]


def always(reply):
    return lambda request: reply


def supports(item):
    return {name: cell.support for name, cell in item.cells.items()}


def prompts(model, purpose):
    requests = (one for one in model.requests if one.purpose == purpose)
    return ["\n".join(message.text for message in one.messages) for one in requests]


# Copied


def test_a_row_that_is_copied_however_it_is_written_costs_one_call():
    reply = said({"rent": 1014, "end": "2027-06-30"}, ("rent", RENT), ("end", END))
    with ScriptedModel(work=[reply]) as model:
        item = read(model, "rent:number", "end:date")
    assert (item.status, item.checked_by) == ("accepted", ["code"])
    assert supports(item) == {"rent": "copied", "end": "copied"}
    assert [(one.quote, one.where) for one in item.cells["end"].evidence] == [(END, "line 3")]


def test_with_no_field_each_value_gets_the_quotes_that_hold_it():
    reply = said({"rent": 1014, "end": "2027-06-30"}, END, RENT)
    item = read(ScriptedModel(work=[reply]), "rent:number", "end:date")
    assert [[one.quote for one in cell.evidence] for cell in item.cells.values()] == [[RENT], [END]]


def test_evidence_has_the_sources_own_words_and_their_span():
    item = read(ScriptedModel(work=[said("deposit", "The Tenant's  deposit")]))
    (evidence,) = item.evidence
    assert evidence.quote == LEASE[slice(*evidence.spans[0])] == "The Tenant\u2019s deposit"


@pytest.mark.parametrize(("where", "places"), [(None, "line 1, line 3"), ("Line 3", "line 3")])
def test_a_quote_has_all_its_places_unless_the_worker_says_which(where, places):
    write("a.txt", "Fee: 5\nTax: 1\nFee: 5\n")
    report = {"result": 5, "evidence": [{"source": "a.txt", "quote": "Fee: 5", "where": where}]}
    (item,) = signoff.run("Fee?", ["a.txt"], team=fanout(safe(lambda brief: report))).items
    assert (item.evidence[0].where, len(item.evidence[0].spans)) == (places, places.count("line"))


def test_a_footer_in_the_middle_of_a_quote_supports_nothing():
    text = "The notice period is\nPage 7\nthree months."
    item = Item(id="a.txt", text=text, regions=[Region(21, 27, "footer")])
    model = ScriptedModel(work=always(said("7", "period is three months")), reread=rereads())
    assert signoff.run("How long?", [item], model=model).status == "failed"


@pytest.mark.parametrize("quote", [".", "is $1,200", "The rent is $4,242"])
def test_a_mark_or_half_a_figure_is_no_quote(quote):
    with ScriptedModel(work=always(said("$1,200", quote))) as model:
        item = read(model)
    assert (item.status, item.cells["result"].status) == ("missing", "open")
    assert "is not in a.txt" in item.reason


def test_a_figure_cut_from_its_scale_is_not_copied():
    model = ScriptedModel(
        work=always(said({"price": 4.2}, "costs $4.2")), reread=rereads(price=4200000)
    )
    assert read(model, "price:number", text="It costs $4.2 million.").status == "missing"


@pytest.mark.parametrize(
    ("kind", "text", "quote", "value", "support"),
    [
        ("choice=shop,office", "Use as an office is prohibited.", None, "office", None),
        ("text", "Risk: ☐ high ☑ low", "high", "high", None),
        ("text", "Risk: ☐ high ☑ low", "low", "low", "copied"),
        ("money", "The rent is $1,000, not $900.", None, 900, None),
        ("money", "The rent is $1,000, not $900.", None, 1000, "copied"),
        ("money", "The rent rises by 5% to $900.", None, 5, None),
        ("money", "The rent is $900 for 12 months.", None, 12, None),
        ("money", "The fee is 50 cents.", None, 50, None),
        ("money", "One Thousand Dollars ($1,000.00) is due", "($1,000.00)", 1000, "copied"),
        ("date", "It does not end on 1 May 2027.", None, "2027-05-01", None),
        ("date", "It ends 30 days after 1 May 2027.", None, "2027-05-01", None),
        ("date", "It is not renewed. It ends on 1 May 2027.", None, "2027-05-01", "copied"),
        ("text", "Subletting is not currently permitted.", None, "permitted", None),
        ("text", "Subletting is not\nPermitted.", "Permitted", "Permitted", None),
        ("integer", "Notice is ~~30~~ 60 days.", "30", 30, None),
        ("integer", "Notice is [hidden: 30 ]60 days.", "30", 30, None),
        ("text", "Invoice No. A17", None, "A17", "copied"),
        ("list", "Ann lets to Bo.", None, ["Ann", "Bo", "bo"], None),
    ],
)
def test_code_accepts_no_value_that_its_sentence_may_go_against(kind, text, quote, value, support):
    no = {"met": False, "reason": "It does not."}
    reply = said({"x": value}, ("x", quote or text))
    model = ScriptedModel(work=always(reply), reread=rereads(**{"x.1": no}))
    assert read(model, f"x:{kind}", text=text).cells["x"].support == support


# The second reader


def test_a_value_that_is_not_in_its_quote_is_refused_by_a_reader_who_never_sees_it():
    model = ScriptedModel(work=always(said({"rent": 4242}, RENT)), reread=rereads(rent=1014))
    item = read(model, "rent:number")
    assert (item.status, item.result) == ("missing", None)
    assert "gave '1014', and not '4242'" in item.cells["rent"].note
    assert all("4242" not in one and "June" not in one for one in prompts(model, "reread"))


def test_values_that_follow_from_their_quotes_share_one_call_of_the_reader():
    values = {"yearly": 12168, "sublet": False, "use": "home", "rent": 1014}
    reply = said(values, ("yearly", RENT), ("sublet", SUBLET), ("use", SUBLET), ("rent", RENT))
    answers = {"answers": {"yearly": 12168, "sublet": False, "use": "home"}}
    with ScriptedModel(work=[reply], reread=[answers]) as model:
        item = read(model, "yearly:number", "sublet:boolean", "use:choice=home,shop", "rent:number")
    assert [*supports(item).values()] == ["judged", "judged", "judged", "copied"]
    assert item.checked_by == ["code", "model"]


@pytest.mark.parametrize("theirs", ["not allowed", "No", None])
def test_words_cut_from_behind_a_not_are_not_copied_and_the_reader_sees_the_not(theirs):
    reply = said("allowed", "allowed to sublet")
    model = ScriptedModel(work=always(reply), reread=rereads(result=theirs))
    assert read(model).status == "missing"
    assert "The Tenant is not allowed to sublet" in prompts(model, "reread")[0]


@pytest.mark.parametrize(("theirs", "status"), [("No.", "accepted"), ("Yes", "missing")])
def test_a_no_is_never_copied(theirs, status):
    model = ScriptedModel(work=always(said("no", "no later")), reread=rereads(result=theirs))
    assert read(model, text="Pay no later than May.").status == status


@pytest.mark.parametrize("met", [True, False])
def test_prose_is_checked_statement_by_statement(met):
    prose = "The rent is $1,014, and subletting is forbidden."
    verdict = {"met": met, "reason": "Subletting."}
    model = ScriptedModel(work=always(said(prose, RENT, SUBLET)), reread=rereads(result=verdict))
    assert supports(read(model)) == {"result": "judged" if met else None}
    assert prose in prompts(model, "reread")[0]


@pytest.mark.parametrize(
    ("total", "status"), [("12,168", "accepted"), ("12,618", "missing"), ("", "missing")]
)
def test_a_figure_in_prose_needs_a_quote_or_a_right_formula_whatever_the_reader_says(total, status):
    prose = f"A year of rent comes to ${total or '12,168'} in all."
    reply = said(prose, RENT, formulas=[f"1,014 * 12 = {total}"] * bool(total))
    assert read(ScriptedModel(work=always(reply), reread=rereads())).status == status


@pytest.mark.parametrize(
    ("fees", "support"), [([5, 7], "copied"), ([5, 7, 5], "copied"), ([5, 7, 7], None), ([9], None)]
)
def test_each_entry_of_a_list_needs_a_place_of_its_own(fees, support):
    no = {"met": False, "reason": "It is there once."}
    model = ScriptedModel(
        work=always(said(fees, "Fee: 5", "Fee: 7")),
        reread=always({"answers": {"result.1": no}}),
        search=finds_nothing,
    )
    item = read(model, text="Fee: 5\nFee: 7\nFee: 5\n", result={"type": "array"})
    assert supports(item) == {"result": support}


def test_an_entry_is_held_to_its_own_quote_and_not_to_its_neighbours():
    class Fee(BaseModel):
        amount: int
        quote: str

    class Fees(BaseModel):
        fees: list[Fee]

    swapped = [{"amount": 7, "quote": "Rent: 500"}, {"amount": 500, "quote": "Fee: 7"}]
    model = ScriptedModel(work=always({"result": {"fees": swapped}}), reread=rereads())
    assert read(model, text="Rent: 500\nFee: 7\n", result=Fees).status == "missing"


def test_a_reader_who_skips_a_question_accepts_nothing():
    model = ScriptedModel(work=always(said({"rent": 1}, RENT)), reread=always({"answers": {}}))
    assert read(model, "rent:number").status == "missing"


def test_a_worker_with_a_model_of_its_own_is_reread_by_it_unless_there_is_a_judge_model():
    def team(worker, judge=None):
        return fanout(Worker(model=worker), judge_model=judge)

    write("a.txt", LEASE)
    reply, answer = said("No", SUBLET), {"answers": {"result": "no"}}
    with ScriptedModel(work=[reply], reread=[answer]) as own:
        assert signoff.run("Sublet?", ["a.txt"], team=team(own)).status == "complete"
    with ScriptedModel(work=[reply]) as own, ScriptedModel(reread=[answer]) as judge:
        assert signoff.run("Sublet?", ["a.txt"], team=team(own, judge)).status == "complete"


@pytest.mark.parametrize(
    ("ours", "theirs", "status"),
    [
        ("Lessee", "the lessee", "accepted"),
        ("2 years", "2 years and 6 months", "missing"),
        ("No", "No way to tell", "missing"),
    ],
)
def test_a_reader_who_says_more_does_not_agree(ours, theirs, status):
    model = ScriptedModel(work=always(said(ours, SUBLET)), reread=rereads(result=theirs))
    assert read(model).status == status


def test_an_entry_that_the_source_has_once_is_not_accepted_twice_whatever_the_reader_says():
    model = ScriptedModel(work=always(said([5, 5], "Fee: 5")), reread=rereads())
    assert read(model, text="Fee: 5", result={"type": "array"}).status == "missing"
    model = ScriptedModel(work=[said([5, 5], "Fees: 5 and 5")], search=finds_nothing)
    assert read(model, text="Fees: 5 and 5", result={"type": "array"}).status == "accepted"


def test_a_long_list_in_any_order_is_copied():
    fees = [*range(100, 400)]
    lines = [f"Fee: {fee}" for fee in fees]
    model = ScriptedModel(
        work=[said({"fees": fees[::-1], "last": 399}, *lines)], search=finds_nothing
    )
    typed = {"type": "object", "properties": {"fees": {"type": "array"}, "last": {}}}
    assert [*supports(read(model, text="\n".join(lines), result=typed)).values()] == ["copied"] * 2


def test_a_list_of_choices_is_not_copied():
    typed = {"type": "array", "items": {"enum": ["sublet", "assign"]}}
    model = ScriptedModel(
        work=[said(["sublet"], "to sublet")], reread=rereads(), search=finds_nothing
    )
    assert supports(read(model, text="It is free to sublet.", result=typed)) == {"result": "judged"}


# Empty cells


def test_a_zero_needs_a_quote_where_null_would_do():
    model = ScriptedModel(work=always(said({"rent": 0})), search=finds_nothing)
    assert read(model, "rent:number").status == "missing"


def found(kind, quote):
    return always({"found": {"deposit": {"kind": kind, "quote": quote}}})


@pytest.mark.parametrize(
    ("look", "status", "note"),
    [
        (finds_nothing, "accepted", "Not stated."),
        (found("redacted", "deposit is [***]"), "accepted", "Redacted"),
        (found("illegible", "deposit is [***]"), "open", "Could not read"),
        (found("stated", "It is about a thousand"), "open", "misquoted"),
        (found("stated", RENT), "open", f"a second look found '{RENT}'"),
    ],
)
def test_an_empty_cell_gets_a_second_look(look, status, note):
    model = ScriptedModel(work=always(said({"deposit": None})), search=look)
    cell = read(model, "deposit:number").cells["deposit"]
    assert (cell.value, cell.status) == (None, status)
    assert note in cell.note


def test_a_second_look_at_a_long_text_sees_the_likeliest_passages():
    filler = "Nothing of note is said in this clause.\n\n" * 500
    model = ScriptedModel(work=[{"nothing_found": True}], search=finds_nothing)
    read(model, "notice_period", text=f"A lease.\n\n{filler}Give notice in May.\n\n{filler}")
    (prompt,) = prompts(model, "search")
    assert "A lease." in prompt and "Give notice in May." in prompt and len(prompt) < 4000


def test_a_false_that_its_type_demands_is_searched_like_an_empty_cell():
    class Use(enum.Enum):
        SHOP, OTHER = "shop", "other"

    class Terms(BaseModel):
        rent: int
        pets: bool
        use: Use = Use.OTHER

    reply = said({"rent": 1014, "pets": False}, ("rent", RENT))
    item = read(ScriptedModel(work=[reply], search=finds_nothing), result=Terms)
    assert supports(item) == {"rent": "copied", "pets": "searched", "use": "searched"}


def test_a_reply_that_contradicts_itself_is_asked_again():
    with ScriptedModel(work=[said("$1,014", RENT, nothing_found=True), said("$1,014", RENT)]) as m:
        assert read(m).result == "$1,014"


def test_a_result_that_comes_as_a_string_of_json_is_read():
    item = read(ScriptedModel(work=[said('{"rent": 1014}', RENT)]), "rent:number")
    assert item.result == {"rent": 1014}


# Retries

FIELDS = "rent:number", "end:date", "landlord", "pets:boolean"
FIRST = said(
    {"rent": 1014, "end": "2027-06-30", "landlord": "Acme", "pets": None},
    ("rent", RENT),
    ("end", "It ends on the 31st day of June, 2027"),
    ("landlord", "between Orchard Ltd"),
    notes=[{"field": "rent", "note": "Tax is extra."}],
)


def test_a_retry_names_every_bad_cell_and_asks_only_for_those():
    second = said({"end": "2027-06-30", "landlord": "Orchard Ltd"}, END, "between Orchard Ltd")
    scripts = {
        "reread": [{"answers": {"landlord": "Orchard Ltd"}}],
        "search": [{"found": {"pets": None}}],
    }
    with ScriptedModel(work=[FIRST, second], **scripts) as model:
        item = read(model, *FIELDS)
    assert item.result == {
        "rent": 1014,
        "end": "2027-06-30",
        "landlord": "Orchard Ltd",
        "pets": None,
    }
    assert [*supports(item).values()] == ["copied", "copied", "copied", "searched"]
    assert item.cells["rent"].note == "Tax is extra."
    *_, own, feedback = (retry := model.requests[-1]).messages
    assert own.role == "assistant" and "Acme" in own.text
    assert "30th day of June" in feedback.text and "landlord: From its quotes" in feedback.text
    assert [*retry.shape["properties"]["result"]["anyOf"][0]["properties"]] == ["end", "landlord"]


@pytest.mark.parametrize("is_field", [True, False])
def test_a_retry_that_gives_only_the_entry_it_fixed_loses_no_other(is_field):
    def reply(names, *quotes):
        return said({"names": names} if is_field else names, *quotes)

    first = reply(["Ann", "Bo", "Cy"], "Ann signed", "Bo signed", "Cy has signed")
    typed = {"type": "object", "properties": {"names": {}}} if is_field else {"type": "array"}
    model = ScriptedModel(work=[first, reply(["Cy"], "Cy signed")], search=finds_nothing)
    item = read(model, text="Ann signed. Bo signed. Cy signed.", result=typed)
    assert [cell.value for cell in item.cells.values()] == [["Ann", "Bo", "Cy"]]
    assert item.status == "accepted"


def test_a_retry_cannot_change_an_accepted_cell():
    second = said(FIRST["result"] | {"rent": 1200000, "landlord": "Orchard Ltd"}, LEASE)
    model = ScriptedModel(work=[FIRST, second], reread=rereads(), search=finds_nothing)
    assert read(model, *FIELDS).result["rent"] == 1014


def test_accepted_cells_are_shown_though_the_item_never_is():
    gives_up = {"status": "failed", "reason": "No."}
    model = ScriptedModel(work=[FIRST, FIRST, gives_up], reread=rereads(), search=finds_nothing)
    item = read(model, *FIELDS)
    assert (item.status, [*supports(item).values()]) == (
        "missing",
        ["copied", None, None, "searched"],
    )


def test_an_accepted_cell_still_rests_on_a_call_of_its_own_attempt():
    def look_up(what: str):
        return {"rent": "It costs 42.", "size": "It has 7 rooms."}[what]

    def cites(field, quote):
        return {"field": field, "source": "call-1", "quote": quote}

    first = {"result": {"rent": 42, "size": 9}, "evidence": [cites("rent", "costs 42")]}
    second = {"result": {"size": 7}, "evidence": [cites("size", "7 rooms")]}
    work = [call("look_up", what="rent"), first, call("look_up", what="size"), second]
    typed = {"type": "object", "properties": {"rent": {}, "size": {}}}
    worker = Worker(tools=[Tool(python=look_up, effects="none")], result=typed)
    with ScriptedModel(work=work, accept=[MET]) as model:
        result = signoff.run(
            "Terms?", team=Team(topology="pipeline", workers={"w": worker}), model=model
        )
    assert result.answer == {"rent": 42, "size": 7}


def test_reuse_keeps_the_cells_and_asks_no_model():
    write("a.txt", LEASE)
    for scripts in ({"work": [said("No", SUBLET)], "reread": [{"answers": {"result": "no"}}]}, {}):
        with ScriptedModel(**scripts) as model:
            result = signoff.run("Sublet?", ["a.txt"], model=model, reuse=None if scripts else "r1")
        assert supports(result.items[0]) == {"result": "judged"}
    Ledger().delete("r1")
    assert Ledger().result("r2").items[0].cells["result"].evidence[0].quote == SUBLET


# Other workers, and a user's checks


def passes(report, brief):
    return True


@pytest.mark.parametrize(
    ("value", "keys", "support"),
    [(1014, {}, "copied"), (12168, {}, "cited"), (12168, {"checks": [passes]}, "checked")],
)
def test_a_function_needs_a_true_quote_and_no_model(value, keys, support):
    write("a.txt", "The rent is 1014.")
    team = fanout(safe(lambda brief: said(value, "rent is 1014"), **keys))
    assert supports(signoff.run("Rent?", ["a.txt"], team=team).items[0]) == {"result": support}


@pytest.mark.parametrize(("quotes", "support"), [([], "checked"), ([RENT], None)])
def test_a_check_does_not_excuse_a_value_that_its_quote_contradicts(quotes, support):
    model = ScriptedModel(work=always(said("4242", *quotes)), reread=rereads(result="1014"))
    assert supports(read(model, checks=[passes])).get("result") == support


def test_no_cell_is_shown_as_accepted_before_the_users_checks_have_passed():
    typed = {"type": "object", "properties": {"rent": {}, "end": {}}}
    reply = said({"rent": 1014, "end": "May"}, ("rent", RENT), ("end", "It ends in May"))
    assert not read(ScriptedModel(work=always(reply)), result=typed, checks=[passes]).cells


def test_a_nested_team_passes_on_its_cells():
    write("a.txt", LEASE)
    team = Team(topology="pipeline", workers={"inner": Worker(team=fanout(Worker()))})
    model = ScriptedModel(work=[said("$1,014", RENT)])
    (item,) = signoff.run("Rent?", ["a.txt"], team=team, model=model).items
    assert (supports(item), item.evidence[0].where) == ({"result": "copied"}, "line 2")


# Unread parts


def test_an_unread_part_keeps_the_item_and_its_empty_cells_open_and_the_model_is_told():
    item = Item(id="a.txt", text=LEASE, unread=[UnreadPart(where="page 2", reason="It is a scan.")])
    reply = said({"rent": 1014, "pets": None}, ("rent", RENT))
    model = ScriptedModel(work=[reply], search=finds_nothing)
    result = signoff.run("Terms?", [item], fields=["rent:number", "pets"], model=model)
    assert (result.status, result.coverage.missing) == ("partial", ["a.txt"])
    assert supports(result.items[0]) == {"rent": "copied", "pets": None}
    assert "Could not read page 2" in result.items[0].cells["pets"].note
    assert "a.txt (page 2)" in prompts(model, "work")[0]


@pytest.mark.parametrize("met", [True, False])
def test_a_tools_user_is_not_refused_for_other_words_than_the_readers(met):
    def send():
        return "Sent."

    work = [call("send"), {"result": "Done", "evidence": [{"quote": "Sent."}]}]
    answers = [{"answers": {"result": one}} for one in ("It was sent", {"met": met, "reason": ""})]
    team = Team(topology="pipeline", workers={"w": Worker(tools=[send])})
    model = ScriptedModel(work=work, reread=answers, accept=[MET])
    assert (signoff.run("Tell him.", team=team, model=model).status == "complete") == met


def test_the_sources_words_reach_the_worker_and_the_cell_but_no_reason_or_receipt():
    model = ScriptedModel(work=always(said("$4,242", "The rent is $4,242 a month")))
    result = signoff.run("Rent?", [Item(id="a.txt", text=LEASE)], model=model)
    assert "1,014" in model.requests[-1].messages[-1].text
    assert "1,014" in result.items[0].cells["result"].note
    signoff.write_receipt(result.run, "receipt.json")
    assert "1,014" not in result.reason + result.items[0].reason + Path("receipt.json").read_text()
