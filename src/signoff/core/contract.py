"""What passes between a worker and the rest: a brief goes in, a report comes out."""

from base64 import b64decode
from collections.abc import Iterable
from dataclasses import field as dataclass_field
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, field_validator
from pydantic.dataclasses import dataclass
from pydantic_core import to_json

from signoff.core.encoding import encode
from signoff.core.errors import listed

Checker = Literal["code", "model", "person"]
ReportStatus = Literal["complete", "partial", "blocked", "failed"]
StopReason = Literal[
    "satisfied",
    "attempts_exhausted",
    "root_check_failed",
    "audit_failed",
    "budget_exhausted",
    "timeout",
    "stalled",
    "risk_blocked",
    "needs_input",
    "human_takeover",
    "canceled",
    "error",
]


class Record(BaseModel):
    """Immutable data with no unknown fields."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Image(Record):
    media_type: Literal["image/png", "image/jpeg", "image/gif", "image/webp"]
    base64: str = Field(repr=False)

    @property
    def data(self) -> bytes:
        return b64decode(self.base64)


class Region(NamedTuple):
    """A stretch of an item's text that is not ordinary body text."""

    start: int
    end: int
    kind: Literal["header", "footer", "hidden", "ocr"]
    """A running header or footer, text that a person does not see, or text that OCR read."""


class UnreadPart(Record):
    """Something that a file shows and its text lacks, such as a scanned page."""

    where: str
    """Such as "page 3". It is unique within the item, since a person waives the part by it."""
    reason: str
    """Why it was not read, and the fix."""


def describe_unread(parts: Iterable[UnreadPart]) -> str:
    """Name the parts, giving each reason once."""
    places: dict[str, list[str]] = {}
    for part in parts:
        places.setdefault(part.reason, []).append(part.where)
    return " ".join(f"{listed(names)}: {why}".removeprefix(": ") for why, names in places.items())


class Item(Record):
    """One part of a run's scope: a file, or a row of a table."""

    id: str = Field(min_length=1)
    text: str
    fields: dict[str, Any] = Field(default_factory=dict)
    image: Image | None = None
    """Where the file is a picture. Its text is then empty."""
    places: list[tuple[int, str]] | None = None
    """For a converted document: where in the text each page, slide or sheet starts."""
    regions: list[Region] = Field(default_factory=list)
    unread: list[UnreadPart] = Field(default_factory=list)

    @field_validator("unread", mode="before")
    @classmethod
    def _from_format_1(cls, unread: Any) -> Any:
        """Format 1 has one sentence for all the parts."""
        return [UnreadPart(where="", reason=unread)] if isinstance(unread, str) else unread


class Unreadable(Record):
    """A part of the scope that could not be read. It is missing until a person waives it."""

    id: str
    reason: str


@dataclass(
    frozen=True, slots=True, kw_only=True, config=ConfigDict(extra="forbid", defer_build=True)
)
class Evidence:
    """Words from a source: an item, an input, or a recorded tool call."""

    source: str
    quote: str
    field: str | None = None
    """The field of the result that it supports. Without one, it may support any."""
    where: str | None = None
    """Its line, page, slide or sheet in a file, or what the cited call asked for. Code sets it.
    A worker may give one, to say which place it means of a quote that stands in several."""
    spans: tuple[tuple[int, int], ...] = dataclass_field(default=(), compare=False)
    """The start and end of each place where it stands in the source's text. Code sets them."""


class Report(Record):
    """What a worker says that it did. Nothing counts until the verifier accepts it."""

    status: ReportStatus = "complete"
    result: Any = None
    evidence: list[Evidence] = Field(default_factory=list)
    covered: list[str] | None = None
    """The items that this report covers. By default, all those of the brief."""
    unresolved: list[str] = Field(default_factory=list)
    notes: dict[str, str] = Field(default_factory=dict)
    """Caveats about single fields of the result, by name."""
    formulas: list[str] = Field(default_factory=list)
    """How figures in the result follow from those of its sources, as in "100 + 250 = 350"."""
    reason: str | None = None
    nothing_found: bool = False
    risk: bool = False
    """With `blocked`: `reason` is a danger that a person must approve, not a question."""
    handoff: str | None = None
    """Under the handoff topology: who should own the work next. `reason` says why."""


def report_fields(report: object) -> dict[str, Any]:
    """The values of Report's own fields, without any that a subclass or the runtime adds."""
    return {name: getattr(report, name) for name in Report.model_fields}


class Artifact(Record):
    """The accepted result of a task. Its id is the task's."""

    id: str
    version: int
    hash: str
    worker: str
    items: list[str]
    result: Any
    nothing_found: bool
    evidence: list[Evidence]
    unresolved: list[str]

    @property
    def text(self) -> str:
        """The result as a source that can be quoted."""
        return "Nothing found." if self.nothing_found else as_text(self.result)


class Brief(Record):
    """All that a worker is told."""

    goal: str
    task: str
    reason: str = ""
    stop_when: str = ""
    items: list[Item] = Field(default_factory=list)
    inputs: list[Artifact] = Field(default_factory=list)
    missing: list[str] = Field(default_factory=list)
    """For an integrator: the branches that gave no accepted result."""
    handoffs: dict[str, str] = Field(default_factory=dict)
    """Those to whom the work may be handed, with their jobs."""
    feedback: str = ""
    notes: list[str] = Field(default_factory=list)
    """What people have told the run since it started."""
    attempt: int = 1
    idempotency_key: str = ""
    workspace: str | None = None
    """The run's own folder, if its team works in one."""


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    try:
        return to_json(value).decode()
    except ValueError:  # It may hold a lone surrogate, which `encode` repairs.
        return encode(value).decode()
