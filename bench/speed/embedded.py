"""What a new user of the embedded model waits for, after the download.

Run as a program, it makes the calls that are timed, in a process of its own.
"""

import json
import sys
import time
from collections.abc import Sequence
from typing import Any

from .figures import Figures, Row, costs
from .lab import HERE, Lab, require

LEASE = " ".join(f"Clause {n} lets the tenant use room {n} on weekdays." for n in range(1, 17))
REPLY_TOKENS = 24
BATCH = 4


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


def _request(prompt: str, tokens: int, *, stream: bool = False) -> Any:
    from mistralrs import ChatCompletionRequest

    return ChatCompletionRequest(
        messages=[{"role": "user", "content": prompt}],
        model="default",
        max_tokens=tokens,
        temperature=0.0,
        stream=stream,
    )


def _rates(runner: Any) -> Figures:
    def call(prompt: str, tokens: int) -> tuple[float, Any]:
        start = time.perf_counter()
        usage = runner.send_chat_completion_request(_request(prompt, tokens)).usage
        return time.perf_counter() - start, usage

    call("Hello.", 1)
    alone, read = call(f"{LEASE} Who may use room 3?", 1)
    shared, _ = call(f"{LEASE} When is room 9 free?", 1)
    _, written = call("Tell a long story about a ferry.", REPLY_TOKENS)
    return {
        "prompt tokens": read.prompt_tokens,
        "first token, new prompt s": alone,
        "first token, shared prefix s": shared,
        "prompt tokens a second": read.prompt_tokens / alone,
        "output tokens a second": written.avg_compl_tok_per_sec,
    }


def _streamed(runner: Any, prompts: Sequence[str]) -> int:
    """Only streamed calls can overlap. It gives the tokens written."""
    asked = [_request(prompt, REPLY_TOKENS, stream=True) for prompt in prompts]
    streams = [runner.send_chat_completion_request(one) for one in asked]
    return sum(list(stream)[-1].usage.completion_tokens for stream in streams)


def _batching(runner: Any) -> Figures:
    """The prompts' lengths differ, since mistralrs fails those that it reads as one batch."""

    def rate(subject: str, size: int) -> float:
        prompts = [f"{n} {subject}: tell a {'very ' * n}long story." for n in range(BATCH)]
        start = time.perf_counter()
        tokens = sum(_streamed(runner, prompts[n : n + size]) for n in range(0, BATCH, size))
        require(tokens, "The model wrote nothing.")
        return tokens / (time.perf_counter() - start)

    return {
        "1 call at once, tokens a second": rate("dogs", 1),
        f"{BATCH} calls at once, tokens a second": rate("cats", BATCH),
    }


def main(job: str, repo: str) -> None:
    from signoff.models import local

    if job == "download":
        local.download(repo)
        return
    runner = local.load_weights(repo)
    if job == "call":
        print(json.dumps(_rates(runner) | _batching(runner)))


if __name__ == "__main__":
    main(*sys.argv[1:])
