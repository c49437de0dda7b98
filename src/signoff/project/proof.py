"""Proves a patch with the project's own tests, whoever wrote it.

The patch is split into source, tests and test configuration, and the tests run on fresh copies:

    the start                       what passed, and what already failed
    + the whole patch               nothing that passed may fail, vanish or be skipped
    + its source alone              the same must hold for the tests as they were
    + its tests and configuration   a test that fails here, and passes above, shows the change
    + all but its configuration     no test may owe its pass to the configuration

Equal trees are run once. A test that would decide anything against the patch, or an old one that
would speak for it, is run again, in case it is flaky.

The code under test shares a process with the test runner, so it could tamper with it. Source that
starts to mention the runner therefore needs a person's approval. Well-hidden tampering is left to
whoever reads the diff.
"""

import asyncio
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from signoff.core.errors import listed
from signoff.core.patch import WHOLE_COMMAND, Patch, Proof, TestOutcome, TestRun
from signoff.project import test_files
from signoff.project.suite import Suite
from signoff.project.test_files import Role
from signoff.project.trees import Entry, Trees

RERUNS = 2
MOST_NAMED = 10

_RUNNER = re.compile(
    rb"""(?:^\s*(?:import|from) |['"])(?:_?pytest|pluggy|unittest|node:test|mocha|vitest)\b"""
    rb"|\b(?:PYTEST_\w+|SIGNOFF_TEST_\w+|NODE_TEST_CONTEXT|JEST_WORKER_ID|VITEST|sitecustomize)\b"
    rb"|testing\.Testing|test\.mutexprofile|--- PASS|cfg!\(test\)|cfg\(not\(test\)\)|--logfile",
    re.MULTILINE,
)
_EXIT = re.compile(rb"\b(?:_?[eE]xit|quit|SystemExit|atexit)\b")
_COULD_EXIT = "Only the exit status is known, and this code could now set it"
_QUOTES = "'\" \n"
_PROSE = (".md", ".rst", ".txt", ".adoc", ".toml", ".cfg", ".json", ".lock", ".yml", ".yaml", "")


async def prove(suite: Suite, before: TestRun, patch: Patch) -> Proof:
    patched = await asyncio.to_thread(suite.trees.tree_of, patch)
    after = await suite.test(before.command, patched)
    parts = _Parts(suite.trees, before.command, {*before.files}, {*after.files})
    await asyncio.to_thread(parts.split, patched)
    return await _Prover(suite, before, after, parts).prove()


@dataclass
class _Parts:
    """The patch's files by role. A Rust file with tests in it has a version under two roles."""

    trees: Trees
    command: str
    had_tests: set[str]
    has_tests: set[str]
    """The files in which the runner found tests. Source stays source if a test is put in it."""
    whole: dict[str, Entry] = field(default_factory=dict)
    by_role: dict[Role, dict[str, Entry]] = field(
        default_factory=lambda: {"source": {}, "test": {}, "configuration": {}}
    )
    code: dict[str, tuple[bytes, bytes]] = field(default_factory=dict)
    """Each changed source file, before and after."""

    def split(self, patched: str) -> None:
        for path, (old, new) in self.trees.changes(patched).items():
            self.whole[path] = new
            if (role := self._role(path, old, new)) == "source":
                self._add_source(path, old, new)
            else:
                self.by_role[role][path] = new

    def _role(self, path: str, old: Entry, new: Entry) -> Role:
        if test_files.is_a_manifest(path):
            was, now = (test_files.test_settings(path, self.trees.read(one)) for one in (old, new))
            return "source" if was == now else "configuration"
        if (role := test_files.role_of(path)) != "source":
            return "source" if role == "test" and self._is_in_the_package(path) else role
        if path in (self.had_tests if old.exists else self.has_tests):
            return "test"
        words = {str(PurePosixPath(word)) for word in re.split(r"[\s;&|='\"]+", self.command)}
        is_run = path in words or (path == "Makefile" and "make" in words)
        return "configuration" if is_run else "source"

    def _is_in_the_package(self, path: str) -> bool:
        """If pytest finds all its tests outside `src`, a module there is only named like a test."""
        found = self.had_tests | self.has_tests
        are_apart = bool(found) and not any(one.startswith("src/") for one in found)
        return are_apart and path.startswith("src/") and path.endswith(".py")

    def _add_source(self, path: str, old: Entry, new: Entry) -> None:
        was, now = self.trees.read(old), self.trees.read(new)
        self.by_role["source"][path] = new
        if path.endswith(".rs") and new.exists:
            (was, old_tests), (now, new_tests) = map(test_files.split_rust, (was, now))
            if old_tests != new_tests:
                self.by_role["source"][path] = self.trees.write(now + b"\n" + old_tests)
                self.by_role["test"][path] = self.trees.write(was + b"\n" + new_tests)
        self.code[path] = was, now

    def tree(self, *roles: Role) -> str:
        files = {path: one for role in roles for path, one in self.by_role[role].items()}
        if "source" in roles and "test" in roles:
            files = {path: self.whole[path] for path in files}
        return self.trees.with_files(files)

    def newly_mentioning(self, pattern: re.Pattern[bytes]) -> Iterator[str]:
        for path, (was, now) in self.code.items():
            new = set(pattern.findall(now)) - set(pattern.findall(was))
            if new and PurePosixPath(path).suffix not in _PROSE:
                yield f"{path} ({min(new).decode().strip(_QUOTES)})"

    def with_changed_doctests(self, tests: Collection[str]) -> Iterator[str]:
        """A doctest stands in the source, so it cannot be run as it was."""
        for path, (was, now) in self.code.items():
            is_run = any(test.startswith((f"{path}::", f"{path} - ")) for test in tests)
            if is_run and test_files.examples_in(was) - test_files.examples_in(now):
                yield path


class _Prover:
    def __init__(self, suite: Suite, before: TestRun, after: TestRun, parts: _Parts) -> None:
        self._suite, self._before, self._parts = suite, before, parts
        self._start = suite.trees.base
        self._patched = parts.tree("source", "test", "configuration")
        self._old_tests = parts.tree("source")
        self._old_source = parts.tree("test", "configuration")
        self._old_configuration = parts.tree("source", "test")
        self._runs = {(self._patched, 0): after, (self._start, 0): before}
        self._flaky: set[str] = set()

    async def prove(self) -> Proof:
        before, after = self._before, await self._run(self._patched)
        faults = await self._faults(after)
        approvals = [] if faults else await self._changes_to_the_tests(after)
        shown_by = set() if faults else await self._showing_the_change(after)
        per_test = after.per_test and WHOLE_COMMAND not in shown_by
        if not (per_test or faults):
            exits = [*self._parts.newly_mentioning(_EXIT)]
            approvals += _sentences({_COULD_EXIT: exits})
        still_failing = before.having("failed") & after.having("failed")
        still_failing |= {*before.unloaded} & {*after.unloaded}
        return Proof(
            command=before.command,
            per_test=per_test,
            before=before.counts,
            after=after.counts,
            shown_by=sorted(shown_by),
            still_failing=sorted(still_failing),
            flaky=sorted(self._flaky),
            faults=faults,
            needs_approval=approvals,
            output=after.output if faults or still_failing else "",
        )

    async def _faults(self, after: TestRun) -> list[str]:
        before, failed = self._before, after.having("failed")
        lost = await self._lost(before.having("passed"), self._start, self._patched)
        skipped_or_new = failed - before.having("passed") - before.having("failed")
        found = {
            "These passed before the change, and now fail": lost & failed,
            "These new tests fail": skipped_or_new,
            "These tests cannot be loaded": {*after.unloaded} - {*before.unloaded},
        }
        if not after.is_whole and (WHOLE_COMMAND in lost or not after.having("passed")):
            return ["The test command failed, or ended before its tests did."]
        if before.per_test and not after.per_test:
            return ["The test command no longer starts the test runner."]
        if lost and not any(found.values()):
            # They may have been removed along with what they test, which a person can allow.
            alone = await self._run(self._old_tests)
            silenced = lost - alone.having("passed") - alone.having("failed")
            found["These passed before the change, and now do not run"] = {
                test for test in silenced if not alone.could_not_load(test)
            }
        return _sentences(found)

    async def _changes_to_the_tests(self, after: TestRun) -> list[str]:
        before, parts = self._before, self._parts
        old, passed = await self._run(self._old_tests), after.having("passed")
        # The old tests include those that could not be loaded before the change.
        gone = await self._lost(old.having("passed"), self._old_tests, self._patched)
        gone |= before.having("passed") | before.having("failed") | old.having("failed")
        were_run = passed & gone
        gone -= passed | after.having("failed") | self._flaky
        edited = await self._lost(were_run, self._patched, self._old_tests)
        return _sentences(
            {
                "These tests are now removed or skipped": gone,
                "These tests pass only because the tests were changed": (
                    edited or {*old.unloaded} - {*after.unloaded}
                ),
                "These tests pass only with the new test configuration": await self._lost(
                    passed, self._patched, self._old_configuration
                ),
                "Doctests were changed in": [*parts.with_changed_doctests(before.outcomes)],
                "This code now refers to the test runner": [*parts.newly_mentioning(_RUNNER)],
            }
        )

    async def _showing_the_change(self, after: TestRun) -> set[str]:
        without, known = await self._run(self._old_source), self._before.outcomes.keys()
        passed = after.having("passed") - self._flaky
        old = passed & without.having("failed") & known
        old = await self._steady(old, self._old_source, "failed")
        failing = await self._steady(old, self._patched, "passed")
        failing |= {
            test
            for test in passed - known
            if without.outcomes.get(test) == "failed" or without.could_not_load(test)
        }
        if without.counts != after.counts and after.per_test:
            failing.discard(WHOLE_COMMAND)  # a test that does not compile has shown nothing yet
        return failing

    async def _lost(self, tests: set[str], passing: str, failing: str) -> set[str]:
        """Of tests that passed on one tree, those that do not on the other, unless they are flaky.

        One that fails there once and then always passes is flaky.
        """
        suspects = tests - self._flaky - (await self._run(failing)).having("passed")
        recovered = suspects
        for number in range(1, RERUNS + 1):
            if recovered:
                recovered = recovered & (await self._run(failing, number)).having("passed")
        self._flaky |= recovered
        return await self._steady(suspects, passing, "passed")

    async def _steady(self, tests: set[str], tree: str, outcome: TestOutcome) -> set[str]:
        """Those that keep this outcome on this tree. The others are flaky.

        So is a test whose name changes from run to run, but not one that a crash kept from running.
        """
        for number in range(1, RERUNS + 1):
            if tests - self._flaky:
                again = await self._run(tree, number)
                others = tests - again.having(outcome)
                self._flaky |= others if again.is_whole else others & again.outcomes.keys()
        return tests - self._flaky

    async def _run(self, tree: str, number: int = 0) -> TestRun:
        if (tree, number) not in self._runs:
            # A test of an endless loop hangs without its fix.
            seconds = None if tree == self._patched else self._patience
            self._runs[tree, number] = await self._suite.test(self._before.command, tree, seconds)
        return self._runs[tree, number]

    @property
    def _patience(self) -> float:
        return 60 + 5 * max(self._before.seconds, self._runs[self._patched, 0].seconds)


def _sentences(found: Mapping[str, Collection[str]]) -> list[str]:
    return [f"{what}: {listed(sorted(some), MOST_NAMED)}." for what, some in found.items() if some]
