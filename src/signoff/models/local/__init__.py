"""The embedded model: downloaded once, converted once, and run in this process by ONNX Runtime.

Its libraries are an optional extra, so each function here imports what it needs.
"""

import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from signoff.core.chat import Message, Reply, Request, Usage
from signoff.core.errors import UsageError, clip, describe, lacks_extra
from signoff.models import activity
from signoff.models.base import OVERFLOW, ModelError
from signoff.models.json_replies import flatten, with_tool_calls
from signoff.models.local.architecture import Architecture, CannotLoadError
from signoff.models.model import Model
from signoff.models.threads import in_thread

if TYPE_CHECKING:
    from signoff.models.local.engine import Engine

# huggingface_hub reads this when it is imported.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

REDRAFT_TEMPERATURE = 0.7
"""At the usual temperature of 0, a model would write a rejected text again word for word."""

FILES = [
    "config.json",
    "chat_template.jinja",
    "generation_config.json",
    "token*.json",
    "special*.json",
    "model*.safetensors*",
]

_LIBRARIES = (
    "huggingface_hub",
    "jinja2",
    "llguidance",
    "ml_dtypes",
    "onnx",
    "onnxruntime",
    "safetensors",
)


def is_installed() -> bool:
    return all(map(find_spec, _LIBRARIES))


class Local:
    """A connection to an embedded model."""

    def __init__(self, model: Model) -> None:
        self._model, self._repo = model, model.name.removeprefix("local:")

    async def open(self) -> None:
        if not is_installed():
            raise UsageError(
                f"The embedded model {lacks_extra('local')} Or name another model with --model."
            )
        try:
            self._engine = await in_thread(lambda: shared_engine(self._repo))
        except CannotLoadError as error:
            raise UsageError(f"Cannot load local:{self._repo}: {error}") from error
        except Exception as error:
            raise UsageError(f"Cannot load local:{self._repo}: {clip(describe(error))}") from error

    async def close(self) -> None:
        """The weights stay loaded, for the next run of this process."""

    def input_bound(self, request: Request) -> int:
        return len(self._prompt(request))

    def price(self, usage: Usage) -> float:
        return 0.0

    async def complete(self, request: Request, max_tokens: int) -> Reply:
        prompt, window = await in_thread(lambda: self._prompt(request)), self._engine.window
        if len(prompt) + min(max_tokens, window // 2) > window:
            return OVERFLOW
        shape, temperature = self._sent(request).shape, self._temperature(request)
        abandoned = threading.Event()
        try:
            with self._as_model_error():
                written = await in_thread(
                    lambda: self._engine.complete(prompt, shape, max_tokens, temperature, abandoned)
                )
        finally:
            abandoned.set()
        reply = Reply(
            message=Message(role="assistant", text=written.text),
            finish="length" if written.is_cut_off else "stop",
            usage=Usage(input=len(prompt), output=written.tokens),
            confidence=round(1 - written.abstention, 4),
        )
        return with_tool_calls(request, reply)

    def _sent(self, request: Request) -> Request:
        return flatten(self._model.profile.adapt_tools(request))

    def _prompt(self, request: Request) -> list[int]:
        messages = [{"role": one.role, "content": one.text} for one in self._sent(request).messages]
        with self._as_model_error():
            return self._engine.prompt(messages)

    def _temperature(self, request: Request) -> float:
        usual = REDRAFT_TEMPERATURE if request.redraft else 0.0
        return usual if self._model.temperature is None else self._model.temperature

    @contextmanager
    def _as_model_error(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise ModelError(f"The model local:{self._repo} failed: {describe(error)}") from error


_engines: "dict[str, Engine]" = {}
_loading = threading.Lock()


def shared_engine(repo: str) -> "Engine":
    """The first load downloads the weights and converts them. Later ones use that copy."""
    from signoff.models.local.engine import Engine

    with _loading:
        if repo not in _engines:
            source = download(repo)
            graph = converted(repo, source)
            with activity.doing(f"Loading {repo}"):
                _engines[repo] = Engine(source, graph)
        return _engines[repo]


def download(repo: str) -> Path:
    import huggingface_hub as hub
    from huggingface_hub.errors import LocalEntryNotFoundError
    from huggingface_hub.utils.tqdm import disable_progress_bars

    with suppress(LocalEntryNotFoundError):
        return Path(hub.snapshot_download(repo, allow_patterns=FILES, local_files_only=True))
    with disable_progress_bars():
        files = hub.snapshot_download(repo, allow_patterns=FILES, dry_run=True)
        # A model that we cannot run is refused before its weights are fetched.
        Architecture.read(Path(hub.hf_hub_download(repo, "config.json")).parent)
    size = sum(file.file_size or 0 for file in files if file.will_download)
    _say(f"Downloading {repo} ({size / 1e9:.1f} GB) to {hub.constants.HF_HUB_CACHE}.")
    return Path(hub.snapshot_download(repo, allow_patterns=FILES))


def converted(repo: str, source: Path) -> Path:
    """The model's graph. Its folder gets its name only when it is whole."""
    import huggingface_hub as hub

    from signoff.models.local import weights

    kept = hub.cached_assets_path("signoff", repo) / f"{source.name}-{weights.FORMAT}"
    if not kept.is_dir():
        Architecture.read(source)
        _say(f"Preparing {repo} for this machine. This happens once, and takes about a minute.")
        try:
            _convert_into(kept, source)
        except OSError as error:
            if not kept.is_dir():  # or another process got there first
                raise CannotLoadError(
                    f"its converted weights could not be written to {kept.parent} "
                    f"({error.strerror}). Free space, or set HF_ASSETS_CACHE to another folder."
                ) from error
    return kept / weights.GRAPH


def _convert_into(kept: Path, source: Path) -> None:
    from signoff.models.local import weights

    scratch = Path(tempfile.mkdtemp(prefix="unfinished-", dir=kept.parent))
    try:
        with activity.doing("Converting the weights"):
            weights.convert(source, scratch)
        scratch.chmod(kept.parent.stat().st_mode)
        scratch.rename(kept)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    for interrupted in kept.parent.glob("unfinished-*"):
        shutil.rmtree(interrupted, ignore_errors=True)


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
