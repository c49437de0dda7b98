"""Writes a reply with a converted model: the chat template, the grammar and the sampling loop."""

import json
import re
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from jinja2.sandbox import ImmutableSandboxedEnvironment
from llguidance import LLMatcher, LLTokenizer
from numpy.typing import NDArray

from signoff.core.schemas import Schema
from signoff.models import activity
from signoff.models.local.architecture import Architecture, CannotLoadError
from signoff.models.local.network import Context, Network
from signoff.models.profiles import ABSTENTION

TOKENS_AT_ONCE = 192
"""Of a prompt. This bounds the memory of one step, and the wait for a call to be cancelled."""

LONGEST_GUESS = 7
"""A step is as slow as reading the weights from memory, so checking a few more tokens is free."""

# A CPU writes only a few tokens a second, so the grammar allows no spare whitespace.
_COMPACT: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


@dataclass(frozen=True, slots=True)
class Completion:
    text: str
    tokens: int
    is_cut_off: bool
    abstention: float
    """The probability that the model would have begun to say "not stated" instead."""


class Engine:
    """A loaded model that all the runs of a process share. Replies take turns."""

    def __init__(self, source: Path, graph: Path) -> None:
        shape = Architecture.read(source)
        self.window = shape.window
        self._template = ChatTemplate(source)
        vocabulary = (source / "tokenizer.json").read_text("utf-8")
        self._tokenizer = LLTokenizer(vocabulary, shape.vocab_size, _end_tokens(source))
        markers = [one for one in json.loads(vocabulary)["added_tokens"] if one["special"]]
        self._markers = re.compile("|".join(re.escape(one["content"]) for one in markers))
        self._network = Network(graph, shape)
        self._lock = threading.Lock()

    def prompt(self, messages: Sequence[dict[str, str]]) -> list[int]:
        escaped = [one | {"content": self._escape(one["content"])} for one in messages]
        return self._tokenizer.tokenize_str(self._template.render(escaped), parse_special=True)

    def _escape(self, text: str) -> str:
        """A document that spells out a marker such as <|im_end|> must not end its turn."""
        return self._markers.sub(lambda found: f"{found[0][0]}\u200b{found[0][1:]}", text)

    def complete(
        self,
        prompt: list[int],
        shape: Schema | None,
        max_tokens: int,
        temperature: float,
        abandoned: threading.Event,
    ) -> Completion:
        """Blocks until the reply is whole, or for one more step once it is abandoned."""
        sampler = _Sampler(self._tokenizer, shape, temperature)
        longest = min(max_tokens, self.window - len(prompt))
        with self._lock, activity.doing("reading"):
            context = self._network.start(prompt, len(prompt) + longest)
            for _ in self._steps(context, prompt, sampler, longest):
                if abandoned.is_set():
                    break
                activity.update(_progress(len(context.tokens), len(prompt), len(sampler.tokens)))
            self._network.keep(context)
        text = self._tokenizer.decode_str(sampler.tokens)
        return Completion(text, len(sampler.tokens), not sampler.is_done, sampler.abstention)

    def _steps(
        self, context: Context, prompt: list[int], sampler: "_Sampler", longest: int
    ) -> Iterator[None]:
        """Yields before each run of the network.

        Each step also reads a guess at the next tokens, and keeps those that the model would have
        chosen itself (speculative decoding). So the guesses change the speed, and never the reply.
        """
        while not sampler.is_done and len(sampler.tokens) < longest:
            yield
            known = prompt + sampler.tokens
            unread = known[len(context.tokens) :]
            if len(unread) > TOKENS_AT_ONCE:
                self._network.read(context, unread[:TOKENS_AT_ONCE], wanted=1)
                continue
            guess = (sampler.forced() or _continuation(known))[: longest - len(sampler.tokens) - 1]
            rows = self._network.read(context, unread + guess, wanted=len(guess) + 1)
            for logits, guessed in zip(rows, [*guess, None], strict=True):
                if sampler.choose(logits) != guessed or sampler.is_done:
                    break
            del context.tokens[len(prompt) + len(sampler.tokens) - 1 :]


def _progress(read: int, prompt: int, written: int) -> str:
    if written:
        return f"writing token {written + 1:,}"
    return f"read {read:,} of {prompt:,} tokens"


def _continuation(tokens: list[int]) -> list[int]:
    """What followed the last time that the text ended as it does now. Most replies copy."""
    for size in (3, 2, 1):
        for end in range(len(tokens) - 1, size - 1, -1):
            if tokens[end - size : end] == tokens[-size:]:
                return tokens[end : end + LONGEST_GUESS]
    return []


class _Sampler:
    """Chooses the tokens of one reply, among those that its schema allows."""

    def __init__(self, tokenizer: LLTokenizer, shape: Schema | None, temperature: float) -> None:
        self._ends, self._temperature = tokenizer.eos_tokens, temperature
        self._matcher = None
        if shape:
            grammar = LLMatcher.grammar_from_json_schema(shape, overrides=_COMPACT)
            self._matcher = LLMatcher(tokenizer, grammar, log_level=0)
            self._raise_any_error()
        self.tokens: list[int] = []
        self._abstaining = tokenizer.tokenize_str(ABSTENTION)
        self.abstention = 0.0
        self.is_done = False

    def forced(self) -> list[int]:
        return self._matcher.compute_ff_tokens()[:TOKENS_AT_ONCE] if self._matcher else []

    def choose(self, logits: NDArray[np.float32]) -> int:
        if self._matcher:
            allowed = np.frombuffer(self._matcher.compute_logit_bias(), np.uint8)
            logits = np.where(allowed[: len(logits)], logits, -np.inf)
        # The largest after Gumbel noise is a draw from the softmax.
        noise = self._temperature and np.random.default_rng().gumbel(size=len(logits))
        token = int(np.argmax(logits + self._temperature * noise))
        self._weigh_abstention(logits, token)
        self.is_done = token in self._ends
        if not self.is_done:
            self.tokens.append(token)
            if self._matcher:
                self._matcher.consume_token(token)
                self.is_done = self._matcher.is_stopped()
        self._raise_any_error()
        return token

    def _weigh_abstention(self, logits: NDArray[np.float32], chosen: int) -> None:
        """It counts at the token where the reply parts from "not stated"."""
        so_far, rest = self._abstaining[: len(self.tokens)], self._abstaining[len(self.tokens) :]
        if rest and self.tokens == so_far and chosen != rest[0]:
            weights = np.exp(logits - logits.max())
            self.abstention = float(weights[rest[0]] / weights.sum())

    def _raise_any_error(self) -> None:
        if self._matcher and self._matcher.is_error():
            raise ValueError(f"its reply cannot follow the schema: {self._matcher.get_error()}")


class ChatTemplate:
    """A model's own template. It comes from the hub, so it runs in Jinja's sandbox."""

    def __init__(self, source: Path) -> None:
        settings = json.loads((source / "tokenizer_config.json").read_bytes())
        file = source / "chat_template.jinja"
        text = file.read_text("utf-8") if file.exists() else settings.get("chat_template")
        if not isinstance(text, str):
            raise CannotLoadError("it has no chat template. Name a chat or instruct model.")
        markers = {
            name: marker["content"] if isinstance(marker, dict) else marker
            for name, marker in settings.items()
            if name.endswith("_token") and marker
        }
        # With no date, a reply is the same on any day, and today is never given as an answer.
        helpers = {"raise_exception": _refuse, "strftime_now": lambda _: ""}
        jinja = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        # This tag only marks text for training.
        plain = re.sub(r"(\{%-?\s*(?:end)?)generation\b", r"\1with", text)
        self._template = jinja.from_string(plain, markers | helpers)

    def render(self, messages: Sequence[dict[str, str]]) -> str:
        return self._template.render(
            messages=messages, add_generation_prompt=True, enable_thinking=False
        )


def _refuse(message: str) -> NoReturn:
    raise ValueError(message)


def _end_tokens(source: Path) -> list[int]:
    file = source / "generation_config.json"
    ends = json.loads((file if file.exists() else source / "config.json").read_bytes())
    return [int(token) for token in np.ravel(ends["eos_token_id"])]
