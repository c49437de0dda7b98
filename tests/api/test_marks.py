import asyncio
from pathlib import Path

import pytest
from topologies import cases

import signoff
from signoff import Item, Ledger, SignoffError, Team, Tool, Worker
from signoff.testing import ScriptedModel
from support import MET, cli, events, fanout, finds_nothing, honest, items, rereads, safe, write

LEASE = "Orchard Ltd pays $900. The deposit is $1,800. It ends on 1 May 2027."
FIELDS = ["rent:money", "end:date", "tenants:list"]
ROW = {"rent": 1800, "end": "2027-05-01", "tenants": ["Orchard Ltd"]}


def said(result):
    return {"result": result, "evidence": [{"quote": LEASE}]}


def table(row=ROW, paths=("a.txt",)):
    write("a.txt", LEASE)
    model = ScriptedModel(work=lambda _: said(row), reread=rereads(), search=finds_nothing)
    return signoff.run("Terms?", paths, fields=FIELDS, model=model)


def mark(item="a.txt", **what):
    Ledger().mark("r1", item, by="Sam", **what)
    return Ledger().result("r1")


def supports(result):
    return [cell.support for cell in result.items[0].cells.values()]


def attempts(result):
    return [step.step for step in events(result, "step_started") if step.kind == "attempt"]


def test_right_changes_only_the_support():
    before, after = table(), mark(field="end", right=True)
    assert (after.status, supports(after)) == ("complete", ["copied", "person", "copied"])
    assert after.items[0].cells["end"].evidence == before.items[0].cells["end"].evidence
    assert supports(mark(right=True)) == ["person"] * 3


def test_the_same_value_written_otherwise_keeps_its_quote():
    table(ROW | {"rent": 1800.0})
    assert mark(field="rent", value="1,800").items[0].cells["rent"].evidence
    assert not events(Ledger().result("r1"), "marks_applied")


@pytest.mark.parametrize(("typed", "currency"), [("€950", "€"), ("950 GBP", "GBP"), ("950", "$")])
def test_an_amount_has_the_currency_that_was_typed_or_else_keeps_its_own(typed, currency):
    table()
    for what in ({"value": typed}, {"right": True}):
        rent = mark(field="rent", **what).items[0].cells["rent"]
        assert (rent.value, rent.currency) == (950, currency)


def test_another_currency_for_the_same_amount_is_not_taken_as_agreement():
    table()
    with pytest.raises(SignoffError, match="cannot change its currency alone"):
        mark(field="rent", value="€1,800")
    assert mark(field="rent", value="USD 1,800").items[0].cells["rent"].currency == "$"


def test_a_value_in_a_plain_table_needs_no_resume_and_the_models_stays_in_the_history():
    table()
    result = mark(field="Rent", value="$900")
    cell, (made,) = result.items[0].cells["rent"], result.marks
    assert (result.status, result.items[0].result) == ("complete", ROW | {"rent": 900})
    assert (cell.support, cell.evidence) == ("person", [])
    assert (made.field, made.was, made.value, made.by) == ("rent", 1800, 900, "Sam")
    assert made.at == next(e.at for e in Ledger().events("r1") if e.event.type == "marked")


@pytest.mark.parametrize(
    ("field", "typed", "value"),
    [
        ("end", "30 June 2027", "2027-06-30"),
        ("end", "", None),
        ("tenants", "A; B, Inc.", ["A", "B, Inc."]),
        ("tenants", '["A"]', ["A"]),
        (None, '{"rent": 5}', 5),
    ],
)
def test_a_value_is_read_as_a_person_types_it(field, typed, value):
    table()
    assert mark(field=field, value=typed).items[0].result[field or "rent"] == value


@pytest.mark.parametrize(
    ("what", "message"),
    [
        ({"field": "end", "value": "soon"}, "'soon' does not fit the type of a.txt's end"),
        ({"field": "rent", "value": "NaN"}, "does not fit"),
        ({"field": "rnt", "right": True}, "Did you mean 'rent'"),
        ({"value": "900"}, "Name one with --field"),
        ({"item": "b.txt", "right": True}, "has no item 'b.txt'"),
        ({"item": "answer", "right": True}, "no written answer"),
        ({"wrong": " "}, "reason is empty"),
        ({}, "Give one of"),
    ],
)
def test_a_bad_mark_is_refused_and_nothing_is_recorded(what, message):
    before = table()
    with pytest.raises(SignoffError, match=message):
        mark(**what)
    assert not events(before, "marked")


def test_wrong_takes_the_sign_off_away_until_a_resume_has_redone_that_cell_alone():
    table()
    signoff.write_receipt("r1", "before.json")
    mark(field="tenants", value="Orchard")
    result = mark(field="rent", wrong="That is the deposit.")
    assert (result.status, result.coverage.missing) == ("partial", ["a.txt"])
    assert supports(result) == [None, "copied", "person"]
    with ScriptedModel(work=[said({"rent": 1800}), said({"rent": 900})]) as model:
        result = signoff.resume("r1", model=model)
    assert "That is the deposit." in model.requests[0].messages[-1].text
    assert [*model.requests[0].shape["properties"]["result"]["anyOf"][0]["properties"]] == ["rent"]
    assert (result.status, supports(result)) == ("complete", ["copied", "copied", "person"])
    assert result.items[0].result == ROW | {"rent": 900, "tenants": ["Orchard"]}
    assert signoff.verify_receipt("before.json", ledger=Ledger().location).holds


def test_a_wrong_mark_can_be_taken_back():
    table()
    mark(field="rent", wrong="No.")
    mark(field="rent", right=True)
    assert signoff.resume("r1", model=ScriptedModel()).status == "complete"


@pytest.mark.parametrize(("what", "rent"), [({"value": 900}, 900), ({"right": True}, 4242)])
def test_an_open_cell_is_settled_by_a_mark(what, rent):
    assert table(ROW | {"rent": 4242}).status == "failed"
    assert mark(field="rent", **what).items[0].result == ROW | {"rent": rent}
    assert signoff.resume("r1", model=ScriptedModel()).status == "complete"


def test_an_unreadable_item_is_accepted_once_a_person_has_given_each_cell():
    Path("b.pdf").write_bytes(b"not a PDF")
    table(paths=["a.txt", "b.pdf"])
    assert mark("b.pdf", field="rent", value="700").coverage.missing == ["b.pdf"]
    row = mark("b.pdf", value={"end": None, "tenants": ["Bo"]}).items[1]
    assert row.result == {"rent": 700, "end": None, "tenants": ["Bo"]}
    assert signoff.resume("r1", model=ScriptedModel()).status == "complete"
    with pytest.raises(SignoffError, match="none can redo it"):
        mark("b.pdf", wrong="No.")


def test_a_persons_value_outlasts_a_function_that_redoes_the_whole_row():
    def read(brief):
        return honest(brief) | {"result": {"a": 1, "b": brief.attempt}}

    team = fanout(safe(read, result={"type": "object", "properties": {"a": {}, "b": {}}}))
    signoff.run("Terms?", items(1), team=team)
    mark("doc1", field="a", value=7)
    mark("doc1", field="b", wrong="Again.")
    assert signoff.resume("r1", team=team).items[0].result == {"a": 7, "b": 2}


# What was built on it


def second_thoughts(brief):
    return honest(brief) | ({"result": "Again"} if "Think" in brief.feedback else {})


@pytest.mark.parametrize("what", [{"value": "Again"}, {"wrong": "Think again."}])
@pytest.mark.parametrize("name", [one for one in cases.NAMES if one not in ("split", "tools")])
def test_a_mark_holds_in_every_topology(name, what, monkeypatch):
    monkeypatch.setattr(cases, "truthful", second_thoughts)
    team = cases.team_of(name, cases.truthful)
    before = attempts(cases.run(team, items(2)))
    result = cases.resume(mark("doc2", **what), team)
    assert (result.status, result.items[1].result) == ("complete", "Again")
    assert len({*attempts(result)} - {*before}) == ("wrong" in what)
    assert cases.resume(result, team) == result


def summed(brief):
    given = [*(one.text for one in brief.inputs), *brief.task.splitlines()[1:]]
    return {"result": " ".join(given) + brief.feedback}


def with_integrator(reader=None, **keys):
    workers = {"reader": reader or safe(honest), "writer": safe(summed)}
    return Team(topology="fanout", workers=workers, integrator="writer", **keys)


@pytest.mark.parametrize("nested", [False, True])
def test_the_answer_and_the_root_check_are_redone(nested):
    seen = []
    inner = Worker(team=Team(topology="pipeline", workers={"a": safe(honest)}))
    team = with_integrator(inner if nested else None, accept=[lambda d: not seen.append(d.answer)])
    signoff.run("When?", items(2), team=team)
    assert mark("doc1", value="2040").status == "partial"
    result = signoff.resume("r1", team=team)
    assert (result.status, seen) == ("complete", ["2031 2032", "2040 2032"])
    assert result.answer == "2040 2032"


def test_a_table_that_a_root_check_accepted_is_checked_again():
    team = fanout(safe(honest), accept=[lambda draft: draft.items[0].result != "1999"])
    signoff.run("When?", items(1), team=team)
    mark("doc1", value="1999")
    assert signoff.resume("r1", team=team).stop_reason == "root_check_failed"
    mark("doc1", value="2031")
    assert signoff.resume("r1", team=team).status == "complete"


def test_the_integrator_is_told_what_a_person_gave_for_an_unreadable_item():
    Path("b.pdf").write_bytes(b"not a PDF")
    signoff.run("When?", [*items(1), "b.pdf"], team=(team := with_integrator()))
    for year in ("2050", "2051"):
        mark("b.pdf", value=year)
        assert signoff.resume("r1", team=team).answer.endswith(f"b.pdf: {year}")


@pytest.mark.parametrize(
    ("what", "answer"), [({"value": "Soon."}, "Soon."), ({"wrong": "Say more."}, "Say more.")]
)
def test_the_written_answer_can_be_corrected_or_sent_back(what, answer):
    signoff.run("When?", items(1), team=(team := with_integrator()))
    assert mark("answer", **what).status == "partial"
    result = signoff.resume("r1", team=team)
    assert result.status == "complete" and result.answer.endswith(answer)


def test_a_flow_asks_its_model_again_and_asks_a_person_before_it_acts_again():
    sent = []

    def send(text: str):
        sent.append(text)

    async def flow(ctx):
        year = (await ctx.delegate("read", "reader", items=ctx.items)).result
        await ctx.call("send", Tool(python=send), text=(text := await ctx.think("say", year)))
        return text

    model = ScriptedModel(text=lambda r: f"In {r.messages[-1].text}.", accept=lambda _: MET)
    team = Team(topology=flow, workers={"reader": safe(honest)}, model=model)
    signoff.run("When?", items(1), team=team)
    mark("doc1", value="2040")
    assert (signoff.resume("r1", team=team).status, sent) == ("blocked", ["In 2031."])
    Ledger().answer("r1", {"q1": "approve"})
    assert (signoff.resume("r1", team=team).answer, sent[1:]) == ("In 2040.", ["In 2040."])
    mark("answer", value="In 2040, at last.")
    assert signoff.resume("r1", team=team).answer == "In 2040, at last."


def test_unsafe_work_that_is_sent_back_runs_again_only_if_a_person_says_so():
    done = []
    team = fanout(Worker(python=lambda brief: done.append(1) or second_thoughts(brief)))
    signoff.run("When?", items(1), team=team)
    mark("doc1", wrong="Think again.")
    (question,) = signoff.resume("r1", team=team).questions
    assert (question.kind, done) == ("unknown_effect", [1])
    Ledger().answer("r1", {question.id: "retry"})
    assert (signoff.resume("r1", team=team).items[0].result, done) == ("Again", [1, 1])


@pytest.mark.parametrize("what", [{"value": "Again"}, {"wrong": "Think again."}])
def test_a_live_run_acts_on_a_mark_before_it_signs_off(what):
    async def read(brief):
        while brief.items[0].id == "doc2" and not Ledger().result("r1").marks:
            if Ledger().result("r1").coverage.accepted:
                mark("doc1", **what)
            await asyncio.sleep(0.01)
        return second_thoughts(brief)

    result = signoff.run("When?", items(2), team=with_integrator(safe(read)))
    assert (result.status, result.answer) == ("complete", "Again 2032")


def test_a_follow_up_gets_the_corrected_value():
    Path("b.pdf").write_bytes(b"not a PDF")
    signoff.run("When?", [Item(id="doc1", text="In 2031."), "b.pdf"], team=fanout(safe(honest)))
    mark("doc1", value="2040")
    mark("b.pdf", value="2050")
    team = Team(topology="pipeline", workers={"w": safe(summed, checks=[lambda *_: True])})
    assert signoff.run("Sum up.", team=team, after="r1").answer == "2040 2050"


def test_the_command_says_what_the_run_needs():
    table()
    assert "is complete" in cli("mark", "r1", "a.txt", "--field", "rent", "--value", "900").stdout
    assert "signoff resume r1" in cli("mark", "r1", "a.txt", "--wrong", "Look again.").stdout
    refused = cli("mark", "r1", "a.txt", "--right", "--value", "1")
    assert refused.returncode == 2 and "Give one of" in refused.stderr


# A value that was sent back


@pytest.mark.parametrize("name", ["fanout", "supervisor", "auction", "hierarchy"])
def test_no_worker_can_give_it_again(name):
    team = cases.team_of(name, cases.truthful)
    cases.run(team, items(2))
    result = cases.resume(mark("doc2", wrong="No."), team)
    assert result.status != "complete" and result.coverage.missing == ["doc2"]


def test_nor_after_another_one_or_in_another_spelling():
    table()
    mark(field="rent", wrong="No.")
    signoff.resume("r1", model=ScriptedModel(work=[said({"rent": 900})]))
    mark(field="rent", wrong="Nor that.")
    mark(field="tenants", wrong="No.")
    model = ScriptedModel(work=lambda _: said({"rent": 1800, "tenants": ["orchard ltd"]}))
    assert supports(signoff.resume("r1", model=model)) == [None, "copied", None]


def test_of_a_whole_row_only_one_cell_has_to_change():
    table()
    mark(wrong="Look again.")
    with ScriptedModel(work=[said(ROW), said(ROW | {"rent": 900})], search=finds_nothing) as model:
        assert signoff.resume("r1", model=model).status == "complete"


def test_an_answer_that_was_sent_back_must_change():
    workers = {"reader": safe(honest), "writer": safe(lambda brief: {"result": "Soon."})}
    team = Team(topology="fanout", workers=workers, integrator="writer")
    signoff.run("When?", items(1), team=team)
    mark("answer", wrong="When?")
    assert signoff.resume("r1", team=team).status != "complete"


def test_the_run_can_be_shown_while_an_input_of_its_answer_is_sent_back():
    signoff.run("When?", items(2), team=with_integrator())
    mark("doc1", wrong="No.")
    assert len(Ledger().details("r1").tasks[-1].inputs) == 2
    signoff.write_receipt("r1", "receipt.json")
    with pytest.raises(SignoffError, match="Resume first"):
        mark("answer", value="Soon.")


# Other rows


def test_right_accepts_what_a_check_rejected_and_needs_something_to_accept():
    def read(brief):
        return honest(brief) if brief.items[0].id == "doc1" else {"status": "failed"}

    signoff.run("When?", items(2), team=fanout(safe(read, checks=[lambda *_: False])))
    assert mark("doc1", right=True).items[0].result == "2031"
    with pytest.raises(SignoffError, match="has no value yet"):
        mark("doc2", right=True)


def test_a_mark_on_a_result_that_items_share_is_for_them_all():
    signoff.run("When?", items(2), team=Team(topology="pipeline", workers={"a": safe(honest)}))
    assert Ledger().mark("r1", "doc1", value="A") == 2
    assert [row.result for row in mark("doc2", value="B").items] == ["B", "B"]


def test_the_quote_of_a_replaced_value_goes_with_it():
    signoff.run("When?", items(1), team=fanout(safe(honest)))
    assert mark("doc1", value="2099").items[0].evidence == []


def test_the_work_of_a_branch_that_a_flow_no_longer_takes_stops_counting():
    async def flow(ctx):
        year = (await ctx.delegate("read", "reader", items=ctx.items)).result
        await ctx.delegate(f"note {year}", "writer", task=f"Note.\n{year}")

    workers = {"reader": safe(honest), "writer": safe(summed, checks=[lambda *_: True])}
    signoff.run("When?", items(1), team=(team := Team(topology=flow, workers=workers)))
    for year in ("2040", "2031"):
        mark("doc1", value=year)
        assert signoff.resume("r1", team=team).status == "complete"
        live = [task.id for task in Ledger().details("r1").tasks if not task.replaced_by]
        assert live == ["root/read", f"root/note {year}"]
