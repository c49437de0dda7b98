import json

import pytest

from signoff import Evidence, Report, run
from signoff.core.stored import parse
from signoff.workers.base import as_stored
from support import fanout, items, safe

QUOTE = {"source": "doc1", "quote": "ends in 2031"}


def item_of(returned):
    return run("When?", items(1), team=fanout(safe(lambda _: returned, attempts=1))).items[0]


@pytest.mark.parametrize("report", [dict, Report])
@pytest.mark.parametrize("evidence", [dict, Evidence])
def test_a_worker_cannot_say_where_its_quote_is(report, evidence):
    item = item_of(report(result="2031", evidence=[evidence(**QUOTE, where="page 9")]))
    assert (item.status, item.evidence) == ("accepted", [Evidence(**QUOTE)])


def test_every_field_of_a_report_is_filed_and_read_back():
    said = {"status": "partial", "result": 1, "evidence": [QUOTE], "covered": ["a"], "risk": True}
    said |= {"unresolved": ["b"], "reason": "c", "handoff": "d", "nothing_found": False}
    said |= {"notes": {"result": "e"}, "formulas": ["1 + 1 = 2"]}
    assert said.keys() == Report.model_fields.keys()
    assert parse(bytes(as_stored(said).encoded())).as_report() == Report(**said)


@pytest.mark.parametrize("claim", [{"checked_by": ["person"]}, {"read_whole": True}])
def test_a_worker_cannot_set_what_the_runtime_vouches_for(claim):
    item = item_of({"result": "2031", "evidence": [QUOTE], **claim})
    assert item.status == "missing" and "wrong shape" in item.reason


def test_an_unknown_key_in_evidence_is_named_as_any_other_is():
    item = item_of({"result": "2031", "evidence": [{**QUOTE, "page": 2}]})
    assert "evidence.0.page: Extra inputs are not permitted" in item.reason


def test_a_report_that_was_spoiled_after_its_validation_fails_only_its_task():
    report = Report(result="2031", evidence=[QUOTE])
    report.unresolved.append(2031)
    item = item_of(report)
    assert item.status == "missing" and "wrong shape: unresolved.0" in item.reason


def test_a_result_that_can_be_read_only_once_is_kept_whole():
    item = item_of({"result": map(str, [2031, 2032]), "evidence": [QUOTE]})
    assert (item.status, item.result) == ("accepted", ["2031", "2032"])


def test_a_workers_own_kind_of_evidence_counts():
    class Scored(Evidence):
        score: float = 1.0

    assert item_of(Report(result="2031", evidence=[Scored(**QUOTE)])).status == "accepted"


@pytest.mark.parametrize(
    ("depth", "status"), [(190, "accepted"), (198, "missing"), (220, "missing")]
)
def test_a_result_too_deep_to_be_read_again_fails_only_its_task(depth, status):
    item = item_of({"result": json.loads("[" * depth + "1" + "]" * depth), "evidence": [QUOTE]})
    assert (item.status, "nests too deep" in (item.reason or "")) == (status, status == "missing")


def test_a_number_too_long_to_be_read_again_fails_only_its_task():
    assert "too long a number" in item_of({"result": 10**5000, "evidence": [QUOTE]}).reason


def test_no_result_passes_with_nothing_found():
    item = item_of({"result": "1999", "nothing_found": True})
    assert (item.status, item.result) == ("accepted", None)
