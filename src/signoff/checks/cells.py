"""Deciding each cell of a report: first by code, then by a second reader and a second look."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

from msgspec import Raw, json

from signoff.checks import answers, copied, figures, material, second_look, second_reader
from signoff.checks.claims import Claim, Entry, Quote
from signoff.checks.evidence import FalseQuote, Sources
from signoff.checks.sent_back import sent_back
from signoff.config.result_type import schema_of
from signoff.core.cells import (
    RESULT,
    Assessment,
    Cell,
    Column,
    Ruling,
    Support,
    columns_of,
    field_named,
    has_fields,
    is_empty,
    leaves,
)
from signoff.core.contract import Artifact, Evidence, as_text
from signoff.core.errors import clip, listed
from signoff.core.events import Hash
from signoff.core.failures import Failure
from signoff.runtime.frame import Submission
from signoff.values import as_date, currency_of, stands_in

MOST_NAMED = 20
"""How many faults of one cell the feedback names."""

_UNTYPED = [Column(RESULT, {})]
_NO_QUOTE = "It has no quote. Give one that names this field."


class Cells:
    """A report's cells. Constructing it runs the checks that need no model."""

    def __init__(self, submission: Submission, sources: Sources) -> None:
        self._submission, self._sources, report = submission, sources, submission.report
        self._is_model = submission.worker.traits.is_model
        schema = schema_of(submission.typed) if submission.typed else None
        self._has_fields = has_fields(schema)
        self._doubts: list[tuple[Claim, list[Entry]]] = []
        self._kept: dict[str, Cell] = {}
        self.evidence: list[Evidence] = []
        self.claims = self._claims(columns_of(schema) if schema else _UNTYPED)
        self._false: list[FalseQuote] = []
        # A team's quotes were checked when its own workers gave them.
        for citation in () if submission.task.opened.team else report.evidence:
            if isinstance(found := sources.align(citation), FalseQuote):
                self._false.append(found)
            else:
                self._add(found, citation.quote)
        for false in self._false[: MOST_NAMED * len(self.claims)]:
            for claim in self._resting_on(false):
                claim.reject(*false.failure)
        if submission.frame.state.marks.entered:
            self._heed_marks()
        for claim in self.claims.values():
            if doubt := report.doubts.get(claim.column.name):
                claim.reject("unsupported", doubt)
            elif claim.is_undecided:
                self._check_in_code(claim)

    @property
    def failure(self) -> Failure | None:
        """Every bad cell at once."""
        bad = {name: claim.failure for name, claim in self.claims.items() if claim.failure}
        if not bad:
            return self._false[0].failure if self._false else None
        code = min((one.code for one in bad.values()), key=lambda code: code == "parts_disagree")
        labels = {name: f"{name}: " * self._has_fields for name in bad}
        text = "\n".join(labels[name] + one.text for name, one in bad.items())
        detail = "\n".join(labels[name] + one.in_full for name, one in bad.items())
        return Failure(code, text, detail if detail != text else "")

    @property
    def say_nothing(self) -> bool:
        return all(one.says_nothing or one.support == "person" for one in self.claims.values())

    @property
    def rest_on_a_model(self) -> bool:
        supports = {claim.support for claim in self.claims.values()}
        return "judged" in supports or ("searched" in supports and self._sources.have_text)

    def keep(self, earlier: Assessment, result: Any) -> None:
        """A cell with the value and the quotes that were accepted before needs no model again."""
        for claim, cell in self._unchanged(earlier, result):
            before = {one.quote for one in cell.evidence}
            same = [one for one in claim.quotes if one.evidence.quote in before]
            if cell.support == "searched":
                same = _quotes_of(cell)
            if claim.is_undecided and len({one.evidence.quote for one in same}) == len(before):
                claim.support, claim.quotes = cell.support, same
            if claim.support and not claim.is_settled:
                claim.note, claim.is_settled = cell.note or "", True

    def keep_carried(self, earlier: Assessment, result: Any) -> None:
        """A cell from a reused run stays as it was, whatever the reply about the others quotes."""
        marked = self._submission.frame.state.marks.standing(self._submission.task.id)
        for claim, cell in self._unchanged(earlier, result):
            if (name := claim.column.name) not in marked or claim.support == cell.support:
                claim.support, claim.failure, claim.quotes = cell.support, None, _quotes_of(cell)
                claim.is_settled, self._kept[name] = True, cell

    def _unchanged(self, earlier: Assessment, result: Any) -> Iterator[tuple[Claim, Cell]]:
        """Each claim whose value was accepted before, with that cell."""
        for name, cell in earlier.as_cells(result).items():
            if (claim := self.claims.get(name)) and cell.support and cell.value == claim.value:
                yield claim, cell

    async def ask_models(self) -> None:
        """One call for the values that code did not find, and one for the empty cells and lists."""
        if self._submission.images:
            return
        if doubts := [(claim, entries) for claim, entries in self._doubts if claim.is_undecided]:
            await second_reader.read(self._submission, doubts, self._for_the_reader())
        await second_look.look(self._submission, self._sources, self.claims.values())

    def assessment(self, report: Hash, otherwise: Support | None) -> Raw:
        """`otherwise` supports the cells that only a check of the whole report could decide."""
        indexes = {id(one): index for index, one in enumerate(self.evidence)}
        evidence, rulings = [*self.evidence], {}
        for name, claim in self.claims.items():
            for one in (quote.evidence for quote in claim.quotes):
                if indexes.setdefault(id(one), len(evidence)) == len(evidence):
                    evidence.append(one)
            quotes = tuple([indexes[id(one.evidence)] for one in claim.quotes])
            rulings[name] = self._ruling(claim, quotes, otherwise)
        return Raw(json.encode(Assessment(report, evidence, rulings, self._has_fields)))

    def _ruling(self, claim: Claim, quotes: tuple[int, ...], otherwise: Support | None) -> Ruling:
        if claim.failure:
            # A person who sent the list back may have meant any entry.
            is_marked = self._submission.frame.state.marks.by_subject.get(self._submission.task.id)
            good = copied.good_entries(claim) if self._is_model and not is_marked else ()
            return Ruling(
                None, claim.failure.code, claim.failure.in_full, quotes, good_entries=good
            )
        if kept := self._kept.get(claim.column.name):
            return Ruling(kept.support, None, kept.note or "", quotes, kept.currency)
        caveat = self._submission.report.notes.get(claim.column.name, "")
        note = claim.note if caveat in claim.note else f"{claim.note} {caveat}".strip()
        has_amount = claim.column.is_money and not is_empty(claim.value)
        signs = (currency_of(claim.value, one.evidence.quote) for one in claim.quotes if has_amount)
        return Ruling(
            claim.support or otherwise, None, note, quotes, next(filter(None, signs), None)
        )

    # Which quotes belong to which cell

    def _claims(self, columns: list[Column]) -> dict[str, Claim]:
        result = self._submission.report.result
        if self._submission.task.opened.purpose != "work" or self._submission.task.opened.team:
            return {}
        if not self._has_fields:
            return {RESULT: Claim(columns[0], result)}
        given = result if isinstance(result, dict) else {}
        extra = [Column(name, {}) for name in given if all(name != one.name for one in columns)]
        return {one.name: Claim(one, given.get(one.name)) for one in (*columns, *extra)}

    def _add(self, evidence: Evidence, as_given: str) -> None:
        claim = self._named(evidence.field)
        name = claim.column.name if claim and self._has_fields else None
        if evidence.field not in (None, name):
            evidence = replace(evidence, field=name)
        self.evidence.append(evidence)
        sentence = self._sources.sentence(evidence) if self._is_model else evidence.quote
        quote = Quote(evidence, sentence, as_given)
        for one in [claim] if claim else self.claims.values():
            one.quotes.append(quote)
            one.has_own_quote |= one is claim

    def _named(self, field: str | None) -> Claim | None:
        if len(self.claims) == 1:
            return next(iter(self.claims.values()))
        return self.claims.get(field_named(field, self.claims) or "") if field else None

    def _resting_on(self, false: FalseQuote) -> list[Claim]:
        if claim := self._named(false.citation.field):
            return [claim]
        everyone, words = [*self.claims.values()], false.citation.quote
        held = [one for one in everyone if any(stands_in(v, words) for v in leaves(one.value))]
        return held or everyone

    # Code

    def _heed_marks(self) -> None:
        """A person's value stands whatever the worker gives, and one that they sent back fails."""
        submission = self._submission
        for name, mark in submission.frame.state.marks.standing(submission.task.id).items():
            if (claim := self.claims.get(name)) and claim.is_undecided and mark.verdict != "wrong":
                claim.support, claim.is_settled = "person", True
                claim.quotes = [one for one in claim.quotes if self._own(one)]
        given = {name: claim.value for name, claim in self.claims.items()}
        for name, failure in sent_back(submission, given).items():
            if self.claims[name].is_undecided:
                self.claims[name].reject(*failure)

    def _check_in_code(self, claim: Claim) -> None:
        report, has_checks = self._submission.report, bool(self._submission.worker.checks)
        if rivals := report.rivals.get(claim.column.name):
            values = " and ".join(repr(clip(as_text(one))) for one in rivals)
            why = "Parts of the source disagree."
            claim.reject("parts_disagree", why, f"{why} They give {values}.")
        elif not self._is_model:
            self._take_its_word(claim)
        elif (found := copied.find(claim)).repeated:
            named = listed((repr(clip(as_text(one), 80)) for one in found.repeated), MOST_NAMED)
            claim.reject("unsupported", f"It lists these more often than its quotes show: {named}.")
        elif found.holders and not found.missed:
            held = {id(one) for one in found.holders}
            claim.support = "copied"
            claim.quotes = [one for one in claim.quotes if self._own(one) or id(one) in held]
        elif claim.says_nothing:
            claim.quotes = [one for one in claim.quotes if claim.has_own_quote and self._own(one)]
            if not report.read_whole:
                rest = f" Read every page of {listed(report.unread)}." * bool(report.unread)
                why = f"It is empty, but its sources were not read whole.{rest}"
                claim.reject("not_searched", why)
        elif claim.quotes and not self._submission.images:
            self._doubt(claim, found.missed)
        elif not claim.quotes and report.evidence and not has_checks:
            claim.reject("no_evidence", _NO_QUOTE)
        elif not report.evidence and not has_checks and self._has_cited_inputs:
            self._check_figures(claim, [Entry(claim.value, ())])

    def _take_its_word(self, claim: Claim) -> None:
        """A function, a command or a remote agent needs a true quote, and no model."""
        submission = self._submission
        if is_empty(claim.value) and not claim.has_own_quote:
            claim.quotes = []
        if submission.worker.checks or submission.images:
            return
        if claim.quotes or (
            is_empty(claim.value) and (self.evidence or submission.report.nothing_found)
        ):
            claim.support = "copied" if copied.is_literal(claim) else "cited"
            claim.note = second_look.NOT_LOOKED if is_empty(claim.value) else ""
        elif self.evidence:
            claim.reject("no_evidence", _NO_QUOTE)

    def _own(self, quote: Quote) -> bool:
        return bool(quote.evidence.field) or len(self.claims) == 1

    def _doubt(self, claim: Claim, missed: list[Entry]) -> None:
        is_blind = second_reader.can_be_blind(claim)
        if self._submission.worker.checks and not (claim.has_own_quote or is_blind):
            return
        if not is_blind:
            self._check_figures(claim, missed)
        self._doubts.append((claim, missed))

    def _check_figures(self, claim: Claim, entries: list[Entry]) -> None:
        shared = [one.value for one in entries if one.quotes is claim.quotes]
        entries = [
            *(one for one in entries if one.quotes is not claim.quotes),
            Entry(shared, claim.quotes),
        ]
        if faults := dict.fromkeys(fault for entry in entries for fault in self._unfounded(entry)):
            claim.reject("unfounded_figure", " ".join([*faults][:MOST_NAMED]))

    def _unfounded(self, entry: Entry) -> list[str]:
        """A date that was worked out has no formula, so it is left to the second reader."""
        texts = (as_text(part) for part in leaves(entry.value) if not isinstance(part, bool))
        if not (prose := "\n\n".join(one for one in texts if len(one) > 30 or not as_date(one))):
            return []
        quoted = [text for one in entry.quotes for text in (one.evidence.quote, one.evidence.where)]
        grounds = [*filter(None, quoted), *self._task_words, *self._background]
        return figures.unfounded(prose, grounds, self._submission.report.formulas, self._counts)

    @cached_property
    def _inputs(self) -> list[Artifact]:
        return [one for one in self._submission.brief().inputs if one.id in self._sources.inputs]

    @cached_property
    def _counts(self) -> set[int]:
        """Work that sums up may say how many inputs or items agree. Code can count the inputs.
        Of items there are only quotes, so the second reader has to count those."""
        opened = self._submission.task.opened
        of_items = range(len(opened.items) + 1) if opened.items[1:] else ()
        return {
            *of_items,
            *(answers.counts_in(self._inputs, opened.missing) if self._inputs else ()),
        }

    def _for_the_reader(self) -> list[tuple[str, str]]:
        """The background, each text with its kind."""
        return [
            *(("code", text) for text in self._sources.queries),
            *(("quote", text) for text in self._sources.computed),
            *(("quote", material.result_of(one)) for one in self._inputs),
        ]

    @cached_property
    def _task_words(self) -> list[str]:
        brief, opened = self._submission.brief(), self._submission.task.opened
        return [brief.goal, brief.task, self._submission.worker.job, opened.criteria, *brief.notes]

    @cached_property
    def _background(self) -> list[str]:
        """What prose may rest on without a quote: accepted work, and the output of code."""
        return [*self._sources.inputs.values(), *self._sources.computed]

    @property
    def _has_cited_inputs(self) -> bool:
        return any(one.evidence or one.items for one in self._submission.brief().inputs)


def _quotes_of(cell: Cell) -> list[Quote]:
    return [Quote(one, one.quote) for one in cell.evidence]
