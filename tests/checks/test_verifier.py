import pytest
from pydantic import BaseModel

import signoff
from signoff import Evidence, Item, Ledger, Team
from signoff.testing import ScriptedModel
from support import MET, fanout, honest, items, safe

QUOTE = {"source": "doc1", "quote": "ends in 2031"}


def read(report, scope=None, **keys):
    worker = safe(report if callable(report) else lambda brief: report, attempts=1, **keys)
    return signoff.run("When?", scope or items(1), team=fanout(worker))


def delegated(worker, model=None, scope=(), **terms):
    async def flow(ctx):
        return await ctx.delegate("only", "worker", items=ctx.items, **terms)

    team = Team(topology=flow, workers={"worker": worker})
    return signoff.run("Write.", scope, team=team, model=model)


def passes(report, brief):
    return True


def test_a_report_with_a_true_quote_is_accepted_by_code_alone():
    result = read({"result": "2031", "evidence": [QUOTE]})
    (item,) = result.items
    assert (result.status, item.result, item.checked_by) == ("complete", "2031", ["code"])
    assert item.evidence == [Evidence(**QUOTE)]
    assert result.spent.model_calls == 0


@pytest.mark.parametrize(
    ("report", "reason"),
    [
        ({"evidence": []}, "no evidence from doc1"),
        ({"evidence": [QUOTE, QUOTE | {"quote": "ends in 2099"}]}, "'ends in 2099' is not in doc1"),
        ({"evidence": [QUOTE | {"source": "call-1"}]}, "'call-1'"),
        ({"covered": []}, "does not cover doc1"),
        ({"result": None}, "empty"),
        ({"result": " \n"}, "empty"),
        ({"nothing_found": True}, "and also says that it found nothing"),
        (
            {"nothing_found": True, "result": None, "evidence": [QUOTE | {"quote": "never"}]},
            "'never'",
        ),
    ],
)
def test_a_report_that_does_not_hold_up_is_rejected(report, reason):
    result = read({"result": "2031", "evidence": [QUOTE]} | report)
    assert (result.status, result.stop_reason) == ("failed", "attempts_exhausted")
    assert reason in result.items[0].reason
    assert result.items[0].result is result.answer is None


@pytest.mark.parametrize(
    ("quote", "status"),
    [
        ("cafe\u0301 of 10²", "accepted"),
        (" The\tcafé\u00a0of ", "accepted"),
        ("the café", "missing"),
        ("The cafe", "missing"),
        ("of 102", "missing"),
        ("The … m", "accepted"),
        (" ", "missing"),
    ],
)
def test_quotes_match_after_normalising_and_folding_and_no_looser(quote, status):
    report = {"result": "x", "evidence": [{"source": "a", "quote": quote}]}
    assert read(report, [Item(id="a", text="The  café\nof 10² m")]).items[0].status == status


@pytest.mark.parametrize("result", [0, False, []])
def test_a_falsy_result_is_a_result(result):
    (item,) = read({"result": result, "evidence": [QUOTE]}).items
    assert (item.status, item.result) == ("accepted", result)


def test_one_items_quote_does_not_speak_for_another():
    report = {"result": "2031", "evidence": [QUOTE]}
    assert read(report, items(2)).coverage.missing == ["doc2"]
    assert delegated(safe(lambda brief: report), scope=items(2)).coverage.accepted == 0


def test_nothing_found_is_a_result_of_its_own_and_carries_no_unproven_one():
    result = read({"nothing_found": True, "result": "2099"})
    (item,) = result.items
    assert (result.status, item.nothing_found, item.result) == ("complete", True, None)


def test_nothing_found_is_rejected_where_there_was_nothing_to_look_at():
    assert delegated(safe(lambda brief: {"nothing_found": True})).status == "failed"


def test_a_users_check_stands_in_for_evidence_but_never_excuses_a_false_quote():
    assert read({"result": "2031"}, checks=[passes]).status == "complete"
    false = {"result": "2031", "evidence": [QUOTE | {"quote": "never"}]}
    assert read(false, checks=[passes]).status == "failed"


def asserts(report, brief):
    raise AssertionError("Give a full date.")


async def refuses(report, brief):
    return False


@pytest.mark.parametrize(
    ("check", "reason"),
    [
        (asserts, "Give a full date."),
        (refuses, "refuses"),
        (lambda report, brief: 1 / 0, "ZeroDivisionError"),
        (lambda report, brief: exit(0), "SystemExit"),
    ],
)
def test_a_check_that_fails_or_crashes_accepts_nothing(check, reason):
    (item,) = read(honest, checks=[passes, check]).items
    assert item.status == "missing"
    assert reason in item.reason


def test_a_check_cannot_change_the_report():
    report = {"result": ["2031"], "evidence": [QUOTE]}
    result = read(report, checks=[lambda report, brief: not report.result.clear()])
    assert result.items[0].result == ["2031"]


class Lease(BaseModel):
    year: int


@pytest.mark.parametrize("typed", [Lease, Lease.model_json_schema()])
@pytest.mark.parametrize(
    ("result", "fits"),
    [({"year": 2031}, True), (Lease(year=2031), True), ({"year": "soon"}, False), ({}, False)],
)
def test_a_result_must_fit_its_type(typed, result, fits):
    (item,) = read({"result": result, "evidence": [QUOTE]}, result=typed).items
    assert item.result == ({"year": 2031} if fits else None)
    assert fits or "year" in item.reason


def test_a_check_gets_the_result_as_its_model():
    report = {"result": {"year": 2031}, "evidence": [QUOTE]}
    checks = [lambda report, brief: report.result == Lease(year=2031)]
    assert read(report, result=Lease, checks=checks).status == "complete"


def test_work_with_no_source_is_judged_by_a_model_in_a_fresh_context():
    poet = safe(lambda brief: {"result": f"poem {brief.attempt}{brief.feedback}"})
    with ScriptedModel(judge=[{"met": False, "reason": ", rhymed"}, MET]) as model:
        result = delegated(poet, model)
    assert (result.status, result.answer) == ("complete", "poem 2, rhymed")
    assert Ledger().details(result.run).tasks[0].verdicts[-1].checked_by == ["model"]
    assert all("poem 1" not in message.text for message in model.requests[1].messages)


@pytest.mark.parametrize(
    "worker", [safe(lambda brief: {"result": "2031"}), safe(honest, checks=[refuses])]
)
def test_no_judge_stands_in_for_evidence_or_overrides_a_check(worker):
    model = ScriptedModel(judge=lambda request: MET)
    assert delegated(worker, model, items(1), criteria="A year.").status == "failed"


@pytest.mark.parametrize(
    "verdict",
    [
        'draft {"met": true, "reason": "x"}</think>{"met": false, "reason": "No."}',
        {"met": "false", "reason": "No."},
        "",
    ],
)
def test_a_doubtful_verdict_is_never_read_as_met(verdict):
    model = ScriptedModel(judge=lambda request: verdict)
    assert delegated(safe(lambda brief: {"result": "poem"}), model).status == "failed"
