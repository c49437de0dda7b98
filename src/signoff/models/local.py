"""The embedded model: downloaded once, quantised once, and run in this process by mistralrs.

Its libraries are an optional extra, so each function imports what it needs.
"""

import ctypes
import json
import os
import platform
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from signoff.core.chat import Message, Reply, Request, Usage
from signoff.core.errors import UsageError, clip, describe, lacks_extra
from signoff.models.base import FRAMING_TOKENS, OVERFLOW, ModelError
from signoff.models.json_replies import flatten, with_tool_calls
from signoff.models.model import Model
from signoff.models.threads import in_thread

if TYPE_CHECKING:
    from mistralrs import ChatCompletionRequest, Runner

# mistralrs and huggingface_hub read these when they are imported.
os.environ.setdefault("RUST_LOG", "off")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

# A CPU writes only a few tokens a second, so the grammar allows no spare whitespace.
_COMPACT = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}

REDRAFT_TEMPERATURE = 0.7
"""At the usual temperature of 0, a model would write a rejected text again word for word."""

MOST_CACHED_TOKENS = 6000
"""On a CPU, mistralrs keeps every prompt in its prefix cache, at 0.4 MB a token, and has no way to
empty it. Without that cache a call takes five times as long, so the model is reloaded instead."""

FILES = [
    "config.json",
    "chat_template.jinja",
    "generation_config.json",
    "token*.json",
    "special*.json",
    "model*.safetensors*",
]

# The only format with fast kernels on every AVX2 processor: without VNNI, Q8_0 reads a prompt
# about eight times slower.
QUANTISATION = "Q4K"

SMALLEST_QUANTISED = 10**9
"""Bytes of weights. A smaller model fits in memory as it is, and mostly has layers too narrow for
that format. The one that stands in for it reads a prompt over ten times slower than none."""


class Local:
    """A connection to an embedded model."""

    def __init__(self, model: Model) -> None:
        self._model, self._repo = model, model.name.removeprefix("local:")

    async def open(self) -> None:
        if not (find_spec("mistralrs") and find_spec("huggingface_hub")):
            raise UsageError(
                f"The embedded model {lacks_extra('local')} Or name another model with --model."
            )
        try:
            self._engine = await in_thread(lambda: shared_engine(self._repo))
        except Exception as error:
            raise UsageError(f"Cannot load local:{self._repo}: {clip(describe(error))}") from error

    async def close(self) -> None:
        """The weights stay loaded, for the next run of this process."""

    def input_bound(self, request: Request) -> int:
        """Blocks while the model is busy."""
        texts = [message["content"] for message in _messages(self._sent(request))]
        with self._as_model_error():
            # The chat template may add a system message of its own.
            return self._engine.count(texts) + FRAMING_TOKENS * (len(texts) + 2)

    def price(self, usage: Usage) -> float:
        return 0.0

    async def complete(self, request: Request, max_tokens: int) -> Reply:
        bound, window = await in_thread(lambda: self.input_bound(request)), self._engine.window
        if window and bound + min(max_tokens, window // 2) > window:
            return OVERFLOW
        abandoned = threading.Event()
        try:
            with self._as_model_error():
                asked = self._engine_request(self._sent(request), max_tokens)
                response = await in_thread(lambda: self._engine.complete(asked, abandoned))
        finally:
            abandoned.set()
        choice, used = response.choices[0], response.usage
        reply = Reply(
            message=Message(role="assistant", text=choice.message.content or ""),
            finish="length" if choice.finish_reason == "length" else "stop",
            usage=Usage(input=used.prompt_tokens, output=used.completion_tokens),
        )
        return with_tool_calls(request, reply)

    def _sent(self, request: Request) -> Request:
        return flatten(self._model.profile.adapt_tools(request))

    @contextmanager
    def _as_model_error(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise ModelError(f"The model local:{self._repo} failed: {describe(error)}") from error

    def _engine_request(self, request: Request, max_tokens: int) -> "ChatCompletionRequest":
        from mistralrs import ChatCompletionRequest

        shape = request.shape and json.dumps({**request.shape, "x-guidance": _COMPACT})
        usual = REDRAFT_TEMPERATURE if request.redraft else 0.0
        return ChatCompletionRequest(
            messages=_messages(request),
            model="default",
            max_tokens=max_tokens,
            temperature=usual if self._model.temperature is None else self._model.temperature,
            enable_thinking=False,
            grammar=shape or None,
            grammar_type="json_schema" if shape else None,
        )


def _messages(request: Request) -> list[dict[str, str]]:
    # A document that spells out a marker such as <|im_end|> must not end its turn.
    return [
        {"role": message.role, "content": message.text.replace("<|", "<\u200b|")}
        for message in request.messages
    ]


class Engine:
    """A loaded model that all the runs of a process share. Each method may block for a whole reply.

    Calls take turns, because mistralrs refuses any use of a runner that is in a call. Streamed
    calls do overlap, but on a CPU version 0.9.5 fails every prompt that it reads in a batch.
    """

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
            runner = load_weights(self._repo)
            self.window, self._runner = runner.max_sequence_length(), runner
            if platform.libc_ver()[0] == "glibc":  # which would keep all that was freed
                ctypes.CDLL(None).malloc_trim(0)


_engines: dict[str, Engine] = {}


def shared_engine(repo: str) -> Engine:
    engine = _engines.setdefault(repo, Engine(repo))
    engine.load()
    return engine


def load_weights(repo: str) -> "Runner":
    """The first load downloads the weights and quantises them. Later ones use that copy."""
    import huggingface_hub as hub
    from mistralrs import Runner

    source = Path(download(repo))
    if sum(file.stat().st_size for file in source.glob("*.safetensors")) < SMALLEST_QUANTISED:
        return Runner(_plain(source))
    kept = hub.cached_assets_path("signoff", repo) / (
        f"{source.name}-{QUANTISATION}-{version('mistralrs')}"
    )
    if kept.is_dir():
        shards = sorted(map(str, kept.glob("*.uqff")))
        return Runner(_plain(source, from_uqff=shards))
    _say(f"Preparing {repo} for this machine. This happens once, and takes a minute or two.")
    with tempfile.TemporaryDirectory(dir=kept.parent) as scratch:
        fresh = Path(scratch, "weights")
        fresh.mkdir()
        which = _plain(source, write_uqff=str(fresh / "model.uqff"))
        runner = Runner(which, in_situ_quant=QUANTISATION)
        with suppress(OSError):  # another process got there first
            fresh.rename(kept)
    return runner


def _plain(source: Path, **quantised: Any) -> Any:
    from mistralrs import ModelDType, Which

    return Which.Plain(str(source), dtype=ModelDType.F32, **quantised)


def download(repo: str) -> str:
    import huggingface_hub as hub
    from huggingface_hub.errors import LocalEntryNotFoundError
    from huggingface_hub.utils.tqdm import disable_progress_bars

    with suppress(LocalEntryNotFoundError):
        return hub.snapshot_download(repo, allow_patterns=FILES, local_files_only=True)
    with disable_progress_bars():
        files = hub.snapshot_download(repo, allow_patterns=FILES, dry_run=True)
    size = sum(file.file_size or 0 for file in files if file.will_download)
    _say(f"Downloading {repo} ({size / 1e9:.1f} GB) to {hub.constants.HF_HUB_CACHE}.")
    return hub.snapshot_download(repo, allow_patterns=FILES)


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
