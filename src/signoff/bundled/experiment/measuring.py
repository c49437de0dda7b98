"""Measures a patch with the user's command, on a fresh copy each time, in the sandbox."""

import json
import math
import re
from dataclasses import dataclass
from statistics import median
from typing import Any

from signoff import Brief, Context, Patch, Report

_NUMBER = re.compile(r"(?<![\w.])[-+]?(?:\d[\d,]*\.?\d*|\.\d+)(?:e[-+]?\d+)?|\bnan\b|\binf\b", re.I)


class NoValue(Exception):
    """The command gave no metric. The message says why."""


@dataclass(frozen=True)
class Meter:
    ctx: Context
    command: str
    sign: int
    """1 if higher is better, and -1 if lower is."""
    repeats: int

    async def contest(self, key: str, patch: Patch, rival: Patch) -> tuple[float, bool]:
        """The patch's value, and whether its worst beat the rival's best.

        They take turns, so that a machine that gets busier slows both.
        """
        ours, theirs = list[float](), list[float]()
        while True:
            ours.append(await self.value(f"{key} ours {len(ours)}", patch))
            theirs.append(await self.value(f"{key} theirs {len(theirs)}", rival))
            wins = min(self.sign * one for one in ours) > max(self.sign * one for one in theirs)
            is_exact = len(ours) > 1 and len(set(ours)) == len(set(theirs)) == 1
            if not wins or is_exact or len(ours) >= self.repeats:
                return median(ours), wins

    async def value(self, key: str, patch: Patch) -> float:
        ran = await self.ctx.project.run(key, self.command, patch)
        if not ran.ok:
            raise NoValue(f"The command failed: {_last_line(ran.output)}")
        if not (numbers := _NUMBER.findall(_last_line(ran.stdout))):
            printed = ran.stdout[-200:]
            raise NoValue(f"The last line that the command printed has no number: {printed!r}")
        if re.search(r",(?!\d{3}\b)\d", numbers[-1]):
            raise NoValue(f"Print {numbers[-1]} with a point.")
        if not math.isfinite(value := float(numbers[-1].replace(",", ""))):
            raise NoValue(f"The command printed {value}.")
        return value


def hand_in(brief: Brief) -> dict[str, Any]:
    """The task ends with the value, and whether it won."""
    return {"result": f"Measured again, it gives {json.loads(_last_line(brief.task))[0]:g}"}


def beats_the_original(report: Report, brief: Brief) -> None:
    _, wins = json.loads(_last_line(brief.task))
    assert wins, f"{report.result}, which is no clear gain on the original."


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]
