"""One team, served to callers over A2A or MCP. The ledger is the only record of its runs."""

import asyncio
import re
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from signoff.api.driver import Driver
from signoff.api.ledger import Ledger
from signoff.api.prepare import RunOptions, Setup, resolve_setup
from signoff.api.scope import Scope, snapshot
from signoff.config import loader
from signoff.config.loader import load_team
from signoff.config.team import Team
from signoff.core import closure
from signoff.core.contract import Item, Unreadable
from signoff.core.encoding import digest
from signoff.core.errors import SignoffError, UsageError, clip
from signoff.core.events import Caller, QuestionKind, RunStarted
from signoff.core.result import OpenQuestion, Result
from signoff.core.stored import Values
from signoff.models import local
from signoff.models.model import Model
from signoff.runtime.bound_team import BoundTeam
from signoff.runtime.questions import Answers, answer_to, answered
from signoff.server.errors import Conflict, InvalidRequest, NotFound, log
from signoff.server.redaction import Redactor
from signoff.server.run_cache import Summaries
from signoff.server.scheduler import Scheduler
from signoff.server.status import ACTIVE, ENDED, Phase, ServedRun
from signoff.store import DEFAULT_LEDGER, open_store
from signoff.store.base import Store
from signoff.store.journal import BlobCache, row
from signoff.store.location import own_files
from signoff.store.secrets import STRUCK

MAX_ID_LENGTH = 1024


@dataclass(frozen=True, slots=True)
class HostOptions:
    """The operator's settings for a host."""

    protocol: str
    team: str
    options: RunOptions
    max_runs: int
    callers_approve: bool = False
    lazy_model: bool = False
    """Let the first run load the embedded model, because a client is already waiting."""


@dataclass(frozen=True, slots=True)
class ListEntry:
    """The fields by which a list of runs is filtered and sorted."""

    run: str
    at: float
    phase: Phase
    caller: Caller


class Host:
    def __init__(self, config: HostOptions, team: Team, store: Store, *, cold: bool) -> None:
        file = loader.find(config.team).resolve()
        self.team = team
        self.name = file.parent.name if file.name == loader.FILE else file.stem
        lasting = loader.lasting_name(config.team)
        self._prefix = f"{config.protocol}-{digest(lasting)[:8]}-"
        self._callers_approve, self._store = config.callers_approve, store
        self._ledger = Ledger(config.options.get("ledger", DEFAULT_LEDGER))
        self._scheduler = Scheduler(
            store, config.options | {"team": lasting}, config.max_runs, cold=cold
        )
        self._redactor = Redactor(store, file.parent, self._ledger.location)
        self._entries = Summaries(store, self._read_entry)
        # The Agent Card is public, so it gets only a job's first line, with no --set values.
        unset = load_team(lasting).workers
        self.jobs = {
            name: self._redactor.error_text(clip(unset[name].job.strip().partition("\n")[0], 300))
            for name in team.leads
        }

    @classmethod
    @asynccontextmanager
    async def open(cls, config: HostOptions) -> AsyncIterator[Self]:
        """Fails at startup on any error that would stop every run from starting."""
        setup = resolve_setup(config.options | RunOptions(team=config.team), items=0)
        with closing(
            open_store(config.options.get("ledger", DEFAULT_LEDGER), create=True)
        ) as store:
            cold = await _check_team(setup, store, lazy_model=config.lazy_model)
            host = cls(config, setup.bound_team.team, store, cold=cold)
            host.entries()  # finding an unfinished run schedules it
            scheduling = asyncio.create_task(host._scheduler.schedule())
            try:
                yield host
            finally:
                await host.close()
                await scheduling

    async def close(self) -> None:
        """End every `follow`, and interrupt the runs. The next server resumes them."""
        await self._scheduler.close()

    def own_files(self) -> list[Path]:
        return own_files(self._ledger.location)

    def find(self, run: str) -> ServedRun:
        if served := self._find(run):
            return served
        raise NotFound(f"There is no run {clip(run, 80)!r}.")

    def _find(self, run: str) -> ServedRun | None:
        if not re.fullmatch(f"{self._prefix}[0-9a-f]+", run):
            return None
        try:
            self._store.head(run)
        except UsageError:
            return None
        if served := self._scheduler.unfinished.get(run):
            served.catch_up()
            return served
        served = ServedRun(self._store, run)
        if served.state.started.origin.caller is None:
            return None
        if served.phase not in ENDED:
            self._scheduler.unfinished[run] = served
        return served

    def is_scheduled(self, run: str) -> bool:
        """Is it a caller's run that this server is executing or has queued?"""
        return (served := self._find(run)) is not None and served.phase in ACTIVE

    def entries(self) -> list[ListEntry]:
        """The callers' runs, oldest first."""
        runs = [run for run in self._store.runs() if run.startswith(self._prefix)]
        self._entries.forget_all_but(runs)
        return [*filter(None, map(self._entry, runs))]

    def _entry(self, run: str) -> ListEntry | None:
        try:
            entry = self._entries.of(run)
            # An unfinished run's phase can change without a new event.
            return self._read_entry(run) if entry and entry.phase not in ENDED else entry
        except NotFound:
            return None
        except SignoffError as error:
            log.warning("Run %s cannot be read: %s", run, error)
            return None

    def _read_entry(self, run: str) -> ListEntry | None:
        served = self._find(run)
        return ListEntry(run, served.at, served.phase, served.caller) if served else None

    async def follow(self, run: str) -> AsyncIterator[ServedRun]:
        """Yield the run now and after each change, until it ends or the host closes."""
        seen = None
        while True:
            is_last, served = self._scheduler.closed, self.find(run)
            seq, phase = served.seq, served.phase
            if (seq, phase) != seen:
                seen = seq, phase
                yield served
            if is_last or phase in ENDED:
                return
            if not self._scheduler.closed:
                await self._scheduler.wait()

    def result(self, served: ServedRun) -> Result:
        return self._redactor.result(served, self.questions(served))

    def summary(self, served: ServedRun) -> str:
        return self._redactor.summary(served)

    def questions(self, served: ServedRun) -> list[OpenQuestion]:
        """The open questions. The text of the operator's is hidden, since it may be private."""
        hidden = "The run waits for a decision that only the server's operator may make."
        return [
            OpenQuestion(
                id=asked.question,
                kind=asked.kind,
                text=self._redactor.text(asked.full_text)
                if self.may_answer(asked.kind)
                else hidden,
            )
            for asked in (question.asked for question in closure.open_questions(served.state))
        ]

    def answered(self, served: ServedRun) -> dict[str, tuple[str, str]]:
        """The text and the answer of each answered question that a caller may see."""
        return {
            name: (self._redactor.text(question.asked.full_text), question.answer)
            for name, question in served.state.questions.items()
            if question.answer is not None and self.may_answer(question.asked.kind)
        }

    def may_answer(self, kind: QuestionKind) -> bool:
        return kind == "clarification" or self._callers_approve

    async def start(self, caller: Caller, goal: str, read: Callable[[], Scope]) -> str:
        """Start a run. A repeated message gets the same run, unless its content differs."""
        run, items = self._prefix + digest(caller.message), await _read_items(read)
        if self._find(run) is None:
            _check_request(caller, goal, items)
            caller = caller.model_copy(update={"content": content_of(goal, items)})
            try:
                # A run empties its list of items once they are stored.
                await self._scheduler.submit(
                    run, goal, replace(items, found=[*items.found]), caller
                )
            except UsageError:
                # Another server on this ledger may have just received the same message.
                if self._find(run) is None:
                    raise
        if not _is_repeat(self.find(run).state.started, BlobCache(self._store), goal, items):
            raise id_taken(caller.message)
        return run

    def answer(self, served: ServedRun, answers: Answers, message: str | None = None) -> None:
        """Record all of the answers or none. `answers_from` finds them by the `message` id."""
        waiting = {question.id: question.kind for question in self.questions(served)}
        for name in answers:
            if served.phase in ENDED or name not in waiting:
                raise Conflict(f"The run has no open question {clip(name, 80)!r}.")
            if not self.may_answer(waiting[name]):
                raise Conflict(f"{name} is for the server's operator to answer, not for a caller.")
        try:
            events = answered(
                served.state, BlobCache(self._store), answers, message and digest(message)
            )
            self._store.append(served.run, [row(one) for one in events], {}, None)
        except UsageError as error:
            raise InvalidRequest(self._redactor.text(str(error))) from None
        self._scheduler.adopt_trace(served.run)
        self._scheduler.wake()

    def answers_from(self, served: ServedRun, message: str) -> list[str]:
        """The questions that this message has answered, so that a retry answers nothing new."""
        questions, mark = served.state.questions.items(), digest(message)
        return [name for name, one in questions if one.message == mark]

    def has_answer(self, served: ServedRun, name: str, given: object) -> bool:
        """Is this the answer that the question already has?"""
        question = served.state.questions[name]
        try:
            again = answer_to(question.asked, BlobCache(self._store), given)
        except UsageError:
            return False
        had = (question.answer, question.reason, question.arguments)
        return (again.answer, again.reason, again.arguments) == had

    async def cancel(self, served: ServedRun) -> None:
        """Returns once the run has stopped."""
        if served.phase in ENDED:
            raise Conflict(f"The run has ended already: it is {served.phase}.")
        # The run may be signed off first. This waits for the run's lease, so it needs a thread.
        with suppress(UsageError):
            await asyncio.to_thread(self._ledger.cancel, served.run)
        async for _ in self.follow(served.run):
            pass


async def _check_team(setup: Setup, store: Store, *, lazy_model: bool) -> bool:
    """Check the team's settings, tools and models. True if the embedded model was skipped."""
    embeds = any(model.is_local for model in setup.bound_team.models())
    # If the extra is missing, check the model now, so that the error names the extra.
    if cold := lazy_model and embeds and local.is_installed():
        setup = replace(
            setup, bound_team=_WithoutEmbedded(setup.bound_team.team, setup.bound_team.model)
        )
    async with AsyncExitStack() as stack:
        await Driver.open(setup, store, stack)
    return cold


class _WithoutEmbedded(BoundTeam):
    def models(self) -> Iterator[Model]:
        return (model for model in super().models() if not model.is_local)


async def _read_items(read: Callable[[], Scope]) -> Scope:
    """In a thread, because a document may take minutes to convert."""
    try:
        return await asyncio.to_thread(read)
    except UsageError as error:
        raise InvalidRequest(str(error)) from None


def _check_request(caller: Caller, goal: str, items: Scope) -> None:
    if not goal.strip():
        raise InvalidRequest("The goal is empty. Say in text what you want done.")
    for name in (caller.message, caller.context or "", *(item.id for item in items.found)):
        if len(name) > MAX_ID_LENGTH or re.search(r"[\x00-\x1f\x7f]", name):
            raise InvalidRequest(
                f"{clip(name, 80)!r} cannot be an id. Give one line of at most "
                f"{MAX_ID_LENGTH} characters."
            )


def content_of(goal: str, items: Scope) -> str:
    """A digest of the request. It uses a document's bytes, since converters change."""

    def content(item: Item | Unreadable) -> str | None:
        of_text = digest(snapshot(item)) if isinstance(item, Item) else None
        return items.originals.get(item.id, of_text)

    return digest(goal, [(item.id, content(item)) for item in items.found])


def _is_repeat(started: RunStarted, values: Values, goal: str, items: Scope) -> bool:
    """Is this the request that started the run, or another one with the same id?"""
    assert started.origin.caller, "only a caller's run can be asked for again"
    if started.origin.caller.content:
        return started.origin.caller.content == content_of(goal, items)
    # Format 1 has no digest, and read no upload as a document.
    if {item.id for item in items.found} != {*started.items, *started.unreadable}:
        return False
    return _has_same_words(started.goal, goal) and all(
        _has_same_words(values.load(started.items[item.id])["text"], item.text)
        for item in items.found
        if isinstance(item, Item) and item.places is None and item.id in started.items
    )


def _has_same_words(stored: str, sent: str) -> bool:
    """Format 1 stored a data part's keys in any order, and redacted secrets irreversibly."""
    then, now = (Counter(re.findall(r"\w+", text)) for text in (stored, sent))
    return STRUCK in stored or then == now


def id_taken(message: str) -> InvalidRequest:
    return InvalidRequest(
        f"{clip(message, 80)!r} already names a request with other content. "
        "Give this one an id or key of its own."
    )
