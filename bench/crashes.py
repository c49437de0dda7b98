"""Kill a run at a random point, resume it, and count what went wrong.

    python bench/crashes.py --trials 1000 --seed 1

Each trial forks a process that drives a 16-wide fan-out with unsafe effects, and sends it SIGKILL.
Half of the items go to a function, and half to a scripted model that calls a tool. Calls and
effects are lines in a file outside the ledger, and the counts come from that file. The seed fixes
the delays and the point of each kill, but not how the system schedules threads.
"""

import argparse
import asyncio
import os
import random
import re
import signal
import sys
import time
import traceback
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from signoff import Brief, Item, Ledger, Result, Team, Tool, Worker, resume, run
from signoff.core.chat import Request
from signoff.core.events import Entry, StepFinished, StepStarted, TaskOpened
from signoff.testing import ScriptedModel, call

WIDTH = 16
ITEMS = [Item(id=f"order{n}", text=f"Ship order{n}.") for n in range(1, 33)]
RUN = "trial"
LONGEST_PAUSE = 0.003
FAULTS = ("repeated effects", "lost results", "recorded calls run again")
COUNTS = ("trials", "kills that landed", *FAULTS, "questions asked")


@dataclass(frozen=True)
class World:
    """What really happened, whatever the ledger says."""

    folder: Path
    seed: float

    @property
    def ledger(self) -> Ledger:
        return Ledger(self.folder / "ledger.db")

    def log(self, line: str) -> None:
        with (self.folder / "world").open("a") as file:
            file.write(f"{line}\n")

    def lines(self) -> Counter[str]:
        path = self.folder / "world"
        return Counter(path.read_text().splitlines() if path.exists() else ())

    def pause(self, at: str) -> float:
        return random.Random(f"{self.seed} {at}").uniform(0, LONGEST_PAUSE)

    def ship(self, order: str) -> str:
        self.log(f"call {order}")
        time.sleep(self.pause(f"before {order}"))
        self.log(f"effect {order}")
        time.sleep(self.pause(f"after {order}"))
        return "shipped"

    def work(self, brief: Brief) -> dict[str, Any]:
        return report(self.ship(brief.items[0].id), brief.items[0].id)

    async def reply(self, request: Request) -> Any:
        order = order_in(request.messages[1].text)
        turn = 1 + sum(message.role == "assistant" for message in request.messages)
        self.log(f"turn-{turn} {order}")
        await asyncio.sleep(self.pause(f"{turn} {order}"))
        return call("ship", order=order) if turn == 1 else report(order, order)

    def team(self) -> Team:
        model = ScriptedModel(work=self.reply)
        agent = Worker(model=model, tools=[Tool(python=self.ship)])
        workers = {"function": Worker(python=self.work), "agent": agent}
        return Team(topology="fanout", concurrency=WIDTH, workers=workers)


def report(result: str, order: str) -> dict[str, Any]:
    return {"result": result, "evidence": [{"source": order, "quote": f"Ship {order}."}]}


def order_in(text: str) -> str:
    return str(re.findall(r"order\d+", text)[0])


def truthfully(applied: bool) -> str:
    return "applied" if applied else "retry"


def drive_and_kill(world: World, after_events: int, delay: float) -> None:
    """The child writes a byte for each durable event, and is killed some time after one of them."""
    reading, writing = os.pipe()

    def tick(*_: object) -> None:
        os.write(writing, b".")

    if (child := os.fork()) == 0:
        try:
            ledger = world.ledger.location
            run("Ship each.", ITEMS, team=world.team(), id=RUN, ledger=ledger, on_event=tick)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading, "rb") as ticks:
        ticks.read(after_events)
        time.sleep(delay)
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)


def recorded_calls(entries: list[Entry]) -> set[str]:
    """The world's line for each call whose outcome is in the ledger."""
    events = [entry.event for entry in entries]
    orders = {e.task: e.items[0] for e in events if isinstance(e, TaskOpened)}
    finished = {e.step for e in events if isinstance(e, StepFinished)}
    return {
        f"{e.step.rpartition('/')[2] if e.kind == 'model' else 'call'} {orders[e.task]}"
        for e in events
        if isinstance(e, StepStarted) and e.step in finished
    }


def finish(world: World, answer: Callable[[bool], str]) -> tuple[Result, int]:
    asked = 0
    while (result := resume(RUN, team=world.team(), ledger=world.ledger.location)).questions:
        lines = world.lines()
        answers = {q.id: answer(f"effect {order_in(q.text)}" in lines) for q in result.questions}
        world.ledger.answer(RUN, answers)
        asked += len(answers)
    return result, asked


def trial(
    world: World, after_events: int, delay: float, answer: Callable[[bool], str]
) -> dict[str, int]:
    drive_and_kill(world, after_events, delay)
    at_kill, before = world.ledger.result(RUN), world.lines()
    recorded = recorded_calls(world.ledger.events(RUN))
    result, asked = finish(world, answer)
    after = world.lines()
    lost = [
        now
        for was, now in zip(at_kill.items, result.items, strict=True)
        if now.status == "missing"
        or not after[f"effect {now.id}"]
        or (was.status == "accepted" and was != now)
    ]
    return {
        "trials": 1,
        "kills that landed": at_kill.status == "running",
        "repeated effects": sum(max(0, after[f"effect {item.id}"] - 1) for item in ITEMS),
        "lost results": len(lost) or result.status != "complete",
        "recorded calls run again": sum(after[line] - before[line] for line in recorded),
        "questions asked": asked,
    }


def count_events() -> int:
    """In a run that nobody kills. This also warms the process that the trials fork from."""
    with TemporaryDirectory() as folder:
        world = World(Path(folder), 0)
        run("Ship each.", ITEMS, team=world.team(), id=RUN, ledger=world.ledger.location)
        return len(world.ledger.events(RUN))


def measure(trials: int, seed: int, answer: Callable[[bool], str] = truthfully) -> Counter[str]:
    chance, events = random.Random(seed), count_events()
    counts: Counter[str] = Counter()
    for _ in range(trials):
        with TemporaryDirectory() as folder:
            world = World(Path(folder), chance.random())
            delay = chance.uniform(0, LONGEST_PAUSE)
            counts.update(trial(world, chance.randrange(1, events), delay, answer))
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    counts = measure(options.trials, options.seed)
    for name in COUNTS:
        print(f"{name:<26}{int(counts[name]):>6}")
    sys.exit(any(counts[name] for name in FAULTS))


if __name__ == "__main__":
    main()
