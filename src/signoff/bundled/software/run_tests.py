"""Runs the tests in this folder with nothing but Python: test_ functions, and unittest cases."""

import asyncio
import importlib
import sys
import traceback
import unittest
from collections.abc import Callable, Iterator
from pathlib import Path

HERE = Path(__file__).parent


def tests_in(file: Path) -> Iterator[Callable[[], object]]:
    module = importlib.import_module(".".join(file.relative_to(HERE).with_suffix("").parts))
    for name, value in list(vars(module).items()):
        if isinstance(value, type) and issubclass(value, unittest.TestCase):
            cases = unittest.defaultTestLoader.getTestCaseNames(value)
            yield from (value(case).debug for case in cases)
        elif name.startswith("Test") and isinstance(value, type):
            yield from (getattr(value(), one) for one in vars(value) if one.startswith("test"))
        elif name.startswith("test") and callable(value):
            yield value


def passes(test: Callable[[], object]) -> bool:
    try:
        if asyncio.iscoroutine(started := test()):
            asyncio.run(started)
    except BaseException as error:  # sys.exit(0) is no pass
        ours = (__file__, "importlib", "unittest")
        frames = traceback.extract_tb(error.__traceback__)
        shown = [frame for frame in frames if not any(name in frame.filename for name in ours)]
        for frame in shown[-3:]:
            print(f"{Path(frame.filename).name}:{frame.lineno}: {frame.line}")
        print("".join(traceback.format_exception_only(error)))
        return False
    return True


def main() -> int:
    tests: list[Callable[[], object]] = []
    files = sorted(HERE.rglob("test_*.py"))
    loaded = passes(lambda: tests.extend(test for file in files for test in tests_in(file)))
    passed = sum(map(passes, tests))
    print(f"{passed} of {len(tests)} tests passed.")
    return 0 if loaded and tests and passed == len(tests) else 1


if __name__ == "__main__":
    sys.exit(main())
