"""The texts that a model worker is shown, and may quote."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from signoff.core.chat import Message
from signoff.core.contract import Artifact, Brief, Image, as_text
from signoff.core.errors import listed
from signoff.core.evidence import folded

LONGEST_SENTENCE = 400

# A full stop after a lone capital is an initial. One line break may only be a wrapped line.
_BREAK = re.compile(
    r"(?<=[.!?])(?<!\b[A-Z]\.)\s+(?=[^\sa-z])|(?<=[。！？])|\n\s*\n|\n(?=[\w ]{1,40}: )"  # noqa: RUF001
)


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


def sentences(text: str) -> list[str]:
    """Pieces of the text, each of which is a true quote of it."""
    pieces = (folded(piece) for piece in _BREAK.split(text))
    return [
        part.strip()
        for piece in pieces
        for part in re.findall(rf".{{1,{LONGEST_SENTENCE}}}(?:\s|$)|.{{{LONGEST_SENTENCE}}}", piece)
    ]


def best_quote(chosen: str, result: Any, task: str, text: str) -> str:
    """A small model often gives the right words and then points at the wrong sentence.

    If the result stands in other sentences and not in the chosen one, cite the one of them that
    is closest to the task.
    """
    values = result.values() if isinstance(result, dict) else [result]
    wanted = [folded(as_text(value)).casefold().strip(".\"'") for value in values]
    patterns = [re.compile(rf"(?<!\w){re.escape(value)}(?!\w)") for value in wanted if value]
    asked = set(re.findall(r"\w+", task.casefold()))

    def held(sentence: str) -> int:
        return sum(bool(pattern.search(sentence.casefold())) for pattern in patterns)

    def closeness(sentence: str) -> tuple[int, int]:
        return held(sentence), len(asked.intersection(re.findall(r"\w+", sentence.casefold())))

    best = max(sentences(text), key=closeness, default=chosen)
    return best if held(best) > held(chosen) else chosen
