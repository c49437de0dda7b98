"""The texts that a model worker is shown, and may quote."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from signoff.core.cells import QUOTE_FIELDS
from signoff.core.chat import Message
from signoff.core.contract import Artifact, Brief, Image
from signoff.core.errors import listed
from signoff.core.quotes import Aligner, folded
from signoff.core.schemas import Schema

MOST_NAMED = 100


@dataclass(frozen=True, slots=True)
class Source:
    id: str
    text: str
    kind: Literal["item", "input", "call"]
    about: str = ""
    start: int = 0
    """Where its text starts in the whole, if it is a part."""
    context: str = ""
    """For a part: the earlier words that it needs to be understood."""
    image: Image | None = None
    is_preview: bool = False
    copy_of: str | None = None
    """For a call that read an item's file: that item."""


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


def origin(artifacts: list[Artifact], most: int = MOST_NAMED) -> str:
    workers = listed(dict.fromkeys(one.worker for one in artifacts))
    items = dict.fromkeys(item for one in artifacts for item in one.items)
    count = f"{len(items)} items: " * (len(items) > 2)
    return f"from {workers}, on {count}{listed(items, most)}" if items else f"from {workers}"


def source_of(quote: str, sources: Sequence[Source]) -> Source | None:
    """The source that has the quote, or else the first, against which it will be rejected."""
    holders = (one for one in sources if sources[1:] and Aligner(one.text).find(quote))
    return next(holders, sources[0] if sources else None)


def has_quotes(schema: Any) -> bool:
    if isinstance(schema, dict):
        return bool(quote_fields(schema)) or any(map(has_quotes, schema.values()))
    return isinstance(schema, list) and any(map(has_quotes, schema))


def quote_fields(schema: Schema) -> list[str]:
    fields = schema.get("properties")
    return [name for name in QUOTE_FIELDS if isinstance(fields, dict) and name in fields]
