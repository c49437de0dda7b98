"""Runs a converted model in ONNX Runtime, and keeps the work on recent prompts for later ones."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

# ONNX Runtime sends telemetry unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

from signoff.models.local.architecture import Architecture

CACHE_BYTES = 700_000_000
"""For the keys and values of recent prompts: about 4,700 tokens of the default model."""


@dataclass(eq=False)
class Context:
    """The tokens that the model has read, and the attention keys and values for them."""

    tokens: list[int]
    cache: NDArray[np.float32]
    """By layer (keys, then values), batch, head, position and dimension."""


class Network:
    def __init__(self, graph: Path, shape: Architecture) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # errors are raised as well
        options.enable_mem_pattern = False
        options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS") or 0)
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._shape = shape
        self._recent: list[Context] = []

    def start(self, prompt: Sequence[int], capacity: int) -> Context:
        """A context that has read as much of the prompt as a recent one had, but never all."""
        shape = self._shape
        size = (2 * shape.num_hidden_layers, 1, shape.key_heads, capacity, shape.head_size)
        context = Context([], np.zeros(size, np.float32))
        if self._recent:
            best = max(self._recent, key=lambda recent: _shared(recent.tokens, prompt))
            known = _shared(best.tokens, prompt[:-1])
            context.tokens = best.tokens[:known]
            context.cache[..., :known, :] = best.cache[..., :known, :]
        return context

    def read(self, context: Context, tokens: Sequence[int], wanted: int) -> NDArray[np.float32]:
        """Adds the tokens to the context, and gives the logits after each of the last `wanted`."""
        length = len(context.tokens) + len(tokens)
        binding = self._session.io_binding()
        binding.bind_cpu_input("tokens", np.array([tokens], np.int64))
        binding.bind_cpu_input("last_position", np.array([length - 1], np.int32))
        binding.bind_cpu_input("length", np.array([length], np.int32))
        binding.bind_cpu_input("first_wanted", np.array([len(tokens) - wanted], np.int64))
        binding.bind_output("logits")
        for number, cache in enumerate(context.cache):
            in_place = onnxruntime.OrtValue.ortvalue_from_numpy(cache)
            binding.bind_ortvalue_input(f"past_{number}", in_place)
            binding.bind_ortvalue_output(f"present_{number}", in_place)
        self._session.run_with_iobinding(binding)
        context.tokens += tokens
        logits: NDArray[np.float32] = binding.get_outputs()[0].numpy()[0]
        return logits

    def keep(self, context: Context) -> None:
        """Makes room by dropping the oldest contexts, and at worst the end of this one."""
        room = CACHE_BYTES // context.cache[..., 0, :].nbytes
        tokens = context.tokens[:room]
        while sum(len(recent.tokens) for recent in self._recent) + len(tokens) > room:
            self._recent.pop(0)
        self._recent.append(Context(tokens, context.cache[..., : len(tokens), :].copy()))


def _shared(one: Sequence[int], other: Sequence[int]) -> int:
    """The length of their common prefix."""
    return sum(takewhile(bool, map(int.__eq__, one, other)))
