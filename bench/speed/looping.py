"""The row in which one model worker calls a tool again and again."""

from .figures import Figures, Row, Target
from .lab import Lab, model_server, require, team
from .supervising import cpu_readings, ledger_mb, traffic


def tool_loop(lab: Lab, side: str, steps: int) -> Figures:
    """The CPU time is that from the first step to the last, which leaves out the imports."""
    folder = lab.folder()
    with model_server("stepping", steps) as served:
        model = ["--model", "scripted", "--base-url", served.url]
        timed = lab.signoff(folder, "run", "Take each step.", "--team", team("loop"), *model)
    cpu = cpu_readings(folder)
    require(len(cpu) == steps, f"signoff took {len(cpu)} of {steps} steps.")
    return traffic(side, served.counts) | {
        f"{side} CPU s": cpu[-1] - cpu[0],
        f"{side} MiB": timed.mib,
        f"{side} ledger MB": ledger_mb(folder),
    }


def long_loop(lab: Lab) -> Figures:
    few, figures = lab.scaled(250, least=2), Figures()
    for side, steps in {"a quarter": few, "a half": few * 2, "all": few * 4}.items():
        figures |= tool_loop(lab, side, steps)
    return figures


LOOP = Row(
    "A tool loop of 1,000 steps with one-line results, and a half and a quarter of them",
    long_loop,
    [Target("all ledger MB", "a quarter ledger MB", "at most", 4.4)],
)
"""CPU has no target. Each turn sends the whole conversation, so it follows the bytes sent."""
