"""The texts that a model worker is shown, and may quote."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from signoff.core.chat import Message
from signoff.core.contract import Artifact, Brief, Image, Item, as_text
from signoff.core.errors import listed
from signoff.core.evidence import folded, stands_in
from signoff.core.sentences import sentences


@dataclass(frozen=True, slots=True)
class Source:
    id: str
    text: str
    kind: Literal["item", "input", "call"]
    about: str = ""
    start: int = 0
    """Where its text starts in the whole, if it is a part."""
    image: Image | None = None


def by_wording(artifacts: Iterable[Artifact]) -> dict[str, list[Artifact]]:
    alike: dict[str, list[Artifact]] = defaultdict(list)
    for one in artifacts:
        alike[folded(one.text)].append(one)
    return alike


def sources_of(brief: Brief) -> list[Source]:
    """Inputs that say the same thing are shown once."""
    alike = by_wording(brief.inputs)
    inputs = [Source(same[0].id, same[0].text, "input", origin(same)) for same in alike.values()]
    return [*(Source(one.id, one.text, "item", image=one.image) for one in brief.items), *inputs]


def with_images(opening: list[Message], sources: Sequence[Source]) -> list[Message]:
    if not (images := {source.id: source.image for source in sources if source.image}):
        return opening
    text = (
        f"{opening[-1].text}\n\nThese items are the attached images, in order: "
        f"{', '.join(images)}. To quote one, give the words that you read in it."
    )
    return [*opening[:-1], Message(role="user", text=text, images=images)]


def origin(artifacts: list[Artifact], most: int = 5) -> str:
    workers = listed(dict.fromkeys(one.worker for one in artifacts))
    items = listed(dict.fromkeys(item for one in artifacts for item in one.items), most)
    return f"from {workers}, on {items}" if items else f"from {workers}"


def best_quote(chosen: str, result: Any, task: str, text: str) -> str:
    """A small model often gives the right words and then points at the wrong sentence.

    If the result stands in other sentences and not in the chosen one, cite the one of them that
    is closest to the task.
    """
    wanted = _plainly(as_text(result)).strip(".\"'")
    # A date may be written in any way, but it has its year.
    wanted = re.sub(r"^(\d{4})-\d\d-\d\d$", r"\1", wanted)
    pattern = re.compile(rf"(?<!\w){re.escape(wanted)}(?!\w)")

    def held(sentence: str) -> bool:
        return bool(wanted and pattern.search(_plainly(sentence)))

    return chosen if held(chosen) else _closest(filter(held, sentences(text)), task) or chosen


def _closest(candidates: Iterable[str], task: str) -> str | None:
    """The first of those that share the most words with the task."""

    def words(text: str) -> set[str]:
        return set(re.findall(r"\w+", text.casefold()))

    asked = words(task)
    return max(candidates, key=lambda one: len(asked & words(one)), default=None)


def _plainly(text: str) -> str:
    return re.sub(r"(?<=\d),(?=\d{3})", "", folded(text).casefold())


def sentence_with(answer: str, item: Item, task: str) -> str | None:
    """The sentence that holds the answer, and is closest to the task and to the rest of its row.

    In a row the longest cell comes first, or an answer would be found in the question to it.
    """
    cells = sorted(map(as_text, item.fields.values()), key=len, reverse=True) or [item.text]
    for cell in cells:
        if holders := [one for one in sentences(cell) if stands_in(answer, one)]:
            around = " ".join([task, *(other for other in cells if other is not cell)])
            return _closest(holders, around)
    return None
