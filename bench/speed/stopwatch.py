"""Run a command, and write its exit status, wall time, CPU time and peak memory to a file.

A child's peak starts at its parent's, so the parent has to be a process as small as this one.
"""

import os
import sys
import time

if __name__ == "__main__":
    report, *command = sys.argv[1:]
    start = time.perf_counter()
    _, status, used = os.wait4(os.posix_spawn(command[0], command, os.environ), 0)
    wall = time.perf_counter() - start
    mib = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    with open(report, "w") as file:  # noqa: PTH123
        print(
            os.waitstatus_to_exitcode(status), wall, used.ru_utime + used.ru_stime, mib, file=file
        )
