"""Runs the tests in a folder: test_ functions and unittest cases, with pytest if they use it.

The folder is the first argument, or else the one that this file is in.
"""

import asyncio
import importlib
import os
import runpy
import sys
import traceback
import unittest
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, cast


class Function(unittest.TestCase):
    def __init__(self, name: str, function: Callable[[], object]) -> None:
        super().__init__()
        self.name, self.function = name, function

    def id(self) -> str:
        return self.name

    def __str__(self) -> str:
        return self.name

    def runTest(self) -> None:
        if asyncio.iscoroutine(started := self.function()):
            asyncio.run(started)


def tests_in(file: Path) -> Iterator[unittest.TestCase | unittest.TestSuite]:
    name = ".".join(file.with_suffix("").parts)
    try:
        module = importlib.import_module(name)
    except SystemExit:
        raise RuntimeError(f"Importing {file} ends the program.") from None
    except Exception:  # unittest knows how to report it
        yield from unittest.defaultTestLoader.discover(str(file.parent), file.name)
        return
    yield unittest.defaultTestLoader.loadTestsFromModule(module)
    for key, value in list(vars(module).items()):
        if not isinstance(value, type):
            if key.startswith("test") and callable(value):
                yield Function(f"{file}::{key}", value)
        elif key.startswith("Test") and not issubclass(value, unittest.TestCase):
            for one in (one for one in vars(value) if one.startswith("test")):
                yield Function(f"{file}::{key}::{one}", getattr(value(), one))


class Terse(unittest.TextTestResult):
    """Only the last lines of the project's own code, and the error."""

    def _exc_info_to_string(self, error: Any, test: object) -> str:
        frames = traceback.extract_tb(error[2])
        own = [one for one in frames if Path.cwd() in Path(one.filename).parents]
        shown = [one for one in own if one.filename != __file__][-3:]
        lines = (f"{Path(one.filename).name}:{one.lineno}: {one.line}\n" for one in shown)
        return "".join([*lines, *traceback.format_exception_only(error[1])])


def main(folder: Path) -> bool:
    os.chdir(folder)
    sys.path[0], sys.dont_write_bytecode = str(Path.cwd()), True
    files = sorted({*Path().rglob("test_*.py"), *Path().rglob("*_test.py")})
    if any(Path().rglob("conftest.py")) or any(b"pytest" in one.read_bytes() for one in files):
        sys.argv[1:] = ["-q", "--tb=short"]
        runpy.run_module("pytest", run_name="__main__")
    suite = unittest.TestSuite(test for file in files for test in tests_in(file))
    with Path(os.devnull).open("w") as quiet:
        result = unittest.TextTestRunner(quiet, resultclass=cast(Any, Terse)).run(suite)
    failures = [*result.failures, *result.errors]
    for _, why in failures:
        print(why)
    print(f"{max(0, result.testsRun - len(failures))} of {result.testsRun} tests passed.")
    return result.wasSuccessful() and result.testsRun > 0


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent))
