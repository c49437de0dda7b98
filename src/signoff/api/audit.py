"""Starts an audit or takes one up again, and keeps it with its table through resumes and branches.

One table has one draw. A run, its forks and the runs that reuse it all count as one table's
history, so that none of them is a way to draw again.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from msgspec import structs

from signoff.api.prepare import check_max_wrong
from signoff.core import closure
from signoff.core.audit.progress import CONFIDENCE, Key, Terms, outcome, terms_of
from signoff.core.audit.table import AuditedTable, Table, reconsidered
from signoff.core.budget import Budget
from signoff.core.encoding import content_hash, encode, storable
from signoff.core.errors import LedgerError, UsageError
from signoff.core.events import AuditKept, AuditStarted, CellAudited, Event, Hash
from signoff.core.rows import Rows
from signoff.core.state import State
from signoff.forks.branches import Branches
from signoff.runtime.frame import Extension
from signoff.store.base import Store
from signoff.store.journal import BlobCache, Journal
from signoff.store.runs import read_whole, state_of

MAX_WRONG = 0.05


class Asked(NamedTuple):
    """What a user asked for. With nothing given, that is the run's last audit, whoever did it."""

    max_wrong: float | None = None
    confidence: float | None = None
    model: str | None = None
    budget: Budget | None = None


def check(asked: Asked) -> None:
    check_max_wrong(asked.max_wrong)
    if asked.confidence is not None and not 0.5 <= asked.confidence < 1:
        raise UsageError(
            f"--confidence is from 0.5 to under 1, such as 0.95, not {asked.confidence}."
        )


def begin(store: Store, run: str, asked: Asked) -> None:
    """For a person's audit. Its verdicts are marks, which need no lease."""
    with stopped_run(store, run) as journal:
        start(store, journal, asked)
        journal.commit()


@contextmanager
def stopped_run(store: Store, run: str) -> Iterator[Journal]:
    """Hold the run's lease, so that no worker changes the table meanwhile."""
    state = read_whole(store, run, contents := BlobCache(store))
    if (lease := store.claim(run)) is None:
        raise LedgerError(f"Run {run} is still running. Audit it once it has stopped.")
    try:
        journal = Journal(store, run, lease.epoch, state, contents)
        if state.stopped is None:
            resume = f"signoff resume {store.argument(run)}"
            raise UsageError(f"Run {run} has not ended. Wait for it, or `{resume}`, first.")
        yield journal
    finally:
        lease.release()


def start(store: Store, journal: Journal, asked: Asked) -> None:
    """Record the audit that was asked for, unless it is the one that the run already has."""
    state, table = journal.state, Table.of(journal.state, journal)
    own = _Earlier.of(journal.run, state, store)
    if own and own.is_about(state, table):
        events = _again(own, journal, asked)
    else:
        others = (_earlier(store, run) for run in Branches(store).of(journal.run))
        history = [one for one in (own, *others) if one]
        unknown = (one for one in reversed(history) if one.event.seed not in state.audits.draws)
        same = (one for one in unknown if one.is_about(state, table))
        if earlier := next(same, None):
            for event in earlier.carried(journal):
                journal.record(event)
            events = _again(earlier, journal, asked)
        else:
            events = [_drawn(store, journal, table, asked, history)]
    for event in events:
        journal.record(event)
    reconsider(journal)


def reconsider(journal: Journal) -> None:
    """Call it after marks or verdicts, which may decide an audit or put its bound in doubt."""
    for event in reconsidered(journal.state, journal):
        journal.record(event)


def cells_to_check(state: State, rows: Rows) -> list[Key]:
    """Where every cell is checked, that includes those that were sent back and redone."""

    def is_accepted(key: Key) -> bool:
        cell = rows.row(key[0]).cells.get(key[1])
        return cell is not None and cell.status == "accepted"

    audits, keys = state.audits, list[Key]()
    for tally in () if audits.is_stale or audits.passed or not audits.latest else audits.tallies():
        if tally.is_census and not tally.passed:
            redone = (key for key, found in tally.asked.items() if found == "wrong")
            keys += [*tally.unchecked, *filter(is_accepted, redone)]
        elif audits.passed is None:
            keys += tally.unchecked
    # The cells of one item come together, so that its source is read once.
    first = {item: place for place, (item, _) in reversed([*enumerate(keys)])}
    return sorted(keys, key=lambda key: first[key[0]])


class KeepAudit(Extension):
    """When the workers stop, finds out whether the table is one that has been audited."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def before_stop(self, journal: Journal) -> None:
        state, store = journal.state, self._store
        if not state.audits.latest:
            parent = state.forks[-1].run if state.forks else state.started.reuses
            earlier = _earlier(store, parent) if parent else None
            if earlier and earlier.is_about(state, Table.of(state, journal)):
                for event in earlier.carried(journal):
                    journal.record(event)
        reconsider(journal)


@dataclass(frozen=True, slots=True)
class _Earlier:
    """A run's latest audit."""

    run: str
    state: State
    event: AuditStarted
    audited: AuditedTable

    @classmethod
    def of(cls, run: str, state: State, store: Store) -> Self | None:
        if (latest := state.audits.latest) is None:
            return None
        return cls(run, state, latest, AuditedTable.of(state, BlobCache(store)))

    def is_about(self, state: State, table: Table) -> bool:
        """Is this the table that it audited, from the same sources and questions?"""
        then, now = self.state.started, state.started
        if (then.goal, then.items, then.result_types) != (now.goal, now.items, now.result_types):
            return False
        has_failed = outcome(self.audited.tallies) is False
        if has_failed and self.audited.is_repaired_in(table, self.state.audits.draw.asked):
            return False
        return self.audited.covers(table)

    def carried(self, journal: Journal) -> Iterator[Event]:
        """The events that give another run this audit, as far as it got."""
        table = journal.put(self.audited.table.as_rows())
        yield structs.replace(self.event, table=table, carried_from=self.run, budget=None)
        for model, verdicts in self.state.audits.draw.given.items():
            yield from verdicts.values() if model else ()
        marked = {
            key for key, cell in Table.of(journal.state, journal).cells.items() if cell.is_marked
        }
        for (item, name), finding in self.audited.findings.items():
            is_undone = finding == "corrected" and (item, name) not in marked
            yield CellAudited(item=item, field=name, finding="wrong" if is_undone else finding)


def _earlier(store: Store, run: str) -> _Earlier | None:
    with suppress(LedgerError, UsageError):  # it is damaged, or has been deleted
        return _Earlier.of(run, state_of(store, run), store)
    return None


def _again(earlier: _Earlier, journal: Journal, asked: Asked) -> list[Event]:
    """The same draw, perhaps with another limit or auditor."""
    state, last = journal.state, journal.state.audits.latest
    assert last, "it is the run's own, or has been carried over"
    terms, required = _terms(state, asked, last.number), state.origin.max_wrong
    is_met = required is not None and outcome(state.audits.tallies())
    would_undo_it = is_met and terms_of(last).satisfy(required) and not terms.satisfy(required)
    is_same_auditor = asked == Asked() or (asked.model, asked.budget) == (last.model, None)
    if would_undo_it or (is_same_auditor and terms == terms_of(last)):
        return [AuditKept()] * state.audits.is_stale
    started = _started(last.seed, terms, earlier.audited.table, journal, asked)
    return [structs.replace(started, carried_from=last.carried_from)]


def _drawn(
    store: Store, journal: Journal, table: Table, asked: Asked, history: list[_Earlier]
) -> AuditStarted:
    run, state = journal.run, journal.state
    if closure.has_marks_to_act_on(state):
        resume = f"signoff resume {store.argument(run)}"
        raise UsageError(
            f"Run {run} has marks to act on, so its table will change. `{resume}` first."
        )
    if not table.cells and state.origin.max_wrong is None:
        raise UsageError(f"Run {run} has no accepted cells of items, so there is nothing to audit.")
    number = 1 + max((one.event.number for one in history), default=0)
    # The first event's hash covers a time in microseconds, and a copy of the run has it too.
    values = [[*key, cell.value] for key, cell in table.cells.items()]
    seed = content_hash(encode([store.hash_at(run, 1), number, values]))
    return _started(seed, _terms(state, asked, number), table, journal, asked)


def _terms(state: State, asked: Asked, number: int) -> Terms:
    required, last = state.origin.max_wrong, state.audits.latest
    usual = Terms(MAX_WRONG if required is None else required, CONFIDENCE, number)
    if last and terms_of(last).satisfy(required):
        usual = terms_of(last)
    max_wrong = usual.max_wrong if asked.max_wrong is None else asked.max_wrong
    return Terms(max_wrong, asked.confidence or usual.confidence, number)


def _started(seed: str, terms: Terms, table: Table, journal: Journal, asked: Asked) -> AuditStarted:
    def put(value: Any) -> Hash:
        return journal.put(storable(value))

    return AuditStarted(
        seed=seed,
        **terms._asdict(),
        model=asked.model,
        table=journal.put(table.as_rows()),
        filled=table.sample(seed, terms, put, empty=False),
        empty=table.sample(seed, terms, put, empty=True),
        budget=asked.budget,
    )
