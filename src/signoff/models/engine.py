"""A loaded embedded model, which all the runs of a process share, one call at a time.

mistralrs refuses any use of a runner that is in a call. Streamed calls do overlap, but on a CPU
version 0.9.5 fails all the prompts that it tries to read as one batch.
"""

import ctypes
import platform
import threading
from collections.abc import Iterable
from typing import Any

from signoff.models import weights

MOST_CACHED_TOKENS = 6000
"""On a CPU, mistralrs keeps every prompt in its prefix cache, at 0.4 MB a token, and has no way to
empty it. Without that cache a call takes five times as long, so the model is loaded afresh."""


class Engine:
    """Every method may block for as long as another caller's reply takes."""

    def __init__(self, repo: str) -> None:
        self._repo = repo
        self._lock = threading.Lock()
        self._runner: Any = None
        self._cached = 0
        self.window: int | None = None

    def load(self) -> None:
        if self._runner is None:
            with self._lock:
                self._ready()

    def count(self, texts: Iterable[str]) -> int:
        with self._lock:
            self._ready()
            return sum(len(self._runner.tokenize_text(text, False, None)) for text in texts if text)

    def complete(self, request: Any, abandoned: threading.Event) -> Any:
        """None if the caller left while it waited. A reply that has begun cannot be stopped."""
        with self._lock:
            if abandoned.is_set():
                return None
            self._ready()
            response = self._runner.send_chat_completion_request(request)
            self._cached += response.usage.total_tokens
            return response

    def _ready(self) -> None:
        """Loads before a call and never after one, so that a load that fails loses no reply."""
        if self._cached > MOST_CACHED_TOKENS:
            self._runner, self._cached = None, 0
        if self._runner is None:
            runner = weights.load(self._repo)
            self.window, self._runner = runner.max_sequence_length(), runner
            if platform.libc_ver()[0] == "glibc":  # which would keep all that was freed
                ctypes.CDLL(None).malloc_trim(0)


_engines: dict[str, Engine] = {}


def loaded(repo: str) -> Engine:
    engine = _engines.setdefault(repo, Engine(repo))
    engine.load()
    return engine
