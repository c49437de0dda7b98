"""Random workers and a random supervisor, judged by what they really did."""

import asyncio
import re
from itertools import count
from random import Random

from hypothesis import event, given, settings
from hypothesis import strategies as st

import signoff
from signoff import Team
from signoff.testing import ScriptedModel
from support import items, safe

TRICKS = {
    "raises": lambda item: 1 / 0,
    "gives nothing": lambda item: None,
    "has no evidence": lambda item: {"result": "lie", "covered": [item.id]},
    "invents a quote": lambda item: cite("lie", item.id, "It never ends."),
    "quotes nothing": lambda item: cite("lie", item.id, " "),
    "cites no call": lambda item: cite("lie", "call-1", item.text),
    "skips its item": lambda item: cite("lie", item.id, item.text) | {"covered": []},
    "is empty": lambda item: cite("", item.id, item.text),
    "stops short": lambda item: cite("lie", item.id, item.text) | {"status": "partial"},
    "vouches for itself": lambda item: {"result": "lie", "checked_by": ["person"]},
    "passes it on": lambda item: cite("lie", item.id, item.text) | {"handoff": "nobody"},
}
SPLIT = {"effort": "simple", "subtasks": [{"scope": "all", "worker": "inner", "task": "think"}]}
JOBS = ["read", "review"]
MOST_MODEL_CALLS = 300
_ledgers = count()


def cite(result, source, quote):
    return {"result": result, "evidence": [{"source": source, "quote": quote}]}


class World:
    """Plays every part, and keeps its own record of the truth."""

    def __init__(self, seed, size, honesty, strictness):
        self.seed, self.honesty, self.strictness = seed, honesty, strictness
        self.random, self.scope = Random(seed), items(size)
        self.truly_read, self.root_checks, self.calls = {}, [], 0

    async def work(self, brief):
        # Seeded by the brief, so that the order in which workers run changes nothing.
        names = [item.id for item in brief.items]
        random = Random(f"{self.seed} {brief.task} {names} {brief.reason} {brief.attempt}")
        if random.random() < self.honesty:
            result = f"true {random.random()}"
            for item in brief.items:
                self.truly_read.setdefault(item.id, set()).add(result)
            quotes = [{"source": item.id, "quote": item.text} for item in brief.items]
            return {"result": result, "evidence": quotes}
        if not brief.items:
            raise RuntimeError("crashed")
        if random.random() < 0.05:
            await asyncio.Event().wait()
        return random.choice(list(TRICKS.values()))(brief.items[0])

    def root_check(self, draft):
        passed = self.random.random() >= self.strictness
        self.root_checks.append((passed, draft.answer, [item.result for item in draft.items]))
        return passed

    def steps(self, least):
        random, steps = self.random, []
        names = [item.id for item in self.scope]
        for name in random.sample("abcd", random.randint(least, 3)):
            earlier = [step["id"] for step in steps] if random.random() < 0.9 else list("abcd")
            steps.append(
                {
                    "id": name,
                    "worker": random.choice(["one", "two", "team"] * 9 + ["ghost"]),
                    "task": random.choice(JOBS),
                    "needs": [need for need in earlier if random.random() < 0.4],
                    "items": random.choice([["*"], ["*"], [], random.sample(names, 1)]),
                    "meets": [name for name in ("c1", "c2") if random.random() < 0.6],
                    "together": random.random() < 0.2,
                    "hold": random.random() < 0.1,
                }
            )
        return steps

    def plan(self, request):
        steps = self.steps(1)
        if self.random.random() < 0.8:
            self.random.choice(steps)["items"] = ["*"]
        # Each plan tries to set criteria of its own, and claims them for any step.
        criteria = self.random.choice([JOBS, JOBS, JOBS[::-1], None])
        return self.said({"steps": steps, "acceptance": criteria})

    def accept(self, request):
        """An honest judge, who knows only what it is shown."""
        shown, rulings = request.messages[-1].text, {}
        for name, job, named in re.findall(
            r"Criterion (c\d): (\w+)\s+The work named for it: (.*)", shown
        ):
            blocks = (
                re.search(rf"{re.escape(one)} by .*(\nTask: (\w+))?", shown)
                for one in re.findall(r"\[.*?\]", named)
            )
            tasks = (re.findall(r"Task: (\w+)", shown[: block.end()])[-1] for block in blocks)
            rulings[name] = {"met": job in tasks, "reason": "I looked."}
        return {"met": True, "reason": "", "criteria": rulings}

    def round(self, request):
        random = self.random
        flags = {"satisfied": 0.6, "looping": 0.1, "progress": 0.9}
        reply = {name: random.random() < odds for name, odds in flags.items()}
        more = self.steps(0) if random.random() < 0.5 else []
        if random.random() < 0.3:
            reply["give_up"] = [
                {"step": name, "reason": "Too hard."}
                for name in re.findall(r"- (\w) .* FAILED", request.messages[-1].text)
            ]
        reply["stop"] = "I cannot." * (random.random() < 0.05)
        return self.said(reply | {"next": more, "read": random.sample("abcd", 1)})

    def said(self, reply):
        self.calls += 1
        assert self.calls < MOST_MODEL_CALLS, "the run does not end"
        return "All done!" if self.random.random() < 0.05 else reply

    def run(self, topology):
        worker = safe(self.work, attempts=2, timeout=0.05 if self.honesty < 1 else None)
        inner = signoff.Worker(team=Team(topology="fanout", workers={"inner": worker}))
        workers = {"one": worker, "two": worker, "team": inner}
        team = Team(topology=topology, workers=workers, accept=[self.root_check])
        with ScriptedModel(
            plan=self.plan,
            round=self.round,
            accept=self.accept,
            split=lambda request: SPLIT,
            judge=lambda request: {"met": True, "reason": "I pass everything."},
        ) as model:
            self.ledger = signoff.Ledger(f"{next(_ledgers)}.db")
            return signoff.run(
                "Read.", self.scope, team=team, model=model, ledger=self.ledger.location
            )


@settings(max_examples=50)
@given(
    seed=st.integers(0, 2**32),
    size=st.integers(1, 3),
    honesty=st.sampled_from([0.8, 0.5, 0.2, 1]),
    strictness=st.sampled_from([0.3, 0, 1]),
    topology=st.sampled_from(["supervisor", "supervisor", "fanout"]),
)
def test_every_run_ends_and_none_is_signed_off_wrongly(seed, size, honesty, strictness, topology):
    world = World(seed, size, honesty, strictness)
    result = world.run(topology)
    event(f"{topology}: {result.stop_reason}")

    assert result.status in ("complete", "partial", "failed")
    assert result.stop_reason != "error" or "gave no usable" in result.reason
    assert (result.status == "complete") == (result.stop_reason == "satisfied")
    assert [item.id for item in result.items] == [item.id for item in world.scope]
    for item in result.items:
        if item.status == "accepted" or result.status == "complete":
            assert item.result in world.truly_read[item.id]
    if (topology, result.stop_reason) == ("supervisor", "attempts_exhausted"):
        assert re.match("Every worker|The supervisor gave up", result.reason), "it was not told"
    events = [entry.event.type for entry in world.ledger.events(result.run)]
    assert events.count("criteria_set") <= 1
    tasks = {task.id: task for task in world.ledger.details(result.run).tasks}
    for criterion in result.criteria:
        event(f"a criterion is {criterion.status}")
        assert criterion.status == "met" or result.status != "complete"
        if criterion.status == "met" and criterion.text in JOBS:
            standing = (tasks[name] for name in criterion.met_by if not tasks[name].replaced_by)
            assert any((one.task, one.state) == (criterion.text, "complete") for one in standing)
    if result.status == "complete":
        rows = [item.result for item in result.items]
        assert world.root_checks[-1] == (True, result.answer, rows)
    elif topology == "fanout" and honesty == 1:
        assert not world.root_checks[-1][0], "honest work was refused"
