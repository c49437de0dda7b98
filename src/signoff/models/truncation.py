"""Noticing that a server dropped part of a prompt in silence, as Ollama does by default.

The only sign is its count of the input. Some counts prove a cut. Others only raise a doubt, since
tokenizers differ, most of all outside English. A doubt is settled by sending the request again
with padding: a server that read it all counts more, and one that cut it counts the same.

A small cut at an unusual window gives a count like any other. So on a server that is known to
cut, each request that is the longest so far is doubted. In a run of n requests, about ln(n) are.
"""

import re
from collections.abc import Iterable
from itertools import takewhile

from signoff.core.chat import Message, Request, Usage, once_per_message
from signoff.core.encoding import encode
from signoff.models.base import text_bound

PADDING = "\n" + " ." * 48
LEAST_RISE = 8
"""Tokens. Any tokenizer makes at least this many of the padding."""

_PLACEHOLDER = 500
"""A count below any real window is a server's placeholder, and shows nothing."""
_SHORT = 800
"""Expected tokens. A prompt this short fits any window that a model can work in."""
_LEAST_WINDOW = 2000
"""Just under the smallest that a server has by default."""
_NEAR = 4
_BYTES_PER_TOKEN = 4.5
_WORD = re.compile(r"[\w\u0300-\u036f\u0591-\u065f\u0900-\u109f\u1780-\u17ff]{1,12}")
"""At least a token each. `\\w` alone would end a word at each accent or vowel sign."""


class Truncation:
    def __init__(self, model: str, cuts: set[int]) -> None:
        self._model, self._cuts = model, cuts
        self._least_share = 0.75
        """Of the expected count. It falls when a lower count proves to be of a whole prompt."""
        self._counts: set[int] = set()
        self._highest = self._most_bytes = 0
        self._has_seen_short = False
        self._whole_count, self._whole_bytes = _LEAST_WINDOW, 3 * _LEAST_WINDOW
        """The most that the server is known to read whole."""

    def note(self, request: Request, counted: int) -> None:
        if counted >= _PLACEHOLDER:
            self._counts.add(counted)
            self._highest = max(self._highest, counted)
            self._most_bytes = max(self._most_bytes, text_bound(request))
            if len(self._counts) == 1:
                self._has_seen_short |= _is_short(request)

    @property
    def has_seen_a_cut(self) -> bool:
        return any(self._cuts)  # an overflow that the server rejected has a count of 0

    def is_made_up(self, request: Request, counted: int) -> bool:
        """Is it a count that is the same for every prompt, or that is never high enough?"""
        return not self._counts_tokens and (
            counted >= _PLACEHOLDER or _is_too_few(request, counted)
        )

    def is_certain(self, request: Request, usage: Usage) -> bool:
        counted = usage.input
        # A cut keeps the first message, so a count too low even for that is of uncached tokens.
        if not self._counts_tokens or counted < min(_PLACEHOLDER, _words(request.messages[:1])):
            return False
        # Ollama drops a conversation's oldest messages whole, which padding would not show.
        if _is_conversation(request) and (
            _is_too_few(request, counted) or self._lost_earlier_turns(request, usage)
        ):
            return True
        is_at_a_cut = any(abs(counted - cut) <= _NEAR for cut in self._cuts)
        return counted >= _PLACEHOLDER and is_at_a_cut and self._is_low(request, counted)

    def is_possible(self, request: Request, counted: int, *, may_cut: bool) -> bool:
        """Is the count low for this much text, or where a window would end?"""
        if counted < _PLACEHOLDER or not self._counts_tokens:
            return False
        if _is_too_few(request, counted):
            return True
        # No server cuts to under half of its window.
        if not may_cut or self._highest > 2 * counted + _NEAR:
            return False
        is_round = any((counted + _NEAR) % unit <= 2 * _NEAR for unit in (1000, 1024))
        is_at_a_cut = any(abs(counted - cut) <= cut / 50 for cut in self._cuts)
        could_be_cut = (is_round or is_at_a_cut) and counted < text_bound(request)
        return could_be_cut or self._is_low(request, counted)

    def is_longest(self, request: Request, counted: int) -> bool:
        """Could it be the first request to reach the window?"""
        if counted < _PLACEHOLDER or not self._counts_tokens:
            return False
        size = text_bound(request)
        if _is_conversation(request):  # whose count may be anything once a message is dropped
            return size > self._whole_bytes
        by_count = counted > self._whole_count and counted + _NEAR >= self._highest
        # Ollama cuts to half of its window, so a cut prompt need not have the highest count.
        by_size = size > self._whole_bytes and size >= self._most_bytes and counted > _LEAST_WINDOW
        return by_count or by_size

    def note_whole(self, request: Request, counted: int) -> None:
        self._whole_count = max(self._whole_count, counted)
        self._whole_bytes = max(self._whole_bytes, text_bound(request))
        self._least_share = min(self._least_share, 0.9 * counted / _expected(request))

    @property
    def _counts_tokens(self) -> bool:
        """A server that gives a short prompt the same count as every other does not."""
        return len(self._counts) > 1 or bool(self._counts and not self._has_seen_short)

    def _is_low(self, request: Request, counted: int) -> bool:
        return counted < self._least_share * _expected(request)

    def _lost_earlier_turns(self, request: Request, usage: Usage) -> bool:
        """Did the count grow by too little for the tools' new results?"""
        results = [*takewhile(lambda one: one.role == "tool", reversed(request.messages))]
        # The count also falls when a small model's tools are taken away.
        turn = request.messages[-len(results) - 1].turn if results and request.tools else None
        if not (turn and turn.input and turn.model == self._model) or usage.input == turn.input:
            return False
        earlier = turn.input - PADDING.count(".")  # that request may have been padded
        return usage.cache_read < 0.9 * earlier and usage.input < earlier + _words(results) // 2


def padded(request: Request, *, where_first_dropped: bool) -> Request:
    messages = list(request.messages)
    droppable = (place for place, message in enumerate(messages) if message.role != "system")
    place = next(droppable, -1) if where_first_dropped else -1
    messages[place] = messages[place].model_copy(update={"text": messages[place].text + PADDING})
    return request.model_copy(update={"messages": messages})


def shows_a_cut(rise: int) -> bool:
    """Does a probe's count, less the first one, show that the first request was cut?

    It rises by more than the padding if the server had cut the prompt to make room for the reply.
    It falls if only the probe was cut, or if the server leaves out the tokens that it had cached.
    """
    return abs(rise) < LEAST_RISE or rise > len(PADDING)


def digits_in(text: str) -> int:
    return sum(map(text.count, "0123456789"))


def _is_conversation(request: Request) -> bool:
    return any(message.role == "assistant" for message in request.messages)


def _is_short(request: Request) -> bool:
    thinking = sum(message.thinking_tokens for message in request.messages)
    return _expected(request) + thinking + len(encode(request.tools)) / _BYTES_PER_TOKEN < _SHORT


def _is_too_few(request: Request, counted: int) -> bool:
    return counted < 0.8 * _words(request.messages)


def _words(messages: Iterable[Message]) -> int:
    return sum(map(_words_in, messages))


@once_per_message
def _words_in(message: Message) -> int:
    return len(_WORD.findall(message.text))


def _expected(request: Request) -> float:
    """Bytes predict tokens in any script far better than words or characters do."""
    return 1 + sum(map(_expected_of, request.messages))


@once_per_message
def _expected_of(message: Message) -> float:
    text = "".join(f"{word} " for word in message.text.split())
    return len(text.encode()) / _BYTES_PER_TOKEN + digits_in(text) / 4
