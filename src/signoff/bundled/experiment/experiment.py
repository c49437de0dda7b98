"""Propose, measure, keep or drop. The model only ever gives the text of a file that may change."""

import difflib
import json
import math
import re
import shlex
import shutil
from dataclasses import asdict, dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any, Self

from signoff import Brief, Command, Context, Outcome, Report

ANGLES = [
    "Make the one change that is most likely to help.",
    "Try a different method altogether.",
    "Make a small, careful change.",
]

PROPOSE = """\
Improve {file}.
The command `{command}` measures {value:g} for it, and {better} is better. It now reads:
```
{text}
```
{tried}{angle} Give the whole new {file}."""

_BLOCK = re.compile(r"^```[^\n]*\n(.*?)^```", re.DOTALL | re.MULTILINE)
_NUMBER = re.compile(r"(?<![\w.])[-+]?(?:\d[\d,]*\.?\d*|\.\d+)(?:e[-+]?\d+)?|\bnan\b|\binf\b", re.I)


@dataclass(frozen=True)
class Trial:
    """A task of the meter or the keeper."""

    command: str
    better: str
    files: dict[str, str]
    """The text of each file that may change."""
    baseline: float = 0.0

    @classmethod
    def of(cls, brief: Brief) -> Self:
        return cls(**json.loads(_last_line(brief.task)))

    @property
    def task(self) -> str:
        return f"Run {self.command} on these files.\n{json.dumps(asdict(self))}"

    def prefers(self, value: float, to: float) -> bool:
        return value < to if self.better == "lower" else value > to


async def experiment(ctx: Context) -> str:
    command, better = (ctx.team.settings[name].value or "" for name in ("metric", "better"))
    start = Trial(command, better, {name: ctx.read(name).text for name in _editable(ctx, command)})
    baseline = await _measured(ctx, "baseline", start)
    if not baseline.accepted:
        ctx.stop("error", f"The files cannot be measured as they are. {baseline.reason}")
    lab = Lab(ctx, replace(start, baseline=baseline.result))
    for number in range(1, (ctx.team.rounds or 1) + 1):
        await lab.round(number)
    if lab.kept is None:
        ctx.stop("stalled", "\n".join([f"No change beat {lab.value:g}.", *lab.log]))
    summary = f"`{command}` went from {baseline.result:g} to {lab.value:g}."
    return "\n".join([summary, "", *lab.log, "", "```diff", *_diff(start, lab.best), "```"])


class Lab:
    def __init__(self, ctx: Context, start: Trial) -> None:
        self.ctx, self.best, self.value = ctx, start, start.baseline
        self.kept: Outcome | None = None
        self.log: list[str] = []
        self._tried: list[str] = []

    async def round(self, number: int) -> None:
        ctx, width = self.ctx, self.ctx.team.concurrency
        keys = [f"{number}.{branch}" for branch in range(1, width + 1)]
        first = (number - 1) * width
        branches = await ctx.gather([self._branch(k, n) for n, k in enumerate(keys, first)])
        winner = None
        for key, (trial, measured) in zip(keys, branches, strict=True):
            said = f"{measured.result:g}" if measured.accepted else _brief(measured.reason)
            self.log.append(f"- Change {key}: {said}")
            self._tried.append(f"{_brief(' '.join(_diff(self.best, trial)[3:]))} gave: {said}")
            if measured.accepted and trial.prefers(measured.result, self.value):
                winner, self.value = (key, trial), measured.result
        if winner:
            self.best, self._tried = winner[1], []
            # Kept after each round, so that a run whose budget ends still leaves its best files.
            self.kept = await ctx.delegate(
                f"keep {number}",
                "keeper",
                task=self.best.task,
                items=ctx.items,
                reason=f"Change {winner[0]} measured {self.value:g}.",
                replaces=[self.kept] if self.kept else [],
            )
            self.log.append(f"- Kept {winner[0]}.")

    async def _branch(self, key: str, turn: int) -> tuple[Trial, Outcome]:
        best = self.best
        file = list(best.files)[turn % len(best.files)]
        tried = "".join(f"Tried, and no better: {line}\n" for line in self._tried[-4:])
        task = PROPOSE.format(
            command=best.command,
            value=self.value,
            better=best.better,
            file=file,
            text=best.files[file].strip(),
            tried=tried,
            angle=ANGLES[turn % len(ANGLES)],
        )
        proposal = await self.ctx.delegate(
            f"propose {key}", "proposer", task=task, purpose="advice", reason="A round has begun."
        )
        if not proposal.accepted:
            return best, proposal
        trial = replace(best, files=best.files | {file: _new_file(proposal.result, task)})
        return trial, await _measured(self.ctx, f"measure {key}", trial)


def gives_a_file(report: Report, brief: Brief) -> None:
    assert _new_file(report.result, brief.task), "Give the whole file, changed, in one ``` block."


def _new_file(reply: str, task: str) -> str:
    """The longest block that is not the old file again."""
    blocks: list[str] = _BLOCK.findall(reply)
    new = (block for block in blocks if f"```\n{block.strip()}\n```" not in task)
    return max(new, key=len, default="")


async def measure(brief: Brief) -> dict[str, Any]:
    trial = Trial.of(brief)
    return {"result": await _value(trial.command, brief, trial.files)}


def keep(brief: Brief) -> dict[str, Any]:
    assert brief.workspace
    files = Trial.of(brief).files
    _write(Path(brief.workspace), files)
    return {"result": f"Measured with the best {', '.join(files)}."}


async def beats_the_baseline(report: Report, brief: Brief) -> None:
    trial = Trial.of(brief)
    value = await _value(trial.command, brief, {})
    assert trial.prefers(value, trial.baseline), (
        f"Measured again, it gives {value:g}, which does not beat {trial.baseline:g}."
    )


async def _measured(ctx: Context, key: str, trial: Trial) -> Outcome:
    reason = "Only the command says how good it is."
    return await ctx.delegate(key, "meter", task=trial.task, purpose="advice", reason=reason)


async def _value(command: str, brief: Brief, changes: dict[str, str]) -> float:
    assert brief.workspace
    with TemporaryDirectory(ignore_cleanup_errors=True) as copy:
        shutil.copytree(brief.workspace, copy, dirs_exist_ok=True)
        _write(Path(copy), changes)
        ran = await Command(command=shlex.split(command), workspace=True).run(copy)
    assert ran.ok, f"The command failed: {_last_line(ran.output)}"
    numbers = _NUMBER.findall(_last_line(ran.stdout))
    assert numbers, f"The last line that the command printed has no number: {ran.stdout[-200:]!r}"
    assert not re.search(r",(?!\d{3}\b)\d", numbers[-1]), f"Print {numbers[-1]} with a point."
    value = float(numbers[-1].replace(",", ""))
    assert math.isfinite(value), f"The command printed {value}."
    return value


def _editable(ctx: Context, command: str) -> list[str]:
    """Never a file that the command names, so the measure is out of the model's reach."""
    if outside := [item for item in ctx.items if item.startswith(("/", "../"))]:
        ctx.stop(
            "error", f"{outside[0]} is outside this folder. Start the run in a folder above it."
        )
    words = {part for word in shlex.split(command) for part in word.split("=")}
    named = {str(PurePosixPath(word)) for word in words}
    named |= {word.replace(".", "/") + ".py" for word in words}
    pattern = ctx.team.settings["edit"].value
    files = [item for item in ctx.items if item not in named and fnmatchcase(item, pattern or "*")]
    if not files:
        fix = "Give the run a file to change, which the command does not name."
        ctx.stop("error", f"No file may change. {fix}")
    if len(files) > 1 and not pattern:
        ctx.stop("error", f"Say which files may change, as in --set edit={files[0]}")
    return files


def _write(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).write_text(text, "utf-8")


def _diff(old: Trial, new: Trial) -> list[str]:
    return [
        line
        for name, text in new.files.items()
        for line in difflib.unified_diff(
            old.files[name].splitlines(), text.splitlines(), name, name, lineterm=""
        )
    ]


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]


def _brief(text: str) -> str:
    return " ".join(text.removeprefix("AssertionError: ").split())[:200]
