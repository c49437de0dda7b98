"""A run's changes to its project, and what the project's tests show about them."""

from collections import Counter
from typing import Literal

from pydantic import Field

from signoff.core.contract import Record
from signoff.core.errors import counted

TestOutcome = Literal["passed", "failed", "skipped"]

WHOLE_COMMAND = "the test command as a whole"
"""Counts as a test. It fails if the command fails in a way that no failed test explains."""


class TestCounts(Record):
    passed: int = 0
    failed: int = 0
    skipped: int = 0

    def __str__(self) -> str:
        return ", ".join(f"{count:,} {name}" for name, count in self if count) or "no tests"


class TestRun(Record):
    """One run of the test command, on a fresh copy of the project."""

    command: str
    outcomes: dict[str, TestOutcome]
    """By test, as the test runner itself recorded them, and for `WHOLE_COMMAND`."""
    per_test: bool
    """False if the command started no test runner that we know. Only its exit status counts."""
    unloaded: list[str] = Field(default_factory=list)
    """The files or modules whose tests could not be loaded."""
    files: list[str] = Field(default_factory=list)
    """The files that the runner found tests in, if it tells."""
    cannot_run: bool = False
    """Nothing passed, and not through a fault of the code: a dependency may be missing."""
    output: str
    """The end of what it printed."""
    seconds: float

    def having(self, outcome: TestOutcome) -> set[str]:
        return {name for name, one in self.outcomes.items() if one == outcome}

    @property
    def counts(self) -> TestCounts:
        tests = self.outcomes.items()
        counted = (one for name, one in tests if name != WHOLE_COMMAND or not self.per_test)
        return TestCounts(**Counter[str](counted))

    @property
    def is_whole(self) -> bool:
        return self.outcomes[WHOLE_COMMAND] == "passed"

    def could_not_load(self, test: str) -> bool:
        return test not in self.outcomes and (
            not self.is_whole or test.startswith(tuple(self.unloaded))
        )


class Proof(Record):
    """What running the tests before and after a patch has shown."""

    command: str
    per_test: bool
    """False if only the command's exit status is known, which is weaker proof."""
    before: TestCounts
    after: TestCounts
    shown_by: list[str] = Field(default_factory=list)
    """The tests that fail, or cannot be loaded, without the change, and pass with it."""
    still_failing: list[str] = Field(default_factory=list)
    """They failed before the change too, so they are not held against it."""
    flaky: list[str] = Field(default_factory=list)
    """They both passed and failed on the same files, so they show nothing."""
    faults: list[str] = Field(default_factory=list)
    """Why the patch is wrong."""
    needs_approval: list[str] = Field(default_factory=list)
    """How it changes what the tests check, which only a person can allow."""
    output: str = Field("", repr=False)
    """The end of what the tests printed with the patch, if any of them failed."""


class FileChange(Record):
    path: str
    status: Literal["added", "changed", "deleted", "renamed"]
    old_path: str | None = None
    added: int = 0
    removed: int = 0
    is_binary: bool = False
    is_test: bool = False
    """It holds tests, or their data or configuration."""


class Patch(Record):
    """The changes to a project since the run began."""

    base: str
    """The hash that git gives the starting tree, uncommitted changes included."""
    sha256: str
    """Of `data`."""
    text: str = Field(repr=False)
    """The diff, which is empty if nothing has changed. Bytes that are not UTF-8 are replaced."""
    latin1: str | None = Field(default=None, repr=False)
    """The diff's own bytes, if they are not UTF-8. In base64, a key in them would not be masked."""
    files: list[FileChange]
    proof: Proof | None = None
    """None if the tests were not run on this very patch."""

    @property
    def data(self) -> bytes:
        """For `git apply`."""
        return self.latin1.encode("latin-1") if self.latin1 else self.text.encode()

    @property
    def size(self) -> str:
        added = sum(one.added for one in self.files)
        removed = sum(one.removed for one in self.files)
        return f"{counted(len(self.files), 'file')}, +{added:,} -{removed:,}"
