"""Noticing that a server dropped part of a prompt in silence, as Ollama does by default.

The only sign is its count of the input. Some counts prove a cut. Others only raise a doubt, since
tokenizers differ, most of all outside English. A doubt is settled by sending the request again
with padding: a server that read it all counts more, and one that cut it counts the same.
"""

import re
from collections.abc import Iterable
from itertools import takewhile

from signoff.core.chat import Message, Request

PADDING = "\n" + " ." * 48
LEAST_RISE = 8
"""Tokens. Any tokenizer makes at least this many of the padding."""

_PLACEHOLDER = 500
"""A count below any real window is a server's placeholder, and shows nothing."""
_NEAR = 4
_BYTES_PER_TOKEN = 4.5
_WORD = re.compile(r"[\w\u0300-\u036f\u0591-\u065f\u0900-\u109f\u1780-\u17ff]{1,12}")
"""At least a token each. `\\w` alone would end a word at each accent or vowel sign."""


class Truncation:
    def __init__(self, model: str, cuts: set[int]) -> None:
        self._model, self._cuts = model, cuts
        self._least_share = 0.75
        """Of the expected count. It falls when a lower count proves to be of a whole prompt."""
        self._highest = 0

    def is_certain(self, request: Request, counted: int) -> bool:
        if counted < _PLACEHOLDER:
            return False
        return (
            any(abs(counted - cut) <= _NEAR for cut in self._cuts)
            or self._lost_earlier_turns(request, counted)
            or counted < 0.8 * _words(request.messages)
        )

    def is_possible(self, request: Request, counted: int) -> bool:
        """Is the count low for this much text, or where a window would end?"""
        if counted < _PLACEHOLDER:
            return False
        self._highest = max(self._highest, counted)
        if self._highest > 2 * counted + _NEAR:  # no server cuts to under half of its window
            return False
        expected = _expected(request)
        is_round = any((counted + _NEAR) % unit <= 2 * _NEAR for unit in (1000, 1024))
        is_at_a_cut = any(abs(counted - cut) <= cut / 50 for cut in self._cuts)
        is_low = counted < self._least_share * expected
        return is_low or ((is_round or is_at_a_cut) and counted < 2 * expected)

    def note_whole(self, request: Request, counted: int) -> None:
        self._least_share = min(self._least_share, 0.9 * counted / _expected(request))

    def _lost_earlier_turns(self, request: Request, counted: int) -> bool:
        """Ollama drops a conversation's oldest messages, so its count grows by too little."""
        results = [*takewhile(lambda one: one.role == "tool", reversed(request.messages))]
        turn = request.messages[-len(results) - 1].turn if results else None
        if not (turn and turn.input and turn.model == self._model) or counted == turn.input:
            return False
        return counted < turn.input + _words(results) // 2


def padded(request: Request) -> Request:
    *earlier, last = request.messages
    longer = last.model_copy(update={"text": last.text + PADDING})
    return request.model_copy(update={"messages": [*earlier, longer]})


def digits_in(text: str) -> int:
    return sum(map(text.count, "0123456789"))


def _words(messages: Iterable[Message]) -> int:
    return sum(len(_WORD.findall(message.text)) for message in messages)


def _expected(request: Request) -> float:
    """Bytes predict tokens in any script far better than words or characters do."""
    text = " ".join(word for message in request.messages for word in message.text.split())
    return 1 + len(text.encode()) / _BYTES_PER_TOKEN + digits_in(text) / 4
