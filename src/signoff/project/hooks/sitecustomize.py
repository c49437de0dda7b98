"""Reports the outcomes of pytest and of unittest. See `signoff.project.suite`.

It is loaded as the project's Python starts, which may be an old one, without signoff. It imports
neither runner, but waits until the command does. PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

REPORT = "SIGNOFF_TEST_REPORT"


class Report:
    """Only the outermost runner reports. A test may start another, as a fixture."""

    def __init__(self) -> None:
        self.path = os.environ.pop(REPORT, None)
        self.tests: dict[str, str] = {}
        self.unloaded: list[str] = []
        self.files: set[str] = set()
        self.code_failed: bool | None = None
        self._write({})

    def finish(self) -> None:
        failed = self.unloaded or not self.tests or "failed" in self.tests.values()
        found = {"tests": [*self.tests.items()], "unloaded": self.unloaded, "files": [*self.files]}
        self._write({**found, "failed": bool(failed), "code_failed": self.code_failed})
        if self.path:
            os.environ[REPORT] = self.path

    def _write(self, line: dict[str, Any]) -> None:
        import json

        if self.path:
            with open(self.path, "ab", buffering=0) as file:  # noqa: PTH123
                file.write(json.dumps(line).encode() + b"\n")


def pytest_load_initial_conftests(early_config: Any) -> None:
    others = [one for one in os.environ.pop("PYTEST_PLUGINS", "").split(",") if one != __name__]
    if any(others):
        os.environ["PYTEST_PLUGINS"] = ",".join(others)
    early_config.pluginmanager.register(PytestPlugin())


class PytestPlugin:
    def __init__(self) -> None:
        self.report = Report()
        self.report.code_failed = False
        self.root = os.environ.get("SIGNOFF_TEST_ROOT", "")
        self.has_failed: set[str] = set()

    def pytest_configure(self, config: Any) -> None:
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.report.unloaded.append(report.nodeid)

    def pytest_collection_finish(self, session: Any) -> None:
        """A test that never gets to run has failed."""
        for item in session.items:
            self.report.tests[item.nodeid] = "failed"
            if hasattr(item, "function") and hasattr(item, "path"):  # and so is no doctest
                self.report.files.add(os.path.relpath(item.path))

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            self.has_failed.add(report.nodeid)
        if report.nodeid in self.has_failed:
            self.report.tests[report.nodeid] = "failed"
        elif report.skipped or report.when == "call":
            self.report.tests[report.nodeid] = "skipped" if report.skipped else "passed"

    def pytest_exception_interact(self, call: Any) -> None:
        """A test that was written first may import a name that the project does not have yet."""
        error, is_own = call.excinfo.value, False
        if call.when == "call":
            is_own = not isinstance(error, ModuleNotFoundError)
        elif isinstance(cause := error.__cause__, ImportError) and cause.path:
            is_inside = cause.path.startswith(self.root + os.sep)
            is_own = is_inside and "site-packages" not in cause.path
        self.report.code_failed = self.report.code_failed or is_own

    def pytest_sessionfinish(self) -> None:
        self.report.finish()


def _cases(suite: Any) -> Iterator[Any]:
    if hasattr(suite, "id"):
        yield suite
    else:
        for inner in suite:
            yield from _cases(inner)


def _hook_unittest(runner: Any) -> None:
    run, add_success = runner.TextTestRunner.run, runner.TextTestResult.addSuccess

    def note_success(self: Any, test: Any) -> None:
        vars(self).setdefault("signoff_passed", []).append(test.id())
        add_success(self, test)

    def run_and_report(self: Any, suite: Any) -> Any:
        report, self.failfast = Report(), False
        for case in _cases(suite):
            if type(case).__name__ == "_FailedTest":
                report.unloaded.append(case._testMethodName)
            else:
                report.tests[case.id()] = "failed"
        result = run(self, suite)
        for case, _ in (*result.skipped, *result.expectedFailures):
            # A skip in setUpClass has an id such as "setUpClass (module.Class)".
            if (name := getattr(case, "test_case", case).id()).startswith("setUp"):
                inside = name.partition("(")[2][:-1] + "."
                skipped = [one for one in report.tests if one.startswith(inside)]
            else:
                skipped = [name]
            report.tests.update(dict.fromkeys(skipped, "skipped"))
        report.tests.update(dict.fromkeys(getattr(result, "signoff_passed", ()), "passed"))
        for case, _ in (*result.failures, *result.errors):
            report.tests[getattr(case, "test_case", case).id()] = "failed"
        report.finish()
        return result

    runner.TextTestResult.addSuccess = note_success
    runner.TextTestRunner.run = run_and_report


class ImportWatcher:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name == "_pytest.config" and REPORT in os.environ:
            plugins = filter(None, [__name__, os.environ.get("PYTEST_PLUGINS")])
            os.environ["PYTEST_PLUGINS"] = ",".join(plugins)
        if name != "unittest.runner" or not (spec := PathFinder.find_spec(name, path)):
            return None
        loader: Any = spec.loader
        load = loader.exec_module

        def load_and_hook(module: Any) -> None:
            load(module)
            _hook_unittest(module)

        loader.exec_module = load_and_hook
        return spec


def _load_the_one_that_this_hides() -> None:
    here = os.path.dirname(__file__)  # noqa: PTH120
    spec = PathFinder.find_spec(__name__, [one for one in sys.path if one != here])
    if spec and spec.loader:
        from importlib.util import module_from_spec

        spec.loader.exec_module(module_from_spec(spec))


if __name__ == "sitecustomize":
    if REPORT in os.environ:
        sys.meta_path.insert(0, ImportWatcher())
    _load_the_one_that_this_hides()
