"""Runs a project's tests on a fresh copy, and gets each test's outcome from the runner itself.

What the command prints is never read for outcomes. Variables load a hook from `hooks` into any test
runner that it starts, even through `make` or `npm`. A hook appends `{}` to a report file when the
runner starts, and the outcomes when it has finished. So a runner that was ended early reports none.
"""

import asyncio
import json
import os
import platform
import re
import shlex
import shutil
import sys
import time
from collections import Counter
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import BaseModel, ValidationError

from signoff.core.patch import WHOLE_COMMAND, TestOutcome, TestRun
from signoff.programs import sandbox
from signoff.programs.process import Limits, ProcessResult
from signoff.programs.sandbox import Environment
from signoff.project import environment as environments
from signoff.project.test_files import role_of
from signoff.project.trees import Trees

HOOKS = Path(__file__).with_name("hooks")
MOST_OUTPUT = 4000

_DOCTEST = re.compile(r"^(ok|ignored|failed) (.*?) \(line \d+\)", re.MULTILINE)
_DOCTEST_OUTCOMES: dict[str, TestOutcome] = {
    "ok": "passed",
    "ignored": "skipped",
    "failed": "failed",
}
_FOR_PYTEST = re.compile(
    rb"^(?:(?:async )?def test_|class Test\w*:|(?:import|from) pytest\b)", re.MULTILINE
)
_NO_NPM_TEST = "no test specified"
_NOT_CODE = re.compile(
    r"(^|/)(\.[^/]*|[A-Z][A-Z_-]*)$|\.(md|rst|txt|pdf|docx|xlsx|csv|json|ya?ml|png|jpe?g|svg)$"
)


class _Report(BaseModel):
    """A line of the report file."""

    tests: list[tuple[str, TestOutcome]] | None = None
    """None in the line that says that a runner has started."""
    unloaded: list[str] = []
    files: list[str] = []
    failed: bool = False
    """The runner exits with an error because of the tests in this line."""
    code_failed: bool | None = None
    """A test failed in the project's own code, and not in a fixture or for lack of a module."""

    @property
    def blames_the_code(self) -> bool:
        if self.code_failed is not None:
            return self.code_failed
        return any(outcome == "failed" for _, outcome in self.tests or ())


@dataclass(frozen=True)
class Suite:
    trees: Trees
    environment: Environment
    limits: Limits

    def default_command(self) -> str | None:
        """None if the project has code, and nothing tells how to test it."""
        paths = set(self.trees.paths(self.trees.base))
        python = self._python_command(paths)
        for marker, command in (
            ("Cargo.toml", "cargo test"),
            ("go.mod", "go test ./..."),
            *((name, python) for name in ("pyproject.toml", "setup.py", "pytest.ini", "tox.ini")),
        ):
            if marker in paths:
                return command
        if (script := self._npm_script()) and _NO_NPM_TEST not in script:
            return "npm test"
        if re.search(rb"(?m)^test\s*:", self.trees.read_path(self.trees.base, "Makefile")):
            return "make test"
        endings = {Path(path).suffix for path in paths}
        if "package.json" in paths or (".py" not in endings and endings & {".js", ".mjs", ".cjs"}):
            return "node --test"
        return python if ".py" in endings or all(map(_NOT_CODE.search, paths)) else None

    def _python_command(self, paths: Collection[str]) -> str:
        python = environments.python_of(self.environment)
        if environments.has_pytest(python) or self._needs_pytest(paths):
            return f"{python.name} -m pytest"
        folder = next((one for one in ("tests", "test") if _is_a_plain_folder(one, paths)), None)
        return f"{python.name} -m unittest" + f" discover -s {folder}" * bool(folder)

    def _needs_pytest(self, paths: Collection[str]) -> bool:
        """unittest would pass over such tests without a word."""
        files = (one for one in paths if one.endswith(".py") and role_of(one) != "source")
        return any(_FOR_PYTEST.search(self.trees.read_path(self.trees.base, one)) for one in files)

    def _npm_script(self) -> str:
        package = self.trees.read_path(self.trees.base, "package.json")
        try:
            return str(json.loads(package or "{}").get("scripts", {}).get("test", ""))
        except (ValueError, AttributeError):
            return "unknown"  # so npm is run, and says what is wrong with the file

    @asynccontextmanager
    async def _copy(self, tree: str) -> AsyncIterator[tuple[Path, Environment]]:
        scratch = TemporaryDirectory(prefix="signoff-", ignore_cleanup_errors=True)
        try:
            home = self.environment.home
            (copy := Path(scratch.name).resolve() / (home.name if home else "project")).mkdir()
            await asyncio.to_thread(self.trees.check_out, tree, copy)
            yield copy, environments.for_copy(self.environment, copy)
        finally:
            await asyncio.to_thread(scratch.cleanup)

    async def run(self, command: str, tree: str) -> ProcessResult:
        """Any shell command, on a fresh copy of the tree."""
        async with self._copy(tree) as (copy, environment):
            return await sandbox.run(_shell(command), copy, self.limits, environment=environment)

    async def test(self, command: str, tree: str, seconds: float | None = None) -> TestRun:
        limits = self.limits.model_copy(
            update={"seconds": min(self.limits.seconds, seconds or self.limits.seconds)}
        )
        async with self._copy(tree) as (copy, environment):
            report, doctests = copy.with_name(".report"), copy.with_name(".doctests")
            hooked = self._hooked(environment, copy, report, doctests, command)
            # Its own PYTHONPATH would unload our hook.
            shell = _shell(re.sub(r"\bPYTHONPATH=", 'PYTHONPATH="$PYTHONPATH":', command))
            began = time.monotonic()
            ran = await sandbox.run(shell, copy, limits, environment=hooked)
            lines = [*_lines(report.read_bytes()), *_rust_doctests(doctests.read_bytes())]
            return _test_run(command, ran, lines, time.monotonic() - began)

    def _hooked(
        self, environment: Environment, copy: Path, report: Path, doctests: Path, command: str
    ) -> Environment:
        report.touch()
        doctests.touch()
        # A copy, since signoff itself may be installed in the project's folder.
        hooks = shutil.copytree(HOOKS, copy.with_name(".hooks"))
        wrapper = copy.with_name(".run-test-binary")
        hook = shlex.join([sys.executable, "-IS", str(hooks / "binaries.py")])
        wrapper.write_text(f'#!/bin/sh\nexec {hook} "$@"\n')
        wrapper.chmod(0o700)
        machine = platform.machine().upper().replace("ARM64", "AARCH64")
        systems = ("UNKNOWN_LINUX_GNU", "UNKNOWN_LINUX_MUSL", "APPLE_DARWIN")
        variables = {
            "SIGNOFF_TEST_REPORT": str(report),
            "SIGNOFF_TEST_ROOT": sandbox.path_of(str(copy), environment),
            "PYTHONPATH": os.pathsep.join([str(hooks), environment.variables["PYTHONPATH"]]),
            "NODE_OPTIONS": " ".join(_node_options(hooks, f"{command} {self._npm_script()}")),
            "GOFLAGS": f"-count=1 -exec={wrapper}",
            **{f"CARGO_TARGET_{machine}_{system}_RUNNER": str(wrapper) for system in systems},
            "RUSTDOCFLAGS": f"--test-args --logfile={doctests}",
            "CI": "true",  # no runner then watches files, or writes a snapshot that it lacks
            "NO_COLOR": "1",
        }
        files = (report, doctests)
        return environment + Environment(read=(hooks, wrapper), write=files, variables=variables)


def _shell(command: str) -> list[str]:
    return ["/bin/sh", "-c", command]


def _is_a_plain_folder(name: str, paths: Collection[str]) -> bool:
    """unittest finds no tests in a folder that is not a package, unless it starts there."""
    return f"{name}/__init__.py" not in paths and any(one.startswith(f"{name}/") for one in paths)


def _node_options(hooks: Path, command: str) -> Iterator[str]:
    yield f"--require={json.dumps(str(hooks / 'runners.cjs'))}"
    if re.search(r"--test\b", command):  # Node 18 refuses these options, whatever it runs
        to_stdout = "--test-reporter-destination=stdout"
        yield f"--test-reporter={(hooks / 'node_test.mjs').as_uri()} {to_stdout}"
        if "--test-reporter" not in command:
            yield "--test-reporter=spec"
        if "--test-reporter-destination" not in command:
            yield to_stdout


def _lines(report: bytes) -> list[_Report]:
    try:
        return [_Report.model_validate_json(line) for line in report.splitlines()]
    except ValidationError:
        return [_Report()]


def _rust_doctests(log: bytes) -> list[_Report]:
    """Their names lose the line number, which any edit would change."""
    found = _DOCTEST.findall(log.decode(errors="replace"))
    tests = [(name, _DOCTEST_OUTCOMES[word]) for word, name in sorted(found)]
    failed = any(outcome == "failed" for _, outcome in tests)
    return [_Report(), _Report(tests=tests, failed=failed)] if tests else []


def _test_run(command: str, ran: ProcessResult, lines: list[_Report], seconds: float) -> TestRun:
    finished = [line for line in lines if line.tests is not None]
    outcomes: dict[str, TestOutcome] = {}
    seen: Counter[str] = Counter()
    for name, outcome in (test for line in finished for test in line.tests or ()):
        seen[name] += 1
        outcomes[name if seen[name] == 1 else f"{name} ({seen[name]})"] = outcome
    is_explained = ran.ok or any(line.failed for line in finished)
    is_whole = is_explained and not ran.stopped and len(lines) == 2 * len(finished)
    has_failed = "failed" in outcomes.values() or any(line.unloaded for line in finished)
    is_unexplained = has_failed and not any(line.blames_the_code for line in finished)
    return TestRun(
        command=command,
        cannot_run="passed" not in outcomes.values() and (is_unexplained or not is_whole),
        outcomes=outcomes | {WHOLE_COMMAND: "passed" if is_whole else "failed"},
        per_test=bool(lines),
        unloaded=sorted({name for line in finished for name in line.unloaded}),
        files=sorted({name for line in finished for name in line.files}),
        output=ran.ending(MOST_OUTPUT),
        seconds=round(seconds, 1),
    )
