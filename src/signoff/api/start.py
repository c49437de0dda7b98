"""Starts a run: reads its items, builds its first event, and hands it to the driver."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

from msgspec import structs

from signoff import cluster
from signoff.api import fingerprints
from signoff.api.driver import announcer, open_driver
from signoff.api.prepare import RunOptions, Setup, resolve_setup
from signoff.api.scope import Place, Scope, of_paths, snapshot, unread_parts
from signoff.config.result_type import schema_of
from signoff.core import closure, result
from signoff.core.contract import Item, Unreadable
from signoff.core.errors import UsageError
from signoff.core.events import FORMAT, ArtifactRef, Entry, Hash, Inherited, RunStarted
from signoff.core.records import Task
from signoff.core.result import Result
from signoff.core.rows import not_read_whole
from signoff.core.state import State
from signoff.core.stored import Values
from signoff.core.tasks import ROOT
from signoff.forks import branches
from signoff.inputs.archives import archive_around
from signoff.inputs.discovery import base_of
from signoff.inputs.files import Unfollowed
from signoff.inputs.text import name_of
from signoff.reuse.decisions import decisions_to_keep
from signoff.store import DEFAULT_LEDGER, Location, open_store
from signoff.store.base import Store, check_run_id
from signoff.store.journal import BlobCache, Journal, blob, row
from signoff.store.runs import read_whole, start_of, state_of
from signoff.store.secrets import Secrets


@dataclass(frozen=True, slots=True)
class PreparedRun:
    """A run that has been validated but not recorded. A dry run stops here."""

    goal: str
    scope: Scope
    setup: Setup
    options: RunOptions

    @classmethod
    def of(
        cls, goal: str, items: Iterable[Place | Item] | Place | Scope, options: RunOptions
    ) -> Self:
        _check_goal(goal)
        check_run_id(options.get("id"))
        read = items if isinstance(items, Scope) else _read(items, options)
        asked = _with_earlier_columns(goal, options) if read.found else options
        return cls(goal, read, resolve_setup(asked, items=len(read.found)), options)

    @property
    def ledger(self) -> Location:
        return self.options.get("ledger", DEFAULT_LEDGER)

    @property
    def builds_on_earlier(self) -> bool:
        return bool(self.options.get("after") or self.options.get("reuse"))

    def first_event(self, store: Store) -> tuple[RunStarted, dict[Hash, bytes]]:
        """The event and all the blobs that it refers to, since an earlier run may be deleted."""
        after, reuse = self.options.get("after"), self.options.get("reuse")
        if reuse:
            store.head(reuse)
        secrets, found, setup = Secrets.of_environment(), self.scope.found, self.setup
        before = _follow_up(store, after, self.scope, setup.origin.folder)
        contents = {one.id: blob(snapshot(one), secrets) for one in found if isinstance(one, Item)}
        sources = {
            "uploaded": self.scope.uploaded,
            "searched": self.scope.searched,
            "own_files": self.scope.own_files,
            "unfollowed": [one.id for one in found if isinstance(one, Unfollowed)],
        }
        started = RunStarted(
            format=FORMAT,
            goal=self.goal,
            items={name: stored for name, (stored, _) in contents.items()},
            unreadable={one.id: one.reason for one in found if isinstance(one, Unreadable)},
            unread={one.id: one.unread for one in found if isinstance(one, Item) and one.unread},
            files=self.scope.files,
            table=self.scope.table,
            originals=self.scope.originals,
            left_out=before.left_out | self.scope.left_out,
            inputs=before.inputs,
            follows=after,
            inherited=before.inherited,
            budget=setup.budget,
            origin=setup.origin.model_copy(update=sources),
            workers=fingerprints.for_reuse(setup.bound_team),
            checks=fingerprints.of_checks(setup.bound_team),
            result_types={
                one.account: schema_of(typed)
                for one in setup.bound_team.everyone()
                if (typed := one.worker.result)
            },
            reuses=reuse,
        )
        keys = branches.keys_to_keep(store, started, setup.bound_team.team)
        decisions, marked = decisions_to_keep(store, started)
        blobs = dict(contents.values()) | before.reports | marked
        return structs.replace(started, keys=keys, decisions=decisions), blobs


async def start_run(prepared: PreparedRun) -> Result:
    async with AsyncExitStack() as held:
        if prepared.setup.origin.temporal:
            cluster.check(prepared.ledger)
        store = open_store(prepared.ledger, create=not prepared.builds_on_earlier)
        held.callback(store.close)
        started, contents = prepared.first_event(store)
        drive = await open_driver(prepared.setup, store, held)
        others = branches.before_start(store, started, prepared.setup.bound_team.team)
        lease = store.start(prepared.options.get("id"), row(started), contents)
        held.callback(release := cache(lease.release))
        prepared.scope.found.clear()  # the ledger has them now, and they may be large
        journal = Journal(store, lease.run, lease.epoch, state_of(store, lease.run))
        journal.contents.hold(contents.items())
        del contents
        announce = announcer(prepared.options, lease)
        announce(Entry(1, journal.state.started_at, journal.state.started))
        for event in branches.new_steps(store, others, journal.state):
            journal.record(event)
        return await drive(journal, release, announce)


def _read(items: Iterable[Place | Item] | Place, options: RunOptions) -> Scope:
    named: list[Place | Item] = [items] if isinstance(items, str | os.PathLike) else [*items]
    rows, sheet, encoding = options.get("rows"), options.get("sheet"), options.get("encoding")
    return of_paths(named, rows, encoding, options.get("ledger", DEFAULT_LEDGER), sheet)


def _with_earlier_columns(goal: str, options: RunOptions) -> RunOptions:
    """A run that names no columns has those of the run that it reuses, if its goal is the same."""
    if not (run := options.get("reuse")) or options.get("fields") is not None:
        return options
    earlier = start_of(options.get("ledger", DEFAULT_LEDGER), run)
    return options | {"fields": earlier.origin.fields} if earlier.goal == goal else options


def _check_goal(goal: str) -> None:
    if not goal.strip():
        raise UsageError("The goal is empty. Say what you want done.")
    if re.search("[\ud800-\udfff]", goal):
        raise UsageError("The goal is not valid Unicode. Check your terminal's encoding.")


class _FollowUp(NamedTuple):
    """What `--after` takes from the earlier run: its accepted work, and what it left open."""

    inputs: list[ArtifactRef]
    """Under ids that name the earlier run."""
    reports: dict[Hash, bytes]
    inherited: dict[str, Inherited]
    left_out: dict[str, int]


def _follow_up(store: Store, run: str | None, new: Scope, folder: str) -> _FollowUp:
    """An item in the `new` run's own scope is done again, so its gaps are not inherited."""
    if not run:
        return _FollowUp([], {}, {}, {})
    state = read_whole(store, run, contents := BlobCache(store))
    if state.stopped is None:
        resume = f"signoff resume {store.argument(run)}"
        raise UsageError(f"Run {run} has not ended. Wait for it, or `{resume}`, first.")
    answers = [t for t in state.children[ROOT] if t.opened.purpose == "answer" and t.accepted]
    tasks = [*closure.accepted_work(state, ROOT), *answers[-1:]]
    if not tasks:
        raise UsageError(f"Run {run} has no accepted work to build on.")
    inputs = [_as_input(run, state, task) for task in tasks]
    scope = {one.id for one in new.found}
    paths = {_path(folder, name) for name in (*scope, *_whole_archives(new))}

    def is_redone(name: str) -> bool:
        return _path(state.origin.folder, name) in paths

    inherited = _passed_on(state) | _missing(run, state)
    for number, text in enumerate(dict.fromkeys(_caveats(state, contents, is_redone)), 1):
        inherited[f"{run}:caveat-{number}"] = Inherited(run=run, reason=text, is_missing=False)
    return _FollowUp(
        inputs,
        {name: store.blob(name) for ref in inputs for name in ref.blobs},
        {
            f"{one.run}:{name}" if name in scope else name: one
            for name, one in inherited.items()
            if not is_redone(one.part_of or name)
        },
        {name: files for name, files in state.started.left_out.items() if not is_redone(name)},
    )


def _whole_archives(scope: Scope) -> Iterator[str]:
    """The archives that the scope has unpacked, which an earlier run may have found damaged."""
    searched = {base_of(Path(one)) for one in scope.searched}
    for archive in {archive_around(Path(name)) for name in scope.files}:
        if archive and searched.intersection((archive, *archive.parents)):
            yield name_of(archive)


def _path(folder: str, name: str) -> str:
    return os.path.normpath(os.path.join(folder, name))  # noqa: PTH118


def _as_input(run: str, state: State, task: Task) -> ArtifactRef:
    ref = state.artifacts[task.id]
    unlabelled = state.started.format == 1 and state.scope  # format 1 had no private default
    labels = sorted({*ref.labels, "private"}) if unlabelled else ref.labels
    return ref.model_copy(update={"id": f"{run}:{task.id}", "labels": labels})


def _passed_on(state: State) -> dict[str, Inherited]:
    """What the earlier run inherited from the runs before it."""
    return {
        name: _waived(one, reason) if (reason := closure.inherited_waiver(state, name)) else one
        for name, one in state.started.inherited.items()
    }


def _waived(one: Inherited, reason: str) -> Inherited:
    return one.model_copy(update={"reason": f"{one.reason} Waived: {reason}", "waived": True})


def _missing(run: str, state: State) -> dict[str, Inherited]:
    found, deciding, parts = {}, closure.deciding_tasks(state, ROOT), unread_parts(state)
    items = {*state.scope, *parts}
    for gap in closure.gaps(state, ROOT, state.scope):
        if gap.name not in state.started.inherited:
            name = gap.name if gap.name in items else f"{run}:{gap.name}"
            found[name] = Inherited(run=run, reason=gap.reason, part_of=parts.get(gap.name))
    waivers = {item: closure.waiver(state, item, deciding.get(item)) for item in state.scope}
    waivers |= {name: state.waivers.get(name) for name in parts}
    for task in closure.live(state, ROOT):
        if not task.opened.items:
            waivers[f"{run}:{task.id}"] = state.waivers.get(task.id)
    for name, reason in waivers.items():
        if reason:
            said = f"Waived: {reason}"
            found[name] = Inherited(run=run, reason=said, waived=True, part_of=parts.get(name))
    return found


def _caveats(state: State, values: Values, is_redone: Callable[[str], bool]) -> Iterator[str]:
    if result.status(state) != "complete" and not closure.gaps(state, ROOT, state.scope):
        yield f"It was not signed off. {result.stated_reason(state) or ''}".strip()
    yield from (risk.asked.text for risk in closure.unapproved_risks(state))
    yield from state.proposals[ROOT].left_open.values()
    # In format 1, an unread part was a caveat and no gap.
    files = set(state.started.files) - state.started.unread.keys()
    for task in closure.accepted_work(state, ROOT):
        items = task.opened.items
        if task.report and not (items and all(map(is_redone, items))):
            yield from values.report(task.report).unresolved
        for name in (item for item in items if item in files and not is_redone(item)):
            if (item := values.item(name, state.started.items[name])).unread:
                yield not_read_whole(name, item.unread)
