"""One request to one model, which is sent again for as long as its limits need adjusting."""

from collections.abc import Iterator

from signoff.core.chat import Reply, Request, Usage
from signoff.core.encoding import digest
from signoff.models import truncation
from signoff.models.base import OVERFLOW, ModelError, ReplyLimitError, Resend, WindowError
from signoff.models.json_replies import without_reasoning
from signoff.models.limits import ASSUMED_WINDOW
from signoff.models.pool import PooledModel

SHORTEST_REPLY = 128
"""Tokens. If the budget cannot cover the longest reply, the limit is lowered, down to this."""
LEAST_ALLOWED = 1024
"""Any server allows a reply this long, so one that rejects it has another reason."""
PROBE_REPLY = 16
"""Tokens. Only a probe's count of the input matters, but some servers allow no shorter reply."""


class ModelCall:
    def __init__(self, pooled: PooledModel, request: Request) -> None:
        self.pooled, self.request = pooled, request
        self.was_sent = False
        """Whether the latest try got as far as the connection."""
        self._limits, self._asked = pooled.limits, request
        self._cut_at = 0
        self._rejected_at: int | None = None
        self._counted: int | None = None
        """The server's count of the request's tokens."""
        self._doubted = 0
        """The count that a padded request is to be compared with."""
        self._held: Reply | None = None
        """A final reply, which is used once a probe has shown that the model read it all."""

    def reply_limits(self) -> Iterator[int]:
        """The limits that are worth a try, from the longest to the shortest."""
        limit = self._longest
        least = min(limit, max(SHORTEST_REPLY, self._cut_at * 5 // 4))
        while limit > least:
            yield limit
            limit = limit * 3 // 4
        yield least

    @property
    def usual_reply(self) -> int | None:
        """A limit that will probably do, if one is known."""
        return None if self._cut_at or self._held else self._limits.usual_reply

    @property
    def _longest(self) -> int:
        if self._held:
            return PROBE_REPLY
        limit = self._limits.reply_to(self.request, self._counted)
        return limit // 3 if self._rejected_at and limit >= self._rejected_at else limit

    async def send(self, max_tokens: int) -> Reply:
        """Make at most one request. Raises Resend if another is to follow."""
        pooled, self.was_sent = self.pooled, False
        was_too_long = pooled.too_long and digest(self._asked) in pooled.too_long
        if was_too_long or not self._limits.fits(self._asked):
            return OVERFLOW
        if pooled.traits:
            await pooled.stagger.wait()
        self.was_sent, was_lowered = True, max_tokens < self._longest
        if self._held:
            reply = await self._probe(self._held, max_tokens)
        else:
            reply = await self._complete(max_tokens)
            if reply.finish != "overflow" and self._was_truncated(reply):
                reply = Reply(finish="overflow", usage=reply.usage)
        if reply.finish == "overflow":
            pooled.too_long.add(digest(self._asked))
        elif reply.finish == "length":
            self._make_room(reply, max_tokens, was_lowered=was_lowered)
        elif reply.usage:
            self._limits.note_reply(reply.usage.output)
        return reply

    async def _complete(self, max_tokens: int) -> Reply:
        try:
            return await self.pooled.connection.complete(self.request, max_tokens)
        except ReplyLimitError as error:
            if max_tokens <= LEAST_ALLOWED:
                raise
            self._limits.lower_below(max_tokens)
            raise Resend(f"{error} The limit is lowered.") from error
        except WindowError as error:
            self._limits.window, self._counted = error.window, error.input or self._counted
            self._rejected_at = max_tokens
            if not min(LEAST_ALLOWED, error.window // 8) <= self._longest < max_tokens:
                return OVERFLOW
            raise Resend(f"{error} The limit is lowered.") from error

    async def _probe(self, held: Reply, max_tokens: int) -> Reply:
        """The held reply, at the probe's cost. If the probe fails, a full request follows."""
        self._held = None
        try:
            usage = (await self.pooled.connection.complete(self.request, max_tokens)).usage
        except WindowError:
            usage = OVERFLOW.usage  # a server that rejects what is too long does not cut it
        except ModelError as error:
            if error.retryable or error.fatal:
                raise
            # It may allow no such short reply, or no change before a turn with signed thinking.
            self.request = truncation.padded(self._asked, where_first_dropped=False)
            raise Resend(str(error), billed=error.billed, usage=error.usage) from error
        if usage is None:
            raise Resend("The server gave no count for a short reply.", billed=True)
        if truncation.shows_a_cut(usage.input - self._doubted):
            return Reply(finish="overflow", usage=usage)
        self.pooled.truncation.note_whole(self.request, max(self._doubted, usage.input))
        return held.model_copy(update={"usage": usage})

    def _was_truncated(self, reply: Reply) -> bool:
        traits, signs = self.pooled.traits, self.pooled.truncation
        may_cut = traits is not None and not traits.has_known_window
        if reply.usage is None:
            if may_cut and (reply.message.text or reply.message.calls):
                self._limits.assume_small_window()
            return not self._limits.fits(self._asked)
        counted = reply.usage.input
        signs.note(self.request, counted)
        if may_cut and signs.is_made_up(self.request, counted):
            if not self._limits.fits_in(self.request, ASSUMED_WINDOW):
                self._limits.assume_small_window()
            return not self._limits.fits(self._asked)
        if self._doubted:
            if counted < self._doubted + truncation.LEAST_RISE:
                return True
            signs.note_whole(self.request, counted)
        elif signs.is_certain(self.request, reply.usage):
            return True
        else:
            self._raise_if_in_doubt(reply, reply.usage, may_cut=may_cut)
        return False

    def _raise_if_in_doubt(self, reply: Reply, usage: Usage, *, may_cut: bool) -> None:
        traits, signs, counted = self.pooled.traits, self.pooled.truncation, usage.input
        # A loop that was cut stays cut until it starts again, so its last turn tells the most.
        is_final = reply.finish == "stop" and not reply.message.calls
        is_cheap = is_final and traits is not None and traits.is_self_hosted
        cuts = (traits is not None and traits.is_ollama()) or signs.has_seen_a_cut
        is_longest = cuts and not self._limits.window and signs.is_longest(self.request, counted)
        if (is_cheap and is_longest) or signs.is_possible(self.request, counted, may_cut=may_cut):
            self._limits.note_reply(usage.output)
            self._doubted, self._held = counted, reply if is_cheap else None
            self.request = truncation.padded(self.request, where_first_dropped=is_cheap)
            why = f"The server counted {counted:,} tokens, so it may have cut the prompt."
            raise Resend(f"{why} A longer one will show if it did.", usage=usage)

    def _make_room(self, reply: Reply, max_tokens: int, *, was_lowered: bool) -> None:
        """Raise Resend if a higher limit is allowed, and may help."""
        usage, traits = reply.usage, self.pooled.traits
        only_thought = not (reply.message.calls or without_reasoning(reply.message.text))
        # A reply that stops well short of our limit has met the server's own.
        if not (was_lowered or only_thought or not usage or usage.output >= 0.9 * max_tokens):
            return
        self._cut_at = max_tokens
        self._counted = usage.input if usage and not self._rejected_at else self._counted
        self._limits.note_reply(max_tokens)
        self._limits.raise_past(max_tokens)
        if self._longest > max_tokens:
            why = f"The reply was cut off at {max_tokens:,} tokens, so the limit is raised."
            raise Resend(why, billed=True, usage=usage)
        if only_thought and traits:
            raise ModelError(
                f"The model {self.pooled.model.name} was still thinking when its reply was cut "
                f"off, with a limit of {max_tokens:,} tokens. Give a higher --max-tokens, or a "
                "lower --thinking.",
                billed=True,
                usage=usage,
            )
