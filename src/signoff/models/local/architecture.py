"""What signoff needs to know from a model's `config.json`, and which models it can run."""

import json
import math
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

FAMILIES = ("llama", "mistral", "qwen2", "qwen3", "smollm3")

LONGEST_WINDOW = 8192
"""Tokens. A CPU takes minutes to read this many, and their cache takes over 1 GB."""

_USE_A_SERVER = "Serve the model with llama.cpp, Ollama or vLLM, and give --base-url."


class CannotLoadError(Exception):
    """The message says why and gives the fix, and follows the model's name."""


class Architecture(BaseModel):
    num_hidden_layers: int
    num_attention_heads: int
    num_key_value_heads: int | None = None
    hidden_size: int
    head_dim: int | None = None
    vocab_size: int
    rms_norm_eps: float
    max_position_embeddings: int
    sliding_window: int | None = None
    no_rope_layers: list[int] | None = None
    rope: dict[str, Any]

    @classmethod
    def read(cls, folder: Path) -> Self:
        config = json.loads((folder / "config.json").read_bytes())
        # Version 5 of transformers moved the first two settings into the third.
        rope = {"rope_theta": config.get("rope_theta", 10_000)}
        rope |= config.get("rope_scaling") or config.get("rope_parameters") or {}
        if (family := config.get("model_type")) not in FAMILIES:
            raise CannotLoadError(
                f"its type is {family}, and not one of {', '.join(FAMILIES)}. {_USE_A_SERVER}"
            )
        if "quantization_config" in config:
            raise CannotLoadError(f"its weights are already quantised. {_USE_A_SERVER}")
        if (scaling := rope.get("rope_type", rope.get("type"))) not in (None, "default", "llama3"):
            raise CannotLoadError(f"it scales positions by {scaling}. {_USE_A_SERVER}")
        return cls.model_validate(config | {"rope": rope})

    @property
    def key_heads(self) -> int:
        return self.num_key_value_heads or self.num_attention_heads

    @property
    def head_size(self) -> int:
        return self.head_dim or self.hidden_size // self.num_attention_heads

    @property
    def window(self) -> int:
        """Within a sliding window, attention is the usual kind."""
        return min(self.max_position_embeddings, self.sliding_window or 2**62, LONGEST_WINDOW)

    def has_positions(self, layer: int) -> bool:
        """Despite its name, `no_rope_layers` has a 1 for each layer that does use them."""
        return not self.no_rope_layers or bool(self.no_rope_layers[layer])

    def frequencies(self) -> list[float]:
        """Of the rotary position embedding, in radians for each token."""
        size, base = self.head_size, self.rope["rope_theta"]
        return [self._stretched(base ** (-n / size)) for n in range(0, size, 2)]

    def _stretched(self, frequency: float) -> float:
        """Llama 3 slows the low frequencies, keeps the high ones, and blends those between."""
        if self.rope.get("rope_type") != "llama3":
            return frequency
        low, high = self.rope["low_freq_factor"], self.rope["high_freq_factor"]
        turns = frequency * self.rope["original_max_position_embeddings"] / math.tau
        kept = min(max((turns - low) / (high - low), 0), 1)
        return float(frequency * (kept + (1 - kept) / self.rope["factor"]))
