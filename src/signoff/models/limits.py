"""A model's reply limit and context window, as given and as a run finds them to be."""

import logging

from signoff.core.chat import Request
from signoff.models.base import Traits, text_bound
from signoff.models.model import Model
from signoff.models.truncation import digits_in

LONGEST_REPLY = 65_536
USUAL_REPLY = 4096
ASSUMED_WINDOW = 4096
"""Ollama's default."""

log = logging.getLogger("signoff")


class Limits:
    def __init__(self, model: Model, traits: Traits | None) -> None:
        self._name = model.name
        self.reply = self._most = model.max_tokens or model.profile.max_tokens
        """The limit for the next call."""
        if traits and not (model.max_tokens or model.profile.keeps_reply_limit):
            self._most = min(LONGEST_REPLY, traits.longest_reply or LONGEST_REPLY)
            self.reply = min(self._most, traits.room_to_think or self.reply)
        self.window = self._given_window = model.window if traits else None
        self._assumed_window: int | None = None
        self.usual_reply: int | None = None
        """A limit with room to spare for every reply so far. None until there has been one."""

    def fits(self, request: Request) -> bool:
        """Does it leave room for a reply? A server that named its window will say so itself."""
        if not (window := self._given_window or self._assumed_window):
            return True
        return self.fits_in(request, window)

    def fits_in(self, request: Request, window: int) -> bool:
        return _estimate(request) + min(self.reply, window // 4) <= window

    def reply_to(self, request: Request, counted: int | None = None) -> int:
        """Some servers, such as vLLM, reject a limit that the window has no room for.

        `counted` is the server's own count of the request's tokens.
        """
        if not self.window:
            return self.reply
        room = self.window - counted if counted else self.window - _estimate(request)
        return min(self.reply, max(room, 1 if counted else self.window // 4))

    def note_reply(self, tokens: int) -> None:
        self.usual_reply = max(self.usual_reply or USUAL_REPLY, 2 * tokens)

    def raise_past(self, limit: int) -> None:
        """A reply was cut off at this limit. Later calls start with the higher one too."""
        if limit >= self.reply:
            self.reply = min(self._most, 4 * limit)

    def lower_below(self, limit: int) -> None:
        """The server rejected this limit. Most allow some power of two."""
        self._most = min(self._most, 1 << ((limit - 1).bit_length() - 1))
        self.reply = min(self.reply, self._most)

    def assume_small_window(self) -> None:
        if not (self.window or self._assumed_window):
            self._assumed_window = ASSUMED_WINDOW
            log.warning(
                "The server of %s reports no real token counts, so a prompt that it cut would go "
                "unnoticed. Assuming a window of %s tokens: give the real one with --window.",
                self._name,
                f"{ASSUMED_WINDOW:,}",
            )


def _estimate(request: Request) -> int:
    """On the high side for any script. Many tokenizers make a token of each digit."""
    digits = sum(digits_in(message.text) for message in request.messages)
    thinking = sum(message.thinking_tokens for message in request.messages)
    return (text_bound(request) + 2 * digits) // 3 + thinking
