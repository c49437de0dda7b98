"""Propose, measure, keep or drop. Branches take turns, so that no work disturbs a timing."""

import json
import re
import shlex

from signoff import Context, Outcome, Patch

from . import proposals
from .measuring import Meter, NoValue

MOST_SHOWN = 20_000
"""Characters of a file that go in the task. A longer one is for the proposer to open."""

ANGLES = [
    "Make the one change that is most likely to help.",
    "Try a different method altogether.",
    "Make a small, careful change.",
]

PROPOSE = """\
Improve {file}.
The command `{command}` measures {value:g} for it, and {better} is better. {text}
{tried}{angle} {how}"""
WHOLE_FILE = "Give the whole new {file}, in one ``` block."
WITH_TOOLS = """\
Edit it with your tools, add no file, and end with one sentence on what you did. Code measures it \
afterwards. The files that may change are: {files}"""


async def experiment(ctx: Context) -> str:
    settings = {name: one.value or "" for name, one in ctx.team.settings.items()}
    for name in ("repeats", "branches"):
        if not settings[name].isdigit():
            ctx.stop("error", f"Set {name} to a whole number, not {settings[name]!r}.")
    command, sign = settings["metric"], 1 if settings["better"] == "higher" else -1
    files = proposals.editable(ctx, command)
    meter = Meter(ctx, shlex.join(shlex.split(command)), sign, int(settings["repeats"]))
    original = await ctx.project.patch("original")
    await ctx.project.keep("original", original)
    try:
        baseline = await meter.value("baseline", original)
    except NoValue as why:
        ctx.stop("error", f"The files cannot be measured as they are. {why}")
    lab = Lab(meter, files, original, baseline)
    for number in range(1, (ctx.team.rounds or 1) + 1):
        await lab.round(number, int(settings["branches"]))
    if lab.kept is None:
        ctx.stop("stalled", "\n".join([f"No change clearly beat {baseline:g}.", *lab.log]))
    summary = f"`{command}` went from {baseline:g} to {lab.value:g}."
    diff = lab.best.text.partition("\n\n")[2].rstrip()
    return "\n".join([summary, "", *lab.log, "", "```diff", diff, "```"])


class Lab:
    def __init__(self, meter: Meter, files: list[str], original: Patch, value: float) -> None:
        self.ctx, self.meter, self.files, self.original = meter.ctx, meter, files, original
        self.best, self.value = original, value
        self.kept: Outcome | None = None
        self.log: list[str] = []
        self._tried: list[str] = []

    async def round(self, number: int, branches: int) -> None:
        winners = []
        for branch in range(1, branches + 1):
            key, turn = f"{number}.{branch}", (number - 1) * branches + branch - 1
            proposal, patch = await self.ctx.project.draft(key, self._propose(key, turn))
            try:
                value, wins = await self._measure(key, proposal, patch)
                said = f"{value:g}{'' if wins else ', no clear gain'}"
                winners += [(key, patch, value)] * wins
            except NoValue as why:
                said = _brief(str(why))
            self.log.append(f"- Change {key}: {said}")
            self._tried.append(f"{_brief(' '.join(self._new_lines(patch)))} gave: {said}")
        if winners:
            await self._keep(*max(winners, key=lambda winner: self.meter.sign * winner[2]))

    async def _propose(self, key: str, turn: int) -> Outcome:
        ctx, file = self.ctx, self.files[turn % len(self.files)]
        text, has_no_tools = ctx.project.read(file, self.best), ctx.model.profile.short_forms
        is_shown = has_no_tools or len(text) <= MOST_SHOWN
        how = WHOLE_FILE if has_no_tools else WITH_TOOLS
        task = PROPOSE.format(
            command=self.meter.command,
            value=self.value,
            better=ctx.team.settings["better"].value,
            file=file,
            text=f"It now reads:\n```\n{text.strip()}\n```" * is_shown,
            tried="".join(f"Tried: {line}\n" for line in self._tried[-4:]),
            angle=ANGLES[turn % len(ANGLES)],
            how=how.format(file=file, files=" ".join(self.files[:100])),
        )
        proposal = await ctx.delegate(
            f"propose {key}",
            "proposer",
            task=task,
            purpose="advice",
            talk_only=has_no_tools,
            reason="A round has begun.",
        )
        whole = proposals.file_in(proposal.result or "", task)
        if whole and (await ctx.project.patch(f"edits {key}")).sha256 == self.best.sha256:
            task = f"Write {file}.\n{json.dumps([file, whole])}"
            await ctx.delegate(f"write {key}", "writer", task=task, purpose="advice")
        return proposal

    async def _measure(self, key: str, proposal: Outcome, patch: Patch) -> tuple[float, bool]:
        if patch.sha256 == self.best.sha256:
            raise NoValue("Nothing was changed." if proposal.accepted else proposal.reason)
        if fault := proposals.fault(self.ctx, patch, self.files):
            raise NoValue(fault)
        return await self.meter.contest(f"measure {key}", patch, self.best)

    async def _keep(self, key: str, patch: Patch, value: float) -> None:
        """After each round, so that a run whose budget ends still has its best patch."""
        try:
            again, wins = await self.meter.contest(f"again {key}", patch, self.original)
        except NoValue as why:
            self.log.append(f"- {key}: {_brief(str(why))}")
            return
        self.best, self.value, self._tried = patch, value, []
        await self.ctx.project.keep(f"best {key}", patch)
        self.kept = await self.ctx.delegate(
            f"keep {key}",
            "keeper",
            task=f"Keep change {key}.\n{json.dumps([again, wins])}",
            items=self.ctx.items,
            reason=f"Change {key} measured {value:g}.",
            replaces=[self.kept] if self.kept else [],
        )
        self.log.append(f"- Kept {key}." if self.kept.accepted else f"- {key}: {self.kept.reason}")

    def _new_lines(self, patch: Patch) -> list[str]:
        known = set(self.best.text.split("\n"))
        return [one for one in re.findall(r"(?m)^\+(?!\+\+).*", patch.text) if one not in known]


def _brief(text: str) -> str:
    return " ".join(text.split())[:200]
