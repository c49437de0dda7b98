"""What a receipt says. These classes are the stored format.

They share no class with the result or the ledger, so that those can grow and old receipts still
verify. A field that is added here makes a new format, and its default is what older ones mean.
"""

import json
from typing import Annotated, Any, Literal

from pydantic import Field

from signoff.core.contract import Item, Record
from signoff.core.hashing import content_hash

FORMAT = 2

Sha256 = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
Checkers = list[Literal["code", "model", "person"]]


class Source(Record):
    """What the run read. A file's path is the item's id, and a row's is the id less its `#N`."""

    kind: Literal["file", "row", "given"]
    sha256: Sha256
    """Of an image's bytes. Otherwise of the text, in UTF-8, since that is what was quoted."""
    file_sha256: Sha256 | None = None
    """Of the file's bytes, where its text comes from a converter."""
    fields_sha256: Sha256 | None
    image: bool
    struck: bool
    """A key or token was struck from it before it was hashed."""


class Quote(Record):
    source: str
    quote: str
    where: str | None


class Work(Record):
    id: str
    result: Any
    nothing_found: bool
    evidence: list[Quote]
    checked_by: Checkers


class Line(Work):
    """One item of the run's scope."""

    status: Literal["accepted", "waived", "missing"]
    reason: str | None
    parts: int
    source: Source | None
    """None if it could not be read."""
    settled_by: str | None
    """The artifact that it is accepted by, or the subject of its waiver."""


class Artifact(Work):
    worker: str
    items: list[str]
    replaced: bool
    """Later work took its place. It stays, since that work may quote it."""
    reused_from: str | None
    """The run that it was carried over from, with its checks."""


class Text(Record):
    """A source that is quoted and has no file."""

    id: str
    kind: Literal["item", "artifact", "input", "call"]
    tool: str | None
    text: str | None
    """In full, or None if it is private."""
    sha256: Sha256 | None = None
    """Of the text of a private one."""


class Coverage(Record):
    total: int
    accepted: int
    waived: list[str]
    missing: list[str]
    open_tasks: list[str]
    """Work that is owed, and is no item's."""
    left_out: dict[str, int] = Field(default_factory=dict)
    """Hidden and ignored files, and folders of them, each with its number of files."""


class Waiver(Record):
    subject: str
    reason: str


class Question(Record):
    id: str
    kind: str
    text: str
    answer: str | None


class Spent(Record):
    tokens: int
    usd: float | None
    model_calls: int
    tool_calls: int
    dispatches: int
    seconds: float
    estimated: bool
    remote_tasks: int
    self_reported: int


class Head(Record):
    events: int = Field(ge=1)
    sha256: Sha256


class Fork(Record):
    run: str
    at: int


class Receipt(Record):
    signoff_receipt: Literal[1, 2]
    run: str
    forked_from: Fork | None
    goal: str
    status: Literal["complete", "blocked", "partial", "failed", "running"]
    stop_reason: str | None
    reason: str | None
    answer: Any
    """None where it only repeats the items' results."""
    checked_by: Checkers
    coverage: Coverage
    items: list[Line]
    artifacts: list[Artifact]
    texts: list[Text]
    waivers: list[Waiver]
    questions: list[Question]
    unresolved: list[str]
    models: list[str]
    spent: Spent
    encoding: str | None
    sheet: str | None = None
    uploaded: bool | None = None
    """Its files were sent to a server. None if unknown: format 1 has uploads as `given` sources."""
    searched: list[str] | None = None
    """The folders and globs that the run named. None if unknown."""
    own_files: list[str] = Field(default_factory=list)
    """The ledger's files and folders within those, which are no sources."""
    unreadable: dict[str, Sha256 | None] = Field(default_factory=dict)
    """The hash of each file that the run could not read, or None if it could not even open it."""
    ledger: Head


def canonical(value: Any) -> bytes:
    """The same for equal JSON, however it is indented and its keys are ordered."""
    compact = json.dumps(
        value, sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False
    )
    return compact.encode()


def fingerprint(item: Item) -> tuple[str, str | None]:
    """The hashes of a `Source`."""
    content = item.image.data if item.image else item.text.encode()
    fields = item.model_dump(mode="json", include={"fields"})["fields"]
    return content_hash(content), content_hash(canonical(fields)) if fields else None
