"""The runs of one team over one ledger, for any protocol. All that lasts is in the ledger."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from signoff.core import closure
from signoff.core.errors import SignoffError, UsageError, clip
from signoff.core.events import QuestionKind
from signoff.core.hashing import digest
from signoff.core.origins import Caller
from signoff.core.result import OpenQuestion, Result
from signoff.roster import bundled
from signoff.roster.file import load_team
from signoff.roster.team import Team
from signoff.server.disclosure import Discretion
from signoff.server.driving import Drives
from signoff.server.refusals import Invalid, Unknown, Untimely, log
from signoff.server.repeats import content_of, is_repeat
from signoff.server.trial import try_out
from signoff.server.watch import ENDED, UNDER_WAY, Phase, Watch
from signoff.store import DEFAULT_LEDGER, open_store
from signoff.store.base import Store
from signoff.store.contents import Contents
from signoff.store.journal import row
from signoff.store.location import own_files
from signoff.teams.answers import answered
from signoff.teams.ledger import Ledger
from signoff.teams.running import ResumeOptions
from signoff.teams.scope import Scope
from signoff.teams.setup import Wishes, set_up

LONGEST_NAME = 1024


@dataclass(frozen=True, slots=True)
class Terms:
    """What the operator chose."""

    protocol: str
    team: str
    options: ResumeOptions
    most_runs: int
    callers_approve: bool = False
    loads_late: bool = False
    """A client is waiting already, so the embedded model is left for the first run to load."""


@dataclass(frozen=True, slots=True)
class Heading:
    """What a list of runs is filtered and sorted by."""

    run: str
    seq: int
    at: float
    phase: Phase
    caller: Caller


class Host:
    def __init__(self, terms: Terms, team: Team, store: Store, *, cold: bool) -> None:
        file = bundled.find(terms.team).resolve()
        self.team = team
        self.name = file.parent.name if file.name == bundled.FILE else file.stem
        lasting = bundled.lasting_name(terms.team)
        self._prefix = f"{terms.protocol}-{digest(lasting)[:8]}-"
        self._callers_approve, self._store = terms.callers_approve, store
        self._ledger = Ledger(terms.options.get("ledger", DEFAULT_LEDGER))
        self._drives = Drives(store, terms.options | {"team": lasting}, terms.most_runs, cold=cold)
        self._discretion = Discretion(store, file.parent, self._ledger.location)
        self._headings: dict[str, Heading] = {}
        # The card is public, and a job may go on to a whole prompt, or hold what --set gave.
        unset = load_team(lasting).workers
        self.jobs = {
            name: self._discretion.strictly(clip(unset[name].job.strip().partition("\n")[0], 300))
            for name in team.leads
        }

    @classmethod
    @asynccontextmanager
    async def open(cls, terms: Terms) -> AsyncIterator[Self]:
        """Fails now for whatever would keep every run from starting."""
        setup = set_up(Wishes.among({**terms.options, "team": terms.team}), items=0)
        with closing(open_store(terms.options.get("ledger", DEFAULT_LEDGER), create=True)) as store:
            cold = await try_out(setup, store, loads_late=terms.loads_late)
            host = cls(terms, setup.crew.team, store, cold=cold)
            host.headings()  # to see a run that is unfinished is to take it up
            tending = asyncio.create_task(host._drives.tend())
            try:
                yield host
            finally:
                await host.close()
                await tending

    async def close(self) -> None:
        """Whoever follows a run is let go, and the runs are left to the next start."""
        await self._drives.close()

    def own_files(self) -> list[Path]:
        return own_files(self._ledger.location)

    # Reading

    def find(self, run: str) -> Watch:
        if watch := self._find(run):
            return watch
        raise Unknown(f"There is no run {clip(run, 80)!r}.")

    def _find(self, run: str) -> Watch | None:
        if not re.fullmatch(f"{self._prefix}[0-9a-f]+", run):
            return None
        try:
            self._store.head(run)
        except UsageError:
            return None
        if watch := self._drives.unfinished.get(run):
            watch.catch_up()
            return watch
        watch = Watch(self._store, run)
        if watch.state.started.origin.caller is None:
            return None
        if watch.phase not in ENDED:
            self._drives.unfinished[run] = watch
        return watch

    def goes_on_with(self, run: str) -> bool:
        """Is it a caller's run that this server is driving, or will in its turn?"""
        return (watch := self._find(run)) is not None and watch.phase in UNDER_WAY

    def headings(self) -> list[Heading]:
        """Oldest first. A run that has ended is read again only if it has grown."""
        found = (self._heading(run) for run in self._store.runs() if run.startswith(self._prefix))
        self._headings = {heading.run: heading for heading in found if heading}
        return [*self._headings.values()]

    def _heading(self, run: str) -> Heading | None:
        try:
            known = self._headings.get(run)
            if known and known.phase in ENDED and known.seq == self._store.head(run)[0]:
                return known
            watch = self._find(run)
        except SignoffError as error:
            log.warning("Run %s cannot be read: %s", run, error)
            return None
        return Heading(run, watch.seq, watch.at, watch.phase, watch.caller) if watch else None

    async def follow(self, run: str) -> AsyncIterator[Watch]:
        """The run now, then each time that it has changed, until it ends or the host closes."""
        watch, seen = self.find(run), None
        while True:
            seq, phase = watch.seq, watch.phase
            if (seq, phase) != seen:
                seen = seq, phase
                yield watch
                if phase in ENDED:
                    return
            await self._drives.pause()
            if self._drives.closed:
                return
            watch = self.find(run)

    def result(self, watch: Watch) -> Result:
        return self._discretion.result(watch, self.questions(watch))

    def summary(self, watch: Watch) -> str:
        return self._discretion.summary(watch)

    def questions(self, watch: Watch) -> list[OpenQuestion]:
        """The open ones. What the operator is asked may show private data, and is not told."""
        hidden = "The run waits for a decision that only the server's operator may make."
        return [
            OpenQuestion(
                id=asked.question,
                kind=asked.kind,
                text=self._discretion.text(asked.text) if self.may_answer(asked.kind) else hidden,
            )
            for asked in (question.asked for question in closure.open_questions(watch.state))
        ]

    def answered(self, watch: Watch) -> dict[str, tuple[str, str]]:
        """Each question that a caller may answer and that has been answered, with its answer."""
        return {
            name: (self._discretion.text(question.asked.text), question.answer)
            for name, question in watch.state.questions.items()
            if question.answer is not None and self.may_answer(question.asked.kind)
        }

    def may_answer(self, kind: QuestionKind) -> bool:
        return kind == "clarification" or self._callers_approve

    # Steering

    async def start(self, caller: Caller, goal: str, read: Callable[[], Scope]) -> str:
        """The same message gives the same run. Its id is refused for any other content."""
        run, items = self._prefix + digest(caller.message), await _read(read)
        if self._find(run) is None:
            _check_request(caller, goal, items)
            caller = caller.model_copy(update={"content": content_of(goal, items)})
            try:
                # A run empties its list of items once they are stored.
                await self._drives.start(run, goal, replace(items, found=[*items.found]), caller)
            except UsageError:
                # Another server on this ledger may have had the same message a moment sooner.
                if self._find(run) is None:
                    raise
        if not is_repeat(self.find(run).state.started, Contents(self._store), goal, items):
            raise id_taken(caller.message)
        return run

    def answer(self, watch: Watch, answers: Mapping[str, str], message: str | None = None) -> None:
        """All of them, or none. `message` names the request, so that `heard` knows it again."""
        waiting = {question.id: question.kind for question in self.questions(watch)}
        for name in answers:
            if watch.phase in ENDED or name not in waiting:
                raise Untimely(f"The run has no open question {clip(name, 80)!r}.")
            if not self.may_answer(waiting[name]):
                raise Untimely(f"{name} is for the server's operator to answer, not for a caller.")
        try:
            said = answered(watch.state, answers, message and digest(message))
            self._store.append(watch.run, [row(one) for one in said], {}, None)
        except UsageError as error:
            raise Invalid(self._discretion.text(str(error))) from None
        self._drives.adopt_trace(watch.run)
        self._drives.wake()

    def heard(self, watch: Watch, message: str) -> dict[str, str]:
        """The answers that this message has given already. It must not answer the next one too."""
        questions, mark = watch.state.questions.items(), digest(message)
        return {name: one.answer or "" for name, one in questions if one.message == mark}

    async def cancel(self, watch: Watch) -> None:
        """Returns once the run has stopped."""
        if watch.phase in ENDED:
            raise Untimely(f"The run has ended already: it is {watch.phase}.")
        # It may be signed off first. In a thread, since it waits a while for the run's lease.
        with suppress(UsageError):
            await asyncio.to_thread(self._ledger.cancel, watch.run)
        async for _ in self.follow(watch.run):
            pass


def id_taken(message: str) -> Invalid:
    return Invalid(
        f"{clip(message, 80)!r} already names a request with other content. "
        "Give this one an id or key of its own."
    )


async def _read(read: Callable[[], Scope]) -> Scope:
    """In a thread, since a document may take minutes to convert."""
    try:
        return await asyncio.to_thread(read)
    except UsageError as error:
        raise Invalid(str(error)) from None


def _check_request(caller: Caller, goal: str, items: Scope) -> None:
    if not goal.strip():
        raise Invalid("The goal is empty. Say in text what you want done.")
    for name in (caller.message, caller.context or "", *(item.id for item in items.found)):
        if len(name) > LONGEST_NAME or re.search(r"[\x00-\x1f\x7f]", name):
            raise Invalid(
                f"{clip(name, 80)!r} cannot be an id. Give one line of at most "
                f"{LONGEST_NAME} characters."
            )
