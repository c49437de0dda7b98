"""What a new user of the embedded model waits for, after the download.

Run as a program, it makes the calls that are timed, in a process of its own.
"""

import json
import sys
import threading
import time
from typing import Any

from signoff.models import local

from .figures import Figures, Row, costs
from .lab import HERE, Lab, require

LEASE = " ".join(f"Clause {n} lets the tenant use room {n} on weekdays." for n in range(1, 17))
REPLY_TOKENS = 24


def waiting(repo: str, lab: Lab) -> Figures:
    """The first start is given an empty folder for quantised weights."""
    folder = lab.folder()

    def child(job: str) -> Any:
        command = [sys.executable, "-m", f"{HERE.name}.embedded", job, repo]
        return lab.time(folder, *command, HF_ASSETS_CACHE=str(folder), PYTHONPATH=str(HERE.parent))

    child("download")
    figures = costs("first start", child("start")) | costs("second start", child("start"))
    return figures | dict(child("call").json)


def row(repo: str) -> Row:
    return Row(f"The embedded model {repo}", lambda lab: waiting(repo, lab), [], warms_up=False)


def _rates(repo: str) -> Figures:
    engine = local.shared_engine(repo)

    def call(text: str, tokens: int) -> tuple[float, int, int]:
        """The seconds that it took, and the tokens read and written."""
        prompt = engine.prompt([{"role": "user", "content": text}])
        start = time.perf_counter()
        written = engine.complete(prompt, None, tokens, 0, threading.Event()).tokens
        return time.perf_counter() - start, len(prompt), written

    def output_rate(text: str) -> float:
        call(text, 1)
        seconds, _, written = call(text, REPLY_TOKENS)
        require(written, "The model wrote nothing.")
        return written / seconds

    alone, read, _ = call(f"{LEASE} Who may use room 3?", 1)
    shared, _, _ = call(f"{LEASE} When is room 9 free?", 1)
    return {
        "prompt tokens": read,
        "first token, new prompt s": alone,
        "first token, shared prefix s": shared,
        "prompt tokens a second": read / alone,
        "output tokens a second": output_rate("Tell a long story about a ferry."),
        "copied tokens a second": output_rate(f"{LEASE} Repeat that text word for word."),
    }


def main(job: str, repo: str) -> None:
    if job == "download":
        local.download(repo)
    elif job == "start":
        local.shared_engine(repo)
    else:
        print(json.dumps(_rates(repo)))


if __name__ == "__main__":
    main(*sys.argv[1:])
