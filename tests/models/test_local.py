"""A real model, too small to be right. So these assert what holds whatever it says."""

import os
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import pytest

import signoff
from signoff import Item, Model, Team, Worker
from signoff.models import local
from support import PROJECT, events, fanout

pytestmark = pytest.mark.skipif(
    not (os.environ.get("CI") or find_spec("mistralrs")),
    reason="needs the extra `local`, and downloads 270 MB: uv run --extra local pytest",
)

REPO = "HuggingFaceTB/SmolLM2-135M-Instruct"
TINY = Model(name=f"local:{REPO}", max_tokens=96)


def test_a_fan_out_accepts_only_true_quotes_and_counts_every_item():
    leases = sorted(PROJECT.glob("examples/leases/*.txt"))[:2]
    team = fanout(Worker(result={"type": "string", "maxLength": 40}, attempts=1), model=TINY)
    result = signoff.run("When does each lease end?", leases, team=team, budget={"tokens": 6000})

    accepted = [item for item in result.items if item.status == "accepted"]
    assert accepted, "no reply was even read as a report"
    assert len(accepted) + len(result.coverage.missing) == 2
    assert (result.status == "complete") == (len(accepted) == 2)
    for item in accepted:
        text = " ".join(Path(item.id).read_text().split())
        assert item.nothing_found or item.evidence
        assert all(evidence.quote in text for evidence in item.evidence)

    calls = {e.step: e.reserved for e in events(result, "step_started") if e.kind == "model"}
    spent = [(e.spent, calls[e.step]) for e in events(result, "step_finished") if e.step in calls]
    assert all(0 < cost.tokens <= reserved.tokens for cost, reserved in spent)
    assert result.spent.tokens == sum(cost.tokens for cost, _ in spent) <= 6000


def ask(*names, **settings):
    """One call for each item, of which only the fact matters."""
    model = Model(name=TINY.name, max_tokens=2, **settings)
    team = fanout(Worker(attempts=1, max_turns=1), model=model)
    return signoff.run("When?", [Item(id=n, text="It ends in 2031.") for n in names], team=team)


def test_runs_and_calls_at_the_same_time_take_turns():
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: ask("a", "b", concurrency=2), range(2)))
    for result in results:
        assert result.spent.model_calls == 2 and not events(result, "step_interrupted")


def test_a_full_cache_is_emptied_by_a_load_whose_failure_loses_no_reply(monkeypatch):
    def out_of_memory(repo):
        raise MemoryError

    ask("warm")
    with monkeypatch.context() as patch:
        patch.setattr(local.shared_engine(REPO), "_cached", local.MOST_CACHED_TOKENS)
        patch.setattr(local, "load_weights", out_of_memory)
        result = ask("a", "b")
    assert (result.stop_reason, result.spent.model_calls) == ("error", 1)
    assert "MemoryError" in result.reason
    assert ask("c").spent.model_calls


def test_a_larger_model_is_quantised_once(monkeypatch, tmp_path, capfd):
    monkeypatch.setattr(local, "SMALLEST_QUANTISED", 0)
    monkeypatch.setattr("huggingface_hub.cached_assets_path", lambda *_: tmp_path)
    local.load_weights(REPO)
    assert "Preparing" in capfd.readouterr().err and list(tmp_path.glob("*/*.uqff"))
    assert local.load_weights(REPO).tokenize_text("It ends.", False, None)
    assert "Preparing" not in capfd.readouterr().err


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
