"""Runs in the sandbox: a solution, then its tests, and only after the last of them the password.

An exit status would not do, since a solution can end the process with any that it likes.
"""

import json
import os
import sys
from types import ModuleType


def examine() -> None:
    password, *parts = json.load(sys.stdin)
    module = sys.modules["solution"] = ModuleType("solution")
    try:
        for part in parts:
            exec(compile(part, "solution", "exec"), vars(module))
    except BaseException as error:
        os.write(2, f"\n{type(error).__name__}: {error}".encode(errors="replace"))
    else:
        os.write(1, password.encode())
    os._exit(0)  # whatever threads the solution has left


if __name__ == "__main__":
    examine()
