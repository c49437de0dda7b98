"""A ledger of each format keeps opening. Each holds a made-up run that waits for a person."""

import json
import shutil
from pathlib import Path

import pytest

import signoff
from signoff import Ledger, Team, Tool, Worker
from signoff.core.events import FORMAT
from signoff.testing import ScriptedModel, call
from support import honest, safe

FIXTURES = Path(__file__).parent / "fixtures"


def year(lease: str):
    return "It ends in 2032."


def team():
    report = {"result": "2032", "evidence": [{"source": "doc2", "quote": "2032"}]}

    def work(request):
        return report if request.messages[-1].role == "tool" else call("year", lease="doc2")

    workers = {
        "function": safe(honest),
        "model": Worker(tools=[Tool(python=year, approval=True)]),
        "liar": safe(lambda brief: {"result": "Soon."}),
    }
    return Team(topology="fanout", workers=workers, model=ScriptedModel(work=work))


def as_known(value, then):
    """Without the fields that a result has gained since."""
    if isinstance(value, list):
        return [as_known(*pair) for pair in zip(value, then, strict=True)]
    return (
        {key: as_known(value[key], then[key]) for key in then} if isinstance(then, dict) else value
    )


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_it_gives_the_result_that_it_gave_and_can_be_resumed(version):
    ledger = Ledger(shutil.copy(FIXTURES / f"format-{version}.db", "old.db"))
    then = json.loads((FIXTURES / f"format-{version}.json").read_text())
    assert as_known(ledger.result("r1").model_dump(mode="json"), then) == then

    ledger.answer("r1", {"q1": "approve"})
    result = signoff.resume("r1", team=team(), ledger="old.db")
    assert (result.status, result.coverage.waived) == ("complete", ["doc3"])
    assert result.spent.model_calls == then["spent"]["model_calls"] + 1
