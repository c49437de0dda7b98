"""What a model is told in place of its earlier turns, once those have been set aside."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pydantic import BaseModel

from signoff.core.chat import Call, Signature
from signoff.core.errors import clip
from signoff.core.schemas import TEXT, record_of
from signoff.workers.model.pages import READ_MORE, Page, Pages

KEEP_NOTES = Signature(
    name="keep_notes",
    description="When asked to, note your findings, their sources and your next steps.",
    parameters=record_of(notes=TEXT),
)
ASK_FOR_NOTES = f"""\
This conversation is long, so after your next reply its turns are set aside. Unless you report \
now, call {KEEP_NOTES.name} with all that you need to go on."""

MOST_LISTED = 50
"""How many of the latest calls it lists. It also lists each unsafe one."""
LINE = 200
"""Characters: about what a call takes in that list, or a result's heading and footer."""


class Shown(NamedTuple):
    """The message that answers a call."""

    text: str
    name: str | None = None
    """That of the text which it shows. An error has none."""
    page: Page | None = None


class Recap(BaseModel):
    notes: str = ""
    skills: dict[str, str] = {}
    """By name, those that it has loaded. They are its instructions, so they are always shown."""
    calls: list[tuple[str, bool]] = []
    """A line for each call to a tool or a worker, and whether the call is unsafe."""

    def add(self, key: str, call: Call, *, is_unsafe: bool, is_error: bool) -> None:
        line = f"{key}: {call.name}({clip(call.arguments)}){' gave an error' * is_error}"
        self.calls.append((line, is_unsafe))

    def text(self, room: int, unanswered: Sequence[Shown], answered: Iterable[str]) -> str:
        """`answered` has the newest first. The model has seen those, so they get little room."""
        results = [one.text for one in unanswered]
        left = room // 4 - sum(map(len, results))
        for text in answered:
            if (left := left - len(text)) < 0:
                break
            results.insert(0, text)
        parts = {
            "skills": "\n\n".join(one for one in self.skills.values() if one not in results),
            "notes": self.notes,
            "calls": "\n".join(self._listed(min(MOST_LISTED, room // LINE))),
            "latest_results": "\n\n".join(results),
        }
        intro = (
            "You have begun, and your turns were set aside to make room. "
            f"Every result can still be quoted, and {READ_MORE} shows it again."
        )
        return "\n".join([intro, *(f"<{tag}>\n{x}\n</{tag}>" for tag, x in parts.items() if x)])

    def _listed(self, latest: int) -> Iterator[str]:
        """An unsafe call is always listed, or the model might repeat it."""
        first = max(0, len(self.calls) - latest)
        if omitted := sum(not is_unsafe for _, is_unsafe in self.calls[:first]):
            yield f"({omitted} earlier calls are not listed.)"
        yield from (line for n, (line, unsafe) in enumerate(self.calls) if unsafe or n >= first)


def shown(name: str, page: Page) -> Shown:
    return Shown(f"Result of {name}:\n{page.text}{page.footer}", name, page)


def fitted(results: Iterable[Shown], pages: Pages, room: int) -> Iterator[Shown]:
    """Results that the model has not seen, cut to fit. What is cut stays unread."""
    pages.size, left = min(pages.size, room), room
    for one in results:
        if len(one.text) <= left + LINE:
            fits = one
        elif one.name is None:
            fits = Shown(clip(one.text, max(left, LINE)))
        else:
            pages.split_smaller(one.name)
            later = Shown(f"{one.name} does not fit beside the others. Call {READ_MORE} for it.")
            fits = shown(one.name, pages.page(one.name, 1)) if left == room else later
        left -= len(fits.text)
        yield fits
