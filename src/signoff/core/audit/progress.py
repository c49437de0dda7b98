"""How a run's audits stand, from the marks and the model's verdicts on their samples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal, NamedTuple

from signoff.core.audit import statistics
from signoff.core.events import AuditStarted, CellAudited, Finding, Marked, Sample
from signoff.core.marks import Marks

CONFIDENCE = 0.95
"""The default, and the least that satisfies a run's `max_wrong`."""

Key = tuple[str, str]
"""A cell's item and field."""
Hold = Literal["needed", "failed"]


class Terms(NamedTuple):
    max_wrong: float
    confidence: float
    number: int

    @property
    def risk(self) -> Fraction:
        return statistics.risk(self.confidence, self.number)

    def stages(self, cells: int, marked: int) -> tuple[int, ...]:
        allowed = statistics.allowed(cells, self.max_wrong)
        return statistics.stages(cells - marked, allowed, self.risk)

    def satisfy(self, max_wrong: float | None) -> bool:
        """Are they as strict as a run with this limit demands?"""
        return max_wrong is None or (self.max_wrong <= max_wrong and self.confidence >= CONFIDENCE)


@dataclass(frozen=True, slots=True)
class Tally:
    """The audit of the filled cells, or of the empty ones."""

    cells: int
    marked: int
    """Those that a person had marked before the draw. They count as right."""
    asked: dict[Key, Finding | None]
    """The sample, as far as the audit has needed it."""
    passed: bool | None
    most_wrong: int | None = None

    @property
    def is_census(self) -> bool:
        return self.marked + len(self.asked) == self.cells

    @property
    def unchecked(self) -> list[Key]:
        return [key for key, finding in self.asked.items() if finding is None]

    @property
    def errors(self) -> list[Key]:
        return [key for key, finding in self.asked.items() if finding not in ("right", None)]


def tally(terms: Terms, cells: int, marked: int, order: dict[Key, Finding | None]) -> Tally:
    """Go through the stages. Errors count as found, whether or not they have been corrected."""
    sizes, population, stage = terms.stages(cells, marked), cells - marked, 0
    while sizes[stage] < population:
        asked = dict([*order.items()][: sizes[stage]])
        so_far = Tally(cells, marked, asked, None)
        errors, checked = len(so_far.errors), len(asked) - len(so_far.unchecked)
        if errors < len(sizes) and so_far.unchecked:
            return so_far
        if errors >= len(sizes) and len(order) == population and all(order.values()):
            break
        if not stage < errors < len(sizes):
            most = statistics.most_wrong(population, checked, errors, terms.risk)
            return Tally(cells, marked, asked, errors <= stage, most)
        stage = errors
    return _census(terms, cells, marked, order)


def _census(terms: Terms, cells: int, marked: int, order: dict[Key, Finding | None]) -> Tally:
    """Where every cell is checked, chance plays no part, and a corrected cell is right."""
    findings = [*order.values()]
    wrong, unchecked = findings.count("wrong"), findings.count(None)
    if wrong > statistics.allowed(cells, terms.max_wrong):
        return Tally(cells, marked, order, False, wrong + unchecked)
    return Tally(cells, marked, order, *((None, None) if unchecked else (True, wrong)))


def outcome(tallies: Sequence[Tally]) -> bool | None:
    """One failure is enough, and a pass needs both."""
    passed = {one.passed for one in tallies}
    return False if False in passed else None if None in passed else True


def finding_of(verdict: str, *, is_same_value: bool) -> Finding:
    """What a mark says of the value that was audited. "Right" may be said of a later one."""
    return "wrong" if verdict == "wrong" else "right" if is_same_value else "corrected"


@dataclass(slots=True)
class Draw:
    """One random order of one table, which audits with any limit and auditor share."""

    since: int
    """How many marks the run had when it was drawn."""
    given: dict[str | None, dict[Key, CellAudited]] = field(default_factory=dict)
    """The verdicts of each model and, under None, those that people gave in an earlier run."""
    asked: set[Key] = field(default_factory=set)
    """The samples of its audits before the latest."""


class Audits:
    def __init__(self, marks: Marks) -> None:
        self._marks = marks
        self.latest: AuditStarted | None = None
        self.earlier: list[tuple[AuditStarted, bool | None]] = []
        """Each with its outcome when the next one began."""
        self.draws: dict[str, Draw] = {}
        self.is_stale = False
        """Workers may have changed the table since the latest audit."""

    def start(self, event: AuditStarted) -> None:
        if self.latest and _identity(self.latest) != _identity(event):
            tallies = self.tallies()
            self.earlier.append((self.latest, outcome(tallies)))
            self.draw.asked.update(key for one in tallies for key in one.asked)
        self.draws.setdefault(event.seed, Draw(len(self._marks.entered)))
        self.latest, self.is_stale = event, False

    def add(self, event: CellAudited) -> None:
        self.draw.given.setdefault(event.model, {})[event.item, event.field] = event

    @property
    def draw(self) -> Draw:
        assert self.latest, "there has been an audit"
        return self.draws[self.latest.seed]

    def marks(self) -> dict[Key, Marked]:
        """The latest mark on each cell since the draw."""
        return {(one.item, one.field): one for one, _ in self._marks.entered[self.draw.since :]}

    def given(self) -> dict[Key, CellAudited]:
        """The verdicts that count where there is no mark. A person's overrides the model's."""
        assert self.latest, "there has been an audit"
        return self.draw.given.get(self.latest.model, {}) | self.draw.given.get(None, {})

    def tallies(self) -> tuple[Tally, Tally]:
        """Of the latest audit's filled cells, and of its empty ones."""
        assert self.latest, "there has been an audit"
        terms, marks, given = terms_of(self.latest), self.marks(), self.given()

        def findings(sample: Sample) -> Iterator[tuple[Key, Finding | None]]:
            for item, name, value in sample.order:
                if mark := marks.get(key := (item, name)):
                    yield key, finding_of(mark.verdict, is_same_value=mark.value == value)
                else:
                    yield key, given[key].finding if key in given else None

        filled, empty = (
            tally(terms, one.cells, one.marked, dict(findings(one)))
            for one in (self.latest.filled, self.latest.empty)
        )
        return filled, empty

    @property
    def passed(self) -> bool | None:
        return None if self.is_stale or not self.latest else outcome(self.tallies())

    @property
    def failed_limit(self) -> float | None:
        """The loosest limit that a table of the run has failed, before it was corrected."""
        limits = [one.max_wrong for one, passed in self.earlier if passed is False]
        if latest := self.latest:
            limits += [
                latest.max_wrong
                for one in self.tallies()
                if one.passed is False
                or len(one.errors) > statistics.allowed(one.cells, latest.max_wrong)
            ]
        return max(limits, default=None)

    def hold(self, max_wrong: float | None) -> Hold | None:
        """What keeps a run with this limit from sign-off."""
        if self.latest is None:
            return None if max_wrong is None else "needed"
        outcomes = [*(passed for _, passed in self.earlier), outcome(self.tallies())]
        return hold(terms_of(self.latest), outcomes, max_wrong, is_stale=self.is_stale)


def hold(
    terms: Terms, outcomes: Sequence[bool | None], max_wrong: float | None, *, is_stale: bool
) -> Hold | None:
    """`outcomes` are those of all the audits. After a failure, only a pass signs the run off."""
    decided = [passed for passed in outcomes if passed is not None]
    if outcomes[-1] is False and not is_stale:
        return "failed"
    if max_wrong is None:
        return "needed" if decided[-1:] == [False] else None
    return None if outcomes[-1] and not is_stale and terms.satisfy(max_wrong) else "needed"


def terms_of(audit: AuditStarted) -> Terms:
    return Terms(audit.max_wrong, audit.confidence, audit.number)


def _identity(audit: AuditStarted) -> tuple[object, ...]:
    """An audit that is taken up again with a larger budget is still the same audit."""
    return audit.seed, audit.model, terms_of(audit)
