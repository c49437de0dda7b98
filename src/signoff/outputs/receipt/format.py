"""The receipt's file format: its schema, its seal of hashes, and how it is saved and loaded.

The schema shares no class with the result or the ledger, so those can change and old receipts still
verify. Adding a field makes a new format, and the field's default is its value in older ones. A
receipt may come from anyone, so loading treats it as untrusted.
"""

import json
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError

from signoff.core.contract import Item, Record, Region
from signoff.core.encoding import content_hash
from signoff.core.errors import UsageError, describe
from signoff.outputs.files import MOST_BYTES

FORMAT = 2

Sha256 = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
Span = Annotated[list[int], Field(min_length=2, max_length=2)]
Checkers = list[Literal["code", "model", "person"]]

MOST_DEPTH = 256
"""The ledger itself reads no value that is nested more than 200 deep."""

_TOO_DEEP = f"it is nested more than {MOST_DEPTH} deep"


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
    """A key or token was redacted from it before it was hashed."""

    @property
    def hashes(self) -> tuple[str, str | None]:
        return self.sha256, self.fields_sha256


class Quote(Record):
    source: str
    quote: str
    where: str | None
    field: str | None = None
    spans: list[Span] = Field(default_factory=list)
    """Each place where the run found it. Runs of format 1 did not align quotes, and have none."""


class Cell(Record):
    value: Any
    status: Literal["accepted", "open"]
    support: Literal["copied", "judged", "searched", "checked", "cited", "person"] | None
    note: str | None
    currency: str | None
    evidence: list[Quote]


class UnreadPart(Record):
    where: str
    reason: str
    waived_as: str | None
    """The subject of the waiver that covers it, if a person gave one."""

    def name_in(self, item: str) -> str:
        return f"{item} ({self.where})"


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
    """The id of the artifact that covers it, or the subject of its waiver."""
    cells: dict[str, Cell] = Field(default_factory=dict)
    """Empty for work that was accepted in format 1, which checked quotes and not values."""
    unread: list[UnreadPart] = Field(default_factory=list)
    by_passage: bool = False
    """The model was shown passages of it, and did not read it whole."""


class Artifact(Work):
    worker: str
    items: list[str]
    replaced: bool
    """Later work replaced it. It is still listed, since that work may quote it."""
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
    margins: list[Span] = Field(default_factory=list)
    """Its running headers and footers, which a quote may leave out."""

    def as_item(self) -> Item:
        margins = [Region(start, end, "header") for start, end in self.margins]
        return Item(id=self.kind, text=self.text or "", regions=margins)


class Coverage(Record):
    total: int
    accepted: int
    waived: list[str]
    missing: list[str]
    open_tasks: list[str]
    """Unfinished tasks that do not belong to an item."""
    left_out: dict[str, int] = Field(default_factory=dict)
    """Hidden and ignored files, and folders of them, each with its number of files."""


class Criterion(Record):
    id: str
    text: str
    status: Literal["met", "open", "waived"]
    met_by: list[str]


class Waiver(Record):
    subject: str
    reason: str


class Question(Record):
    id: str
    kind: str
    text: str
    answer: str | None
    reason: str | None = None
    """Why a person denied it."""
    arguments: dict[str, Any] | None = None
    """What the call ran with, if a person changed the arguments that `text` shows."""


class Mark(Record):
    item: str
    field: str
    verdict: Literal["right", "wrong", "value"]
    value: Any
    was: Any
    reason: str | None
    by: str
    at: float


class Figures(Record):
    cells: int
    checked: int
    wrong: int
    at_most_wrong: float | None
    passed: bool | None
    marked_before: int
    wrong_by_column: dict[str, int]


class AuditedCell(Record):
    item: str
    field: str
    value: Any
    marked: bool


class Verdict(Record):
    """A model's or, in an audit that was carried over, a person's."""

    item: str
    field: str
    finding: Literal["right", "wrong", "corrected"]
    model: str | None


class AuditTerms(Record):
    number: int = Field(ge=1, le=10**6)
    max_wrong: float = Field(ge=0, lt=1)
    confidence: float = Field(ge=0.5, lt=1)
    model: str | None


class EarlierAudit(AuditTerms):
    passed: bool | None


class Audit(Figures, AuditTerms):
    """The figures are as in the result. The rest is what it takes to work them out again."""

    by: Literal["person", "model"]
    empty: Figures
    stale: bool
    seed: Sha256
    carried_from: str | None
    marks_before: int = Field(ge=0)
    """How many of the receipt's marks were made before the draw."""
    table: list[AuditedCell]
    """The accepted cells at the time of the draw."""
    verdicts: list[Verdict]
    earlier: list[EarlierAudit]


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


class Covers(Record):
    """How much of an earlier run's table is behind a follow-up's answer."""

    query: str | None
    items: int | None
    total: int
    left_out: list[str]
    text: str


class Patch(Record):
    """The run's changes to its project."""

    base: str
    """The hash that git gives the starting tree."""
    sha256: Sha256
    """Of the patch file, less the first line of one that is not signed off."""
    files: list[str]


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
    interrupted: bool = False
    reason: str | None
    answer: Any
    """None where it only repeats the items' results."""
    checked_by: Checkers
    coverage: Coverage
    criteria: list[Criterion] = Field(default_factory=list)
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
    table_sha256: Sha256 | None = None
    """Of the bytes of the file that the rows come from."""
    uploaded: bool | None = None
    """Its files were sent to a server. None if unknown: format 1 has uploads as `given` sources."""
    searched: list[str] | None = None
    """The folders and globs that the run named. None if unknown."""
    own_files: list[str] = Field(default_factory=list)
    """The ledger's files and folders within those, which are no sources."""
    unreadable: dict[str, Sha256 | None] = Field(default_factory=dict)
    """The hash of each file that the run could not read, or None if it could not even open it."""
    marks: list[Mark] = Field(default_factory=list)
    max_wrong: float | None = None
    """The limit that its sign-off waits for."""
    audit: Audit | None = None
    covers: list[Covers] = Field(default_factory=list)
    patch: Patch | None = None
    ledger: Head

    @property
    def is_from_format_1(self) -> bool:
        """Whether its run began in a ledger of format 1, whatever the receipt's own format."""
        return self.uploaded is None


def quotes_of(work: Work) -> Iterator[Quote]:
    """Its evidence, and that of its cells. An item that is not accepted may have only those."""
    yield from work.evidence
    for cell in work.cells.values() if isinstance(work, Line) else ():
        yield from cell.evidence


def canonical(value: Any) -> bytes:
    """Serialise JSON so that equal values give equal bytes."""
    compact = json.dumps(
        value, sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False
    )
    return compact.encode()


def fingerprint(item: Item) -> tuple[str, str | None]:
    """The hashes of a `Source`."""
    content = item.image.data if item.image else item.text.encode()
    fields = item.model_dump(mode="json", include={"fields"})["fields"]
    return content_hash(content), content_hash(canonical(fields)) if fields else None


@dataclass(frozen=True, slots=True)
class ReceiptFile:
    receipt: Receipt
    sha256: str
    """The hash of the file's actual content, whatever its seal says."""
    edited: list[str]
    """The fields that do not match the seal."""


def dump_receipt(receipt: Receipt) -> tuple[bytes, str]:
    """Return the sealed file's bytes, and its hash."""
    body = receipt.model_dump(mode="json")
    seal = _seal(body)
    data = f"{json.dumps(body | {'seal': seal}, indent=1, ensure_ascii=False)}\n".encode()
    if len(data) > MOST_BYTES:
        raise UsageError(
            f"The receipt of run {receipt.run} would be over the limit of "
            f"{MOST_BYTES // 2**20} MiB. Keep its ledger instead, or split the job."
        )
    return data, seal["sha256"]


def load_receipt(path: Path) -> ReceiptFile:
    try:
        body = _parsed(_read(path))
        claimed, seal = body.pop("seal", None), _seal(body)
        receipt = Receipt.model_validate(body, strict=True)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except ValueError as error:
        why = describe(error) if isinstance(error, ValidationError) else error
        raise UsageError(
            f"{path} is not a receipt, or is damaged: {why}. Make one with `signoff receipt`."
        ) from None
    return ReceiptFile(receipt, seal["sha256"], _edited(claimed, seal))


def _seal(body: dict[str, Any]) -> dict[str, Any]:
    """Hash each field, so that we can say which was edited, and then hash those hashes."""
    fields = {name: content_hash(canonical(value)) for name, value in body.items()}
    return {"sha256": content_hash(canonical(fields)), "fields": fields}


def _edited(claimed: Any, seal: dict[str, Any]) -> list[str]:
    if claimed == seal:
        return []
    was = claimed.get("fields") if isinstance(claimed, dict) else None
    if not isinstance(was, dict):
        return ["seal"]
    return [name for name, now in seal["fields"].items() if was.get(name) != now] or ["seal"]


def _read(path: Path) -> bytes:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise ValueError("it is a folder, a pipe or a device")
    if status.st_size > MOST_BYTES:
        raise ValueError(f"it is over the limit of {MOST_BYTES // 2**20} MiB")
    with path.open("rb") as file:
        return file.read(status.st_size)


def _parsed(data: bytes) -> dict[str, Any]:
    try:
        body = json.loads(data, object_pairs_hook=_unique)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    except (json.JSONDecodeError, UnicodeDecodeError):
        raise ValueError("it is not JSON, or is cut short") from None
    if not isinstance(body, dict) or type(version := body.get("signoff_receipt")) is not int:
        raise ValueError("it lacks the number signoff_receipt")
    if version > FORMAT:
        raise UsageError(
            f"This receipt has format {version}, and this signoff reads up to format {FORMAT}. "
            "Upgrade signoff."
        )
    _check_depth(body)
    return body


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Refuse duplicate keys, or a person could read one value while we check the other."""
    found = dict(pairs)
    if len(found) < len(pairs):
        raise ValueError("an object has the same key twice")
    return found


def _check_depth(body: dict[str, Any]) -> None:
    level: list[Any] = [body]
    for _ in range(MOST_DEPTH):
        inside = (one.values() if isinstance(one, dict) else one for one in level)
        level = [part for parts in inside for part in parts if isinstance(part, dict | list)]
    if level:
        raise ValueError(_TOO_DEEP)
