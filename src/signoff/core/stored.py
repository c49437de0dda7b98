"""The values that events refer to by hash: reports and items, as the ledger stores them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

from msgspec import Raw, Struct, field, json, structs

from signoff.core.cells import Assessment
from signoff.core.contract import (
    Checker,
    Evidence,
    Image,
    Item,
    Region,
    Report,
    ReportStatus,
    StopReason,
    report_fields,
)
from signoff.core.encoding import decode, storable, well_formed
from signoff.core.events import Hash, load_model
from signoff.core.failures import Code
from signoff.core.quotes import Match

LARGEST = 64 * 2**20
"""The size limit of a report, in bytes."""


class Citation(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """A quote as the worker gave it. The verifier finds it in its source, as `Evidence`.

    `where` is stored even if it is null, since idempotency keys depend on a report's hash.
    """

    source: str
    quote: str
    where: str | None
    field: str | None = None
    within: tuple[int, int] | None = None
    """The part of the source that the worker was shown, if that was not all of it."""

    def in_its_part(self, matches: list[Match]) -> list[Match]:
        """A quote from outside the part, such as its context, keeps all its places."""
        start, end = self.within or (0, 0)
        return [match for match in matches if start <= match.start < end] or matches

    def as_evidence(self) -> Evidence:
        return Evidence(source=self.source, quote=self.quote, field=self.field, where=self.where)


class StoredReport(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """The fields of a `Report`, then those that only the runtime may set.

    It repeats them as a msgspec struct because a pydantic model adds about 10% to a large run's
    CPU.
    """

    status: ReportStatus = "complete"
    result: Any = None
    evidence: list[Citation] = field(default_factory=list)
    covered: list[str] | None = None
    unresolved: list[str] = field(default_factory=list)
    notes: dict[str, str] = field(default_factory=dict)
    formulas: list[str] = field(default_factory=list)
    reason: str | None = None
    nothing_found: bool = False
    risk: bool = False
    handoff: str | None = None

    read_whole: bool = True
    """False if some of what the worker asked to read had to be cut."""
    unread: list[str] = field(default_factory=list)
    """Those of its results and previewed sources that have pages which it did not read."""
    opened: list[str] = field(default_factory=list)
    """The items that it opened with a tool."""
    parts: dict[str, int] = field(default_factory=dict)
    """For each item that was too long to be read at once, the number of its parts."""
    rivals: dict[str, list[Any]] = field(default_factory=dict)
    """For each cell on which those parts disagree, their values."""
    doubts: dict[str, str] = field(default_factory=dict)
    """For each cell that a small model's reading does not settle, why. It stays open."""
    by_passage: bool = False
    """The model was shown chosen passages of its item, and did not read it whole."""
    stop_reason: StopReason | None = None
    """How the team ended, where the worker is a team."""
    checked_by: list[Checker] = field(default_factory=list)
    """What checked the work inside that team."""
    code: Code | None = None
    """Why it failed, where the runtime saw that. A complete report has none."""

    @classmethod
    def failed(cls, code: Code, reason: str) -> Self:
        return cls(status="failed", reason=reason, code=code)

    def as_report(self) -> Report:
        evidence = [one.as_evidence() for one in self.evidence]
        return Report(**report_fields(self) | {"evidence": evidence})

    def encoded(self) -> Raw:
        """JSON without the defaults. Raises ValueError if it could not be read back."""
        report = structs.replace(self, result=storable(self.result))
        try:
            data = json.encode(report)
        except UnicodeEncodeError:
            data = json.encode(well_formed(report))
        if len(data) > LARGEST:
            raise ValueError(f"the report is larger than {LARGEST // 2**20} MiB")
        parse(data)
        return Raw(data)


class Snapshot(Struct, frozen=True, gc=False):
    """The fields of an `Item` that evidence is checked against.

    Loading a second `Item` for each check would add about 3% to a large run's CPU.
    """

    text: str
    image: Image | None = None
    places: list[tuple[int, str]] | None = None
    regions: tuple[Region, ...] = ()


parse: Callable[[bytes], StoredReport] = json.Decoder(StoredReport).decode


_assessment = json.Decoder(Assessment).decode
_snapshot = json.Decoder(Snapshot, dec_hook=load_model).decode


class Values(ABC):
    """Reads blobs by hash. Each read returns a new copy, so readers cannot affect each other."""

    @abstractmethod
    def data(self, name: Hash) -> bytes: ...

    def load(self, name: Hash) -> Any:
        return decode(self.data(name))

    def report(self, name: Hash) -> StoredReport:
        return parse(self.data(name))

    def assessment(self, name: Hash) -> Assessment:
        return _assessment(self.data(name))

    def messages(self, request: Hash) -> list[Hash]:
        """Those of a model call. In a tool loop, each request names the one that it adds to, and
        how many of its messages it keeps."""
        later = []
        while isinstance(stored := self.load(request), dict):
            request = stored["after"]
            later.append(stored)
        names: list[Hash] = stored
        for one in reversed(later):
            names[one["keeps"] :] = one["messages"]
        return names

    def evidence(self, report: Hash | None, assessment: Hash | None) -> list[Evidence]:
        """A report's quotes as the verifier found them or, in format 1, as the worker gave them."""
        if assessment:
            return self.assessment(assessment).evidence
        return [one.as_evidence() for one in self.report(report).evidence] if report else []

    def snapshot(self, item: Hash) -> Snapshot:
        return _snapshot(self.data(item))

    def item(self, id: str, name: Hash) -> Item:
        return Item(id=id, **decode(self.data(name)))
