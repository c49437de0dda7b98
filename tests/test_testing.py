import re
from itertools import repeat

import pytest

import signoff
from signoff.testing import ScriptedModel
from support import items

YEAR = {"result": "2031", "quote": "ends in 2031"}


async def later(request):
    return YEAR


@pytest.mark.parametrize("script", [[YEAR], repeat(YEAR), lambda request: YEAR, later])
def test_a_script_is_replies_or_a_function_and_requests_are_kept(script):
    with ScriptedModel(work=script) as model:
        assert signoff.run("When?", items(1), model=model).status == "complete"
    assert [request.purpose for request in model.requests] == ["work"]


@pytest.mark.parametrize(
    ("scripts", "status", "said"),
    [
        ({}, "failed", "no work reply"),
        ({"work": []}, "failed", "no work reply"),
        ({"work": lambda request: 1 / 0}, "failed", "ZeroDivisionError"),
        ({"work": [YEAR] * 3}, "complete", "Remove the last 2 of the work replies"),
        ({"work": [YEAR], "jugde": [YEAR]}, "complete", "1 of the jugde"),
    ],
)
def test_an_unexpected_request_or_an_unused_reply_fails_the_test(scripts, status, said):
    with pytest.raises(AssertionError, match=said), ScriptedModel(**scripts) as model:
        result = signoff.run("When?", items(1), model=model)
    assert result.status == status


@pytest.mark.parametrize(
    ("result", "purpose", "outline", "reply"),
    [
        (True, "reread", '{"answers": {"ends": …}}', {"answers": {"ends": True}}),
        (None, "search", '{"found": {"ends": …}}', {"found": {"ends": None}}),
    ],
)
def test_a_missing_reply_to_a_check_is_spelled_out(result, purpose, outline, reply):
    work = [{"result": {"ends": result}, "evidence": [{"quote": "ends in 2031"}] * bool(result)}]

    def run(**scripts):
        with ScriptedModel(work=work, **scripts) as model:
            return signoff.run("Does it end?", items(1), fields=["ends:boolean"], model=model)

    with pytest.raises(AssertionError, match=re.escape(f"Add {purpose}=[{outline}].")):
        run()
    assert run(**{purpose: [reply]}).status == "complete"


def test_it_does_not_hide_the_tests_own_error():
    with pytest.raises(KeyError), ScriptedModel(work=[YEAR]):
        raise KeyError


@pytest.mark.parametrize("reply", [YEAR, "2031"])
def test_a_lone_reply_is_not_mistaken_for_a_script(reply):
    with pytest.raises(TypeError, match="list of replies"):
        ScriptedModel(work=reply)
