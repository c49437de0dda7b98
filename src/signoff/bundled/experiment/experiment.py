"""Propose, measure, keep or drop. The model only ever gives the text of a file that may change."""

import difflib
import re
import shlex
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from signoff import Brief, Context, Outcome, Report

from .measuring import Files, Trial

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

_FORGERY = re.compile(r"\b(?:_?exit|quit|SystemExit|atexit|stdout)\b")
_BLOCK = re.compile(r"^```[^\n]*\n(.*?)^```", re.DOTALL | re.MULTILINE)


async def experiment(ctx: Context) -> str:
    command, better, repeats = (
        ctx.team.settings[n].value or "" for n in ("metric", "better", "repeats")
    )
    if not repeats.isdigit():
        ctx.stop("error", f"Set repeats to a whole number, not {repeats!r}.")
    original = {name: ctx.read(name).text for name in _editable(ctx, command)}
    start = Trial(command, 1 if better == "higher" else -1, int(repeats), original)
    measured = await _measured(ctx, "baseline", start)
    if not measured.accepted:
        why = measured.reason.removeprefix("AssertionError: ")
        ctx.stop("error", f"The files cannot be measured as they are. {why}")
    baseline = measured.result["value"]
    lab = Lab(ctx, start, baseline)
    for number in range(1, (ctx.team.rounds or 1) + 1):
        await lab.round(number)
    if lab.kept is None:
        ctx.stop("stalled", "\n".join([f"No change clearly beat {baseline:g}.", *lab.log]))
    summary = f"`{command}` went from {baseline:g} to {lab.value:g}."
    return "\n".join([summary, "", *lab.log, "", "```diff", *_diff(original, lab.best), "```"])


class Lab:
    def __init__(self, ctx: Context, start: Trial, value: float) -> None:
        self.ctx, self.start, self.best, self.value = ctx, start, start.files, value
        self.kept: Outcome | None = None
        self.log: list[str] = []
        self._tried: list[str] = []

    async def round(self, number: int) -> None:
        width = self.ctx.team.concurrency
        keys = [f"{number}.{branch}" for branch in range(1, width + 1)]
        turns = enumerate(keys, (number - 1) * width)
        branches = await self.ctx.gather([self._branch(key, turn) for turn, key in turns])
        winners = []
        for key, (files, measured) in zip(keys, branches, strict=True):
            said = _brief(measured.reason)
            if found := measured.result:
                said = f"{found['value']:g}{'' if found['wins'] else ', no clear gain'}"
                winners += [(key, files, found["value"])] * found["wins"]
            self.log.append(f"- Change {key}: {said}")
            self._tried.append(f"{_brief(' '.join(_diff(self.best, files)[3:]))} gave: {said}")
        if winners:
            await self._keep(*max(winners, key=lambda winner: self.start.sign * winner[2]))

    async def _keep(self, key: str, files: Files, value: float) -> None:
        """After each round, so that a run whose budget ends still leaves its best files."""
        self.best, self.value, self._tried = files, value, []
        self.kept = await self.ctx.delegate(
            f"keep {key}",
            "keeper",
            task=replace(self.start, files=files, rival=self.start.files).task,
            items=self.ctx.items,
            reason=f"Change {key} measured {value:g}.",
            replaces=[self.kept] if self.kept else [],
        )
        self.log.append(f"- Kept {key}." if self.kept.accepted else f"- {key}: {self.kept.reason}")

    async def _branch(self, key: str, turn: int) -> tuple[Files, Outcome]:
        file = list(self.best)[turn % len(self.best)]
        task = PROPOSE.format(
            command=self.start.command,
            value=self.value,
            better=self.ctx.team.settings["better"].value,
            file=file,
            text=self.best[file].strip(),
            tried="".join(f"Tried, and no better: {line}\n" for line in self._tried[-4:]),
            angle=ANGLES[turn % len(ANGLES)],
        )
        proposal = await self.ctx.delegate(
            f"propose {key}", "proposer", task=task, purpose="advice", reason="A round has begun."
        )
        if not proposal.accepted:
            return self.best, proposal
        files = self.best | {file: _new_file(proposal.result, task)}
        trial = replace(self.start, files=files, rival=self.best)
        return files, await _measured(self.ctx, f"measure {key}", trial)


def gives_a_file(report: Report, brief: Brief) -> None:
    new = _new_file(report.result, brief.task)
    assert new, "Give the whole file, changed, in one ``` block."
    # Or it could print a figure of its own, and end the command before that printed the real one.
    for word in set(_FORGERY.findall(new)) - set(_FORGERY.findall(brief.task)):
        raise AssertionError(f"Do not add {word}: only the command may say what the metric is.")


def _new_file(reply: str, task: str) -> str:
    """The longest block that is not the old file again."""
    blocks: list[str] = _BLOCK.findall(reply)
    new = (block for block in blocks if f"```\n{block.strip()}\n```" not in task)
    return max(new, key=len, default="")


async def _measured(ctx: Context, key: str, trial: Trial) -> Outcome:
    reason = "Only the command says how good it is."
    return await ctx.delegate(key, "meter", task=trial.task, purpose="advice", reason=reason)


def _editable(ctx: Context, command: str) -> list[str]:
    """Never a file that the command names, so the measure is out of the model's reach."""
    if outside := [item for item in ctx.items if item.startswith(("/", "../"))]:
        ctx.stop(
            "error", f"Start the run in a folder above {outside[0]}, and give a relative path."
        )
    words = {part for word in shlex.split(command) for part in word.split("=")}
    named = {str(PurePosixPath(word)) for word in words}
    named |= {word.replace(".", "/") + ".py" for word in words}
    pattern = ctx.team.settings["edit"].value
    files = [item for item in ctx.items if item not in named and fnmatchcase(item, pattern or "*")]
    if len(files) > 1:
        scripts = " ".join(ctx.read(item).text for item in ctx.items if item in named)
        files = [item for item in files if not pattern or PurePosixPath(item).name not in scripts]
    for item in map(ctx.read, files):
        if item.places is not None or item.image:
            ctx.stop("error", f"{item.id} is read as a document, so it cannot be changed.")
    if not files:
        fix = "Give the run a file to change, which the command does not name."
        ctx.stop("error", f"No file may change. {fix}")
    if len(files) > 1 and not pattern:
        ctx.stop("error", f"Say which files may change, as in --set edit={files[0]}")
    return files


def _diff(old: Files, new: Files) -> list[str]:
    return [
        line
        for name, text in new.items()
        for line in difflib.unified_diff(
            old[name].splitlines(), text.splitlines(), name, name, lineterm=""
        )
    ]


def _brief(text: str) -> str:
    return " ".join(text.removeprefix("AssertionError: ").split())[:200]
