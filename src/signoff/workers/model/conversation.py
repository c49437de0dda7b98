"""What a model worker is sent in each turn: an opening, then all that has been said since.

Providers cache a request's prefix, and some bind a turn's thinking to all that came before it. So
messages are only ever added, even by a retry, which goes on from the attempt before. When they grow
too long they are all set aside at once, and the conversation starts again with a recap.
"""

from collections.abc import Iterator, Sequence

from pydantic import BaseModel

from signoff.config.fields import fields_of
from signoff.config.result_type import schema_of
from signoff.core.chat import Message, Reply, Request, user
from signoff.core.events import Hash
from signoff.models.base import message_bound
from signoff.models.model import Model
from signoff.models.profiles import READER_JOB
from signoff.runtime.frame import Assignment
from signoff.runtime.model_calls import load_messages, put_messages
from signoff.workers.model.forms import FullForm, ReaderForm, TextForm, paragraphs
from signoff.workers.model.recap import ASK_FOR_NOTES
from signoff.workers.model.retry import PASSAGES, Retry, feedback_for
from signoff.workers.model.short_forms import ShortForm
from signoff.workers.model.sources import Source, with_images
from signoff.workers.model.toolbox import CallRecord, Toolbox

LONGEST = 320_000
"""Bytes of messages after the opening, or about 80,000 tokens. Past that, they are set aside."""
SHORTEST = 8_000
"""The limit is never lower, or they would be set aside in every turn."""
LEAST_ROOM = 400
"""Characters, below which the results in a recap are cut no further."""
CACHED = 4_000
"""Characters. Providers cache no prompt of under about 1,000 tokens."""


class _Saved(BaseModel):
    """What an attempt leaves in the ledger for the next."""

    messages: Hash
    calls: CallRecord
    notes_heard: int
    """How many of the user's notes the model has been told."""


class Conversation:
    def __init__(
        self,
        assignment: Assignment,
        given: Sequence[Source],
        prefix: str,
        retry: Retry | None,
        model: Model,
    ) -> None:
        self._assignment, self._profile, self._prefix = assignment, model.profile, prefix
        self.toolbox = Toolbox(assignment, given, prefix, model.profile)
        has_tools = bool(self.toolbox.signatures)
        is_cached = has_tools or sum(len(one.text) for one in given) > CACHED
        has_one_source = not has_tools and [one.kind for one in given] == ["item"]
        is_simple = has_one_source and not (is_cached or prefix or assignment.brief.feedback)
        self.form = _form(assignment, model, is_simple=is_simple)
        self.form.retry, self.form.is_part = retry, prefix not in ("", PASSAGES)
        self.form.has_one_source = has_one_source
        self.form.stays_the_same = is_cached and not prefix
        self._opening = [*self._first_messages(), *self.form.rejected()]
        self._messages: list[Message] = []
        self._size = 0
        self._limit = _limit(model, self._opening)
        self._recap_room = 0
        self._has_asked_for_notes = False
        frame = assignment.frame
        if not prefix and (saved := frame.state.tasks[frame.task].conversation):
            self._go_on(_Saved.model_validate(frame.journal.load(saved)), retry)

    def request(self, turn: int) -> Request:
        assignment, profile, toolbox = self._assignment, self._profile, self.toolbox
        worker, task = assignment.member.worker, assignment.task
        needs_a_call = turn == 1 and task.purpose == "work" and bool(worker.kits or not task.items)
        return Request(
            purpose="work",
            messages=[*self._opening, *self._messages],
            shape=self.form.shape(toolbox.sources),
            tools=[] if profile.withdraws_tools and toolbox.has_repeated else toolbox.signatures,
            listed=toolbox.own if profile.withdraws_tools else [],
            must_call=profile.must_call_first and needs_a_call,
            redraft=worker.format == "text" and bool(assignment.brief.feedback),
        )

    def add(self, *messages: Message) -> None:
        self._messages += messages
        self._size += sum(message_bound(one) + 4 * one.thinking_tokens for one in messages)

    def tell(self, text: str) -> None:
        """Some servers refuse two user messages in a row."""
        if (self._messages or self._opening)[-1].role == "user":
            self.add(Message(role="assistant", text="(nothing)"))
        self.add(user(text))

    async def answer(self, reply: Reply) -> None:
        """Run the reply's calls. If the conversation is too long, ask for notes, then compact."""
        self.add(*await self.toolbox.answer(reply.message))
        if self._size <= self._limit:
            return
        if self._has_asked_for_notes or not self.toolbox.takes_notes:
            self._compact(self._limit // 4)
        else:
            self.tell(ASK_FOR_NOTES)
            self._has_asked_for_notes = True

    def shrink(self) -> bool:
        """Make room after an overflow. False if only the opening is left."""
        if self._messages:
            self._limit = max(SHORTEST, min(self._limit, self._size // 2))
            self._compact(self._limit // 4)
        elif self._recap_room >= 2 * LEAST_ROOM:
            self._compact(self._recap_room // 2)
        else:
            return False
        return True

    def _compact(self, room: int) -> None:
        """`room` is how many characters of results the recap may hold."""
        recap = self.toolbox.recap(room, self._answered_results())
        self.form.goes_on = False  # so that any feedback is in the opening
        self._opening, self._recap_room = self._first_messages(recap), room * bool(recap)
        self._messages, self._size, self._has_asked_for_notes = [], 0, False

    def _answered_results(self) -> Iterator[str]:
        """The results that the model has replied to, the newest first."""
        has_reply = False
        for message in reversed(self._messages):
            has_reply |= message.role == "assistant"
            if has_reply and message.role == "tool":
                yield message.text

    def _first_messages(self, recap: str = "") -> list[Message]:
        rules, asked = with_images(self.form.opening(self.toolbox.shown), self.toolbox.shown)
        return [rules, asked.model_copy(update={"text": paragraphs(asked.text, recap)})]

    # From one attempt to the next

    def save(self) -> None:
        """Leave a tool loop for the next attempt to go on from.

        Not if a worker that it called has failed: the same report would then pass over that.
        """
        toolbox, frame = self.toolbox, self._assignment.frame
        is_whole_loop = toolbox.signatures and not self._prefix
        if not is_whole_loop or self._profile.short_forms or toolbox.has_failed:
            return
        saved = _Saved(
            messages=put_messages(frame, [*self._opening, *self._messages]),
            calls=toolbox.record,
            notes_heard=len(self._assignment.brief.notes),
        )
        frame.conversation = frame.journal.put(saved)

    def _go_on(self, saved: _Saved, retry: Retry | None) -> None:
        """The rules are today's, since the user may have changed the worker's job."""
        brief, (rules, asked, *_) = self._assignment.brief, self._opening
        _, first, *later = load_messages(self._assignment.frame.journal, saved.messages)
        self._opening = [rules, first.model_copy(update={"images": asked.images})]
        self.toolbox.restore(saved.calls)
        self.add(*later)
        notes = "".join(f"\nThe user adds: {one}" for one in brief.notes[saved.notes_heard :])
        still = "Your earlier results can still be quoted, so repeat no call for that."
        self.tell(f"{feedback_for(brief.feedback, retry, same_form=True)} {still}{notes}")


def _limit(model: Model, opening: Sequence[Message]) -> int:
    """About half of a known window, which leaves room for the turn that asks for notes."""
    room = model.window * 3 // 2 - sum(map(message_bound, opening)) if model.window else LONGEST
    return max(SHORTEST, min(LONGEST, room))


def _form(assignment: Assignment, model: Model, *, is_simple: bool) -> FullForm:
    """A simple task is a first attempt at one short item, with no tools."""
    worker = assignment.member.worker
    if worker.format == "text" and not assignment.result:
        return TextForm(assignment)
    if model.profile.short_forms:
        return ShortForm(assignment)
    if is_simple and worker.job == READER_JOB and fields_of(schema_of(assignment.result or {})):
        return ReaderForm(assignment)
    return FullForm(assignment)
