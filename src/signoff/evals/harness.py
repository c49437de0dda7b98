"""Runs in the sandbox: executes a solution and its tests, then prints a secret token.

The token proves that the tests finished. An exit status would not, since a solution can exit with
0.
"""

import json
import os
import sys
from types import ModuleType


def main() -> None:
    token, *parts = json.load(sys.stdin)
    module = sys.modules["solution"] = ModuleType("solution")
    try:
        for part in parts:
            exec(compile(part, "solution", "exec"), vars(module))
    except BaseException as error:
        os.write(2, f"\n{type(error).__name__}: {error}".encode(errors="replace"))
    else:
        os.write(1, token.encode())
    os._exit(0)  # whatever threads the solution has left


if __name__ == "__main__":
    main()
