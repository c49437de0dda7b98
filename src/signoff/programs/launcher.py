"""The first code to run in the sandbox. It sets resource limits, then execs the program.

It is passed as text to `python -c`, so it cannot import signoff. It writes `+` to the descriptor to
show that it started, followed by the reason if the exec fails.
"""

import os
import resource
import signal
import sys


def main(descriptor: int, file_bytes: int, processes: int, arguments: list[str]) -> None:
    os.set_inheritable(descriptor, False)
    _lower(resource.RLIMIT_CORE, 0)
    _lower(resource.RLIMIT_FSIZE, file_bytes)
    if processes:
        _lower(resource.RLIMIT_NPROC, processes)
    os.nice(10)  # so that it cannot starve the thread that watches it
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.write(descriptor, b"+")
    try:
        os.execvp(arguments[0], arguments)
    except OSError as error:
        os.write(descriptor, os.strerror(error.errno or 0).encode())


def _lower(limit: int, most: int) -> None:
    _, hard = resource.getrlimit(limit)
    most = most if hard == resource.RLIM_INFINITY else min(most, hard)
    resource.setrlimit(limit, (most, most))


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), sys.argv[4:])
