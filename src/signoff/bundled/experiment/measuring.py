"""The workers that run the command. It sees a fresh copy of the files each time, in the sandbox."""

import json
import math
import re
import shlex
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, Self

from signoff import Brief, Command, Report

Files = dict[str, str]
"""The text of each file that may change."""

_NUMBER = re.compile(r"(?<![\w.])[-+]?(?:\d[\d,]*\.?\d*|\.\d+)(?:e[-+]?\d+)?|\bnan\b|\binf\b", re.I)


@dataclass(frozen=True)
class Trial:
    """A task of the meter or the keeper: some files, and those that they must beat."""

    command: str
    sign: int
    """1 if higher is better, and -1 if lower is."""
    repeats: int
    files: Files
    rival: Files | None = None

    @classmethod
    def of(cls, brief: Brief) -> Self:
        return cls(**json.loads(_last_line(brief.task)))

    @property
    def task(self) -> str:
        return f"Run {self.command} on these files.\n{json.dumps(asdict(self))}"


async def measure(brief: Brief) -> dict[str, Any]:
    trial = Trial.of(brief)
    if trial.rival is None:
        return {"result": {"value": await _value(trial, trial.files, brief)}}
    value, wins = await _duel(trial, trial.files, trial.rival, brief)
    return {"result": {"value": value, "wins": wins}}


def keep(brief: Brief) -> dict[str, Any]:
    assert brief.workspace
    files = Trial.of(brief).files
    _write(Path(brief.workspace), files)
    return {"result": f"Measured with the best {', '.join(files)}."}


async def beats_the_original(report: Report, brief: Brief) -> None:
    trial = Trial.of(brief)
    assert trial.rival is not None
    value, wins = await _duel(trial, {}, trial.rival, brief)
    assert wins, f"Measured again, it gives {value:g}, which is no clear gain on the original."


async def _duel(trial: Trial, files: Files, rival: Files, brief: Brief) -> tuple[float, bool]:
    """The files' value, and whether their worst beat the rival's best.

    They take turns, so that a machine that gets busier slows both.
    """
    ours, theirs = list[float](), list[float]()
    while True:
        ours.append(await _value(trial, files, brief))
        theirs.append(await _value(trial, rival, brief))
        wins = min(trial.sign * one for one in ours) > max(trial.sign * one for one in theirs)
        is_exact = len(ours) > 1 and len(set(ours)) == len(set(theirs)) == 1
        if not wins or is_exact or len(ours) >= trial.repeats:
            return median(ours), wins


async def _value(trial: Trial, changes: Files, brief: Brief) -> float:
    assert brief.workspace
    with TemporaryDirectory(ignore_cleanup_errors=True) as copy:
        shutil.copytree(brief.workspace, copy, dirs_exist_ok=True)
        _write(Path(copy), changes)
        ran = await Command(command=shlex.split(trial.command), workspace=True).run(copy)
    assert ran.ok, f"The command failed: {_last_line(ran.output)}"
    numbers = _NUMBER.findall(_last_line(ran.stdout))
    assert numbers, f"The last line that the command printed has no number: {ran.stdout[-200:]!r}"
    assert not re.search(r",(?!\d{3}\b)\d", numbers[-1]), f"Print {numbers[-1]} with a point."
    value = float(numbers[-1].replace(",", ""))
    assert math.isfinite(value), f"The command printed {value}."
    return value


def _write(folder: Path, files: Files) -> None:
    for name, text in files.items():
        (folder / name).write_text(text, "utf-8")


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]
