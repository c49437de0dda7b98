"""Puts a patch's proof into the ledger as work, so that a run with a fault has a gap."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from signoff import Brief, Context, Outcome, Patch, Report

MOST_NAMED = 8

RUNNER = Path(__file__).resolve().with_name("run_tests.py")
RUN_TESTS = shlex.join(["python", str(RUNNER), "."])
"""Runs test_ functions with the standard library alone."""


class Verifier:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._latest: list[Outcome] = []

    async def check(self, key: str, patch: Patch, faults: Sequence[str]) -> str:
        """The faults as one text, or "". Each check takes the place of the one before."""
        found = {"sha256": patch.sha256, "tests": describe(patch), "faults": [*faults]}
        outcome = await self._ctx.delegate(
            key,
            "verifier",
            task=f"Verify the patch: {patch.size}.\n{json.dumps(found)}",
            items=self._ctx.items,
            replaces=self._latest,
            reason="The tests have run.",
        )
        self._latest = [outcome]
        return "" if outcome.accepted else "\n".join(faults) or outcome.reason


def hand_in(brief: Brief) -> dict[str, Any]:
    return {"result": _found(brief)["tests"]}


def has_no_fault(report: Report, brief: Brief) -> None:
    faults = _found(brief)["faults"]
    assert not faults, "\n".join(faults)


def _found(brief: Brief) -> Any:
    return json.loads(brief.task.rpartition("\n")[2])


def describe(patch: Patch) -> str:
    """What the tests show, and what they do not."""
    proof = patch.proof
    assert proof
    lines = [f"`{proof.command}` before: {proof.before}. After: {proof.after}."]
    if not proof.per_test:
        lines.append(
            "Only the command's exit status shows this, so a test that was dropped, skipped or "
            "cut short would not be noticed."
        )
    for what, tests in (
        ("Fails without the change, and passes with it", proof.shown_by),
        ("Failed before the change too", proof.still_failing),
        ("Flaky, so not counted", proof.flaky),
    ):
        lines += [f"{what}: {named(tests)}."] if tests else []
    return "\n".join(lines)


def named(names: Sequence[str]) -> str:
    more = len(names) - MOST_NAMED
    return ", ".join(names[:MOST_NAMED]) + f" and {more:,} more" * (more > 0)
