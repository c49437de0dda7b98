"""Runs the tests in this folder: test_ functions and unittest cases, with pytest if they use it."""

import asyncio
import importlib
import re
import subprocess
import sys
import traceback
import unittest
from collections.abc import Callable, Iterator
from pathlib import Path

HERE = Path(__file__).parent
FILES = sorted({*HERE.rglob("test_*.py"), *HERE.rglob("*_test.py")})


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


def run_here() -> bool:
    tests: list[Callable[[], object]] = []
    loaded = passes(lambda: tests.extend(test for file in FILES for test in tests_in(file)))
    passed = sum(map(passes, tests))
    print(f"{passed} of {len(tests)} tests passed.")
    return loaded and 0 < passed == len(tests)


def run_apart() -> bool:
    """In another process, since code that ends its own can choose any exit status."""
    wants_pytest = any(HERE.rglob("conftest.py")) or any(b"pytest" in f.read_bytes() for f in FILES)
    how = ["-m", "pytest", "-q", "--tb=short"] if wants_pytest else [__file__, "--here"]
    ran = subprocess.run([sys.executable, "-B", *how], cwd=HERE, stdout=subprocess.PIPE)
    said = re.sub(r" in [\d.]+s.*", "", ran.stdout.decode(errors="replace").strip())
    print(said or "The tests ended with no result.")
    return ran.returncode == 0 and " passed" in said.rpartition("\n")[2]


if __name__ == "__main__":
    sys.exit(not (run_here() if "--here" in sys.argv else run_apart()))
