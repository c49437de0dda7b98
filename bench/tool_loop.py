"""How the ledger and the requests grow with the length of a tool loop.

    python bench/tool_loop.py --steps 250 500 1000

A scripted model calls one tool in each turn, keeps notes when it is asked to, and then reports.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from signoff import Team, Tool, Worker, run
from signoff.core.chat import Request
from signoff.testing import ScriptedModel, call

REPORT = {"result": "fine", "evidence": [{"source": "call-1", "quote": "Step 0 is fine."}]}


def measure(steps: int, result_size: int) -> tuple[int, int, int]:
    """The ledger's bytes, the characters of the longest request, and how often it compacted."""

    def step(number: int) -> str:
        return f"Step {number} is fine.".ljust(result_size, "~")

    replies = iter([*(call("step", number=number) for number in range(steps)), REPORT])

    def work(request: Request) -> Any:
        is_asked = "keep_notes" in request.messages[-1].text
        return call("keep_notes", notes="All fine so far.") if is_asked else next(replies)

    worker = Worker(tools=[Tool(python=step, effects="none")], max_turns=2 * steps)
    team = Team(topology="pipeline", workers={"walker": worker}, accept=[bool])
    model, budget = ScriptedModel(work=work), {"tool_calls": steps}
    with TemporaryDirectory() as folder:
        ledger = Path(folder, "ledger.db")
        result = run("Take each step.", team=team, model=model, budget=budget, ledger=ledger)
        assert result.status == "complete", result.reason
        size = sum(file.stat().st_size for file in Path(folder).glob("ledger.db*"))
    longest = max(sum(len(one.text) for one in sent.messages) for sent in model.requests)
    return size, longest, sum(len(sent.messages) == 2 for sent in model.requests[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, nargs="+", default=[250, 500, 1000])
    parser.add_argument("--result-size", type=int, default=20, help="characters")
    options = parser.parse_args()
    print("| Steps | Ledger | For each step | Longest request | Compactions |")
    print("|---|---|---|---|---|")
    for steps in options.steps:
        size, longest, compactions = measure(steps, options.result_size)
        ledger = f"{size / 1e6:.1f} MB | {size / steps / 1e3:.1f} kB"
        print(f"| {steps:,} | {ledger} | {longest:,} characters | {compactions} |")


if __name__ == "__main__":
    main()
