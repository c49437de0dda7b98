"""The rows in which a supervisor leads."""

from pathlib import Path

from .figures import Figures, Row, Target, costs
from .lab import Lab, Timed, model_server, require, team
from .work import critical_path, in_rounds, planned_steps, report

GOAL = "Write the reports. Give each a step of its own."
"""One sentence would go straight to the only worker."""


def led(lab: Lab, folder: Path, name: str, url: str, steps: int, *options: str) -> Timed:
    model = ["--model", "scripted", "--base-url", url]
    timed = lab.signoff(folder, "run", GOAL, "--team", team(name), *model, *options, "--json")
    status, dispatches = timed.json["status"], timed.json["spent"]["dispatches"]
    require(
        (status, dispatches) == ("complete", steps),
        f"signoff's run is {status} after {dispatches} of {steps} steps.",
    )
    return timed


def traffic(side: str, counts: dict[str, int]) -> Figures:
    return {
        f"{side} requests": counts["requests"],
        f"{side} sent MB": counts["bytes"] / 1e6,
        f"{side} largest kB": counts["largest"] / 1e3,
    }


def ledger_mb(folder: Path) -> float:
    return sum(file.stat().st_size for file in (folder / ".signoff").rglob("*")) / 1e6


def cpu_readings(folder: Path) -> list[float]:
    """What `note_cpu` wrote down."""
    return [float(line) for line in (folder / "cpu").read_text().split()]


def rounds_by_signoff(lab: Lab, side: str, rounds: int) -> Figures:
    folder = lab.folder()
    with model_server("supervising", rounds) as served:
        timed = led(lab, folder, "rounds", served.url, rounds)
    require(timed.json["answer"] == report(rounds), "signoff's answer is not the last report.")
    stored = {f"{side} ledger MB": ledger_mb(folder)}
    return costs(side, timed) | traffic(side, served.counts) | stored


def many_rounds(lab: Lab) -> Figures:
    few = lab.scaled(20)
    rounds = few * 10
    figures = rounds_by_signoff(lab, "a tenth", few) | rounds_by_signoff(lab, "signoff", rounds)
    if lab.has_peers:
        with model_server("supervising", rounds) as served:
            timed = lab.peer("agents_manager.py", rounds, served.url)
        did_all = timed.json == report(rounds) and served.counts["requests"] == 2 * rounds + 1
        require(did_all, "openai-agents did not hold every round.")
        figures |= costs("openai-agents", timed) | traffic("openai-agents", served.counts)
    return figures


def long_run(lab: Lab) -> Figures:
    fifth, folder = lab.scaled(500), lab.folder()
    reports = fifth * 5 + 1  # the plan asks for the first
    with model_server("supervising", reports) as served:
        timed = led(lab, folder, "long", served.url, reports, "--budget", f"dispatches={reports}")
    cpu = cpu_readings(folder)
    return costs("whole process", timed) | {
        "first fifth CPU s": cpu[fifth] - cpu[0],
        "last fifth CPU s": cpu[-1] - cpu[-1 - fifth],
    }


def long_plan(lab: Lab) -> Figures:
    steps, folder = planned_steps(lab.scaled(200)), lab.folder()
    with model_server("planning", len(steps)) as served:
        timed = led(lab, folder, "plan", served.url, len(steps))
    ran = [line.split() for line in (folder / "steps").read_text().splitlines()]
    starts, ends = ({line[0]: float(line[column]) for line in ran} for column in (1, 2))
    require(len(ran) == len(ends) == len(steps), "Not every step ran exactly once.")
    in_order = all(ends[need] <= starts[step.id] for step in steps for need in step.needs)
    require(in_order, "A step started before one that it needs had ended.")
    return costs("whole process", timed) | {
        "first start to last end s": max(ends.values()) - min(starts.values()),
        "critical path s": critical_path(steps),
        "in rounds, at best s": in_rounds(steps),
    }


ROUNDS = Row(
    "200 supervisor rounds, and a tenth of them, with 1,000-character reports",
    many_rounds,
    [
        Target("signoff largest kB", "a tenth largest kB", "at most", 1.5),
        Target("signoff sent MB", "openai-agents sent MB", "under", 0.2),
        Target("signoff ledger MB", None, "under", 10),
    ],
)
LONG = Row(
    "2,500 supervisor rounds in one run: the last 500, and the first 500",
    long_run,
    [Target("last fifth CPU s", "first fifth CPU s", "at most", 1.1)],
)
PLAN = Row(
    "A plan of 200 steps with dependencies and uneven durations",
    long_plan,
    [Target("first start to last end s", "critical path s", "at most", 1.05)],
)
