"""Getting an embedded model ready: downloaded once, and quantised once."""

import os
import sys
import tempfile
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

# Both libraries read these as they load.
os.environ.setdefault("RUST_LOG", "off")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

import huggingface_hub as hub
from huggingface_hub.errors import LocalEntryNotFoundError
from huggingface_hub.utils.tqdm import disable_progress_bars
from mistralrs import ModelDType, Runner, Which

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


def load(repo: str) -> Runner:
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
    return Which.Plain(str(source), dtype=ModelDType.F32, **quantised)


def download(repo: str) -> str:
    with suppress(LocalEntryNotFoundError):
        return hub.snapshot_download(repo, allow_patterns=FILES, local_files_only=True)
    with disable_progress_bars():
        files = hub.snapshot_download(repo, allow_patterns=FILES, dry_run=True)
    size = sum(file.file_size or 0 for file in files if file.will_download)
    _say(f"Downloading {repo} ({size / 1e9:.1f} GB) to {hub.constants.HF_HUB_CACHE}.")
    return hub.snapshot_download(repo, allow_patterns=FILES)


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
