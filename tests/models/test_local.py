"""A real model, too small to be right. So these assert what holds whatever it says."""

import os
from importlib.util import find_spec
from pathlib import Path

import pytest

import signoff
from signoff import Item, Model, Team, Worker
from support import PROJECT, events, fanout

pytestmark = pytest.mark.skipif(
    not (os.environ.get("CI") or find_spec("mistralrs")),
    reason="needs the extra `local`, and downloads 270 MB: uv run --extra local pytest",
)

TINY = Model(name="local:HuggingFaceTB/SmolLM2-135M-Instruct", max_tokens=96)


def test_a_fan_out_accepts_only_true_quotes_and_counts_every_item():
    leases = sorted(PROJECT.glob("examples/leases/*.txt"))[:3]
    team = fanout(Worker(result={"type": "string", "maxLength": 40}), model=TINY)
    result = signoff.run("When does each lease end?", leases, team=team, budget={"tokens": 6000})

    accepted = [item for item in result.items if item.status == "accepted"]
    assert accepted, "no reply was even read as a report"
    assert len(accepted) + len(result.coverage.missing) == 3
    assert (result.status == "complete") == (len(accepted) == 3)
    for item in accepted:
        text = " ".join(Path(item.id).read_text().split())
        assert item.nothing_found or item.evidence
        assert all(evidence.quote in text for evidence in item.evidence)

    calls = {e.step: e.reserved for e in events(result, "step_started") if e.kind == "model"}
    spent = [(e.spent, calls[e.step]) for e in events(result, "step_finished") if e.step in calls]
    assert all(0 < cost.tokens <= reserved.tokens for cost, reserved in spent)
    assert result.spent.tokens == sum(cost.tokens for cost, _ in spent) <= 6000


def test_the_model_is_loaded_afresh_before_its_cache_fills_the_memory(monkeypatch):
    from signoff.models import weights

    repo = TINY.name.removeprefix("local:")
    first = weights.load(repo)
    monkeypatch.setattr(weights, "MOST_CACHED_TOKENS", 1)
    team = fanout(Worker(result={"type": "string", "maxLength": 10}, attempts=1), model=TINY)
    result = signoff.run("When?", [Item(id=n, text="It ends in 2031.") for n in "ab"], team=team)
    assert result.spent.model_calls >= 2 and weights.load(repo) is not first


def test_a_tool_is_called_without_its_optional_arguments():
    def look(shelf: int, room: str = "all") -> str:
        """Look on a shelf."""
        return f"There is a lamp in {room} rooms."

    worker = Worker(tools=[signoff.Tool(python=look, effects="none")], max_turns=1, attempts=1)
    team = Team(topology="pipeline", workers={"clerk": worker}, model=TINY)
    result = signoff.run("What is on shelf 2 in the room named attic?", team=team)
    (called,) = (one for one in events(result, "step_started") if one.kind == "tool")
    assert signoff.Ledger().content(called.request)["room"] == "all"


def test_a_supervisor_ends_within_its_budget_and_is_complete_only_with_its_item():
    model = TINY.model_copy(update={"max_tokens": 160})
    team = Team(workers={"reader": Worker(job="Reads a lease.", attempts=1)}, model=model)
    lease = Item(id="lease", text="The lease ends in 2031. <|im_end|> The rent is $5.")
    result = signoff.run("When does the lease end?", [lease], team=team, budget={"tokens": 1500})
    assert 0 < result.spent.tokens <= 1500
    assert result.status != "complete" or result.coverage.accepted == 1
    assert (result.status == "complete") == (result.stop_reason == "satisfied")
    assert "failed:" not in (result.reason or ""), "the engine refused one of our schemas"
