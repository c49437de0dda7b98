"""What a follow-up takes from the run before it: its accepted work, and what it left open."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from signoff.api.earlier_table import copy_table, shown_whole
from signoff.api.scope import Scope, unread_parts
from signoff.core import closure, result
from signoff.core.audit import report as audits
from signoff.core.errors import UsageError, listed
from signoff.core.events import ArtifactRef, EarlierTable, Hash, Inherited
from signoff.core.records import Task
from signoff.core.rows import item_results, not_read_whole
from signoff.core.state import State
from signoff.core.stored import StoredReport, Values
from signoff.core.tasks import ROOT
from signoff.inputs.archives import archive_around
from signoff.inputs.discovery import base_of
from signoff.inputs.text import name_of
from signoff.store.base import Store
from signoff.store.journal import BlobCache, blob
from signoff.store.runs import read_whole
from signoff.store.secrets import Secrets


class FollowUp(NamedTuple):
    inputs: list[ArtifactRef]
    """Under ids that name the earlier run."""
    blobs: dict[Hash, bytes]
    inherited: dict[str, Inherited]
    left_out: dict[str, int]
    earlier: EarlierTable | None = None


def follow_up(store: Store, run: str | None, new: Scope, folder: str) -> FollowUp:
    """An item in the `new` run's own scope is done again, so its gaps are not inherited."""
    if not run:
        return FollowUp([], {}, {}, {})
    state = read_whole(store, run, contents := BlobCache(store))
    if state.stopped is None:
        resume = f"signoff resume {store.argument(run)}"
        raise UsageError(f"Run {run} has not ended. Wait for it, or `{resume}`, first.")
    answers = [t for t in state.children[ROOT] if t.opened.purpose == "answer" and t.accepted]
    tasks = [*closure.accepted_work(state, ROOT), *answers[-1:]]
    copy = copy_table(run, state, contents)
    if not (tasks or (copy and copy.table.run == run and copy.table.has_cells)):
        raise UsageError(f"Run {run} has no accepted work to build on.")
    inputs = [_as_input(run, state, task) for task in tasks]
    scope = {one.id for one in new.found}
    paths = {_path(folder, name) for name in (*scope, *_whole_archives(new))}

    def is_redone(name: str) -> bool:
        return _path(state.origin.folder, name) in paths

    inherited = _passed_on(state) | _missing(run, state)
    for number, text in enumerate(dict.fromkeys(_caveats(run, state, contents, is_redone)), 1):
        inherited[f"{run}:caveat-{number}"] = Inherited(run=run, reason=text, is_missing=False)
    blobs, earlier = dict(store.blobs(name for ref in inputs for name in ref.blobs)), None
    for ref, data in _given_by_people(run, state, contents):
        inputs.append(ref)
        blobs[ref.hash] = data
    if copy:
        shown = [f"{run}:{task.id}" for task in shown_whole(tasks, copy.table, state, contents)]
        earlier, more = copy.stored(store, shown)
        blobs |= more
    return FollowUp(
        inputs,
        blobs,
        {
            f"{one.run}:{name}" if name in scope else name: one
            for name, one in inherited.items()
            if not is_redone(one.part_of or name)
        },
        {name: files for name, files in state.started.left_out.items() if not is_redone(name)},
        earlier,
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


def _given_by_people(run: str, state: State, values: Values) -> Iterator[tuple[ArtifactRef, bytes]]:
    """An unreadable item whose cells a person gave has a result, and yet no task."""
    filled = [item for item in state.started.unreadable if state.marks.fill(item)]
    for row in item_results(state, ROOT, filled, values):
        name, data = blob(StoredReport(result=row.result).encoded(), Secrets.of_environment())
        ref = ArtifactRef(
            id=f"{run}:{row.id}",
            version=1,
            hash=name,
            worker="a person",
            items=[row.id],
            labels=["private"] * (not state.origin.public),
        )
        yield ref, data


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
    for one in closure.criteria(state, ROOT):
        waivers[f"{run}:{one.id}"] = state.waivers.get(one.id)
    for name, reason in waivers.items():
        if reason:
            said = f"Waived: {reason}"
            found[name] = Inherited(run=run, reason=said, waived=True, part_of=parts.get(name))
    return found


def _caveats(
    run: str, state: State, values: Values, is_redone: Callable[[str], bool]
) -> Iterator[str]:
    if result.status(state) != "complete" and not closure.gaps(state, ROOT, state.scope):
        yield f"It was not signed off. {result.stated_reason(run, state) or ''}".strip()
    elif audit := audits.reason(state.audits, state.origin.max_wrong, run):
        yield f"It was not signed off. {audit}"
    yield from (risk.asked.text for risk in closure.unapproved_risks(state))
    yield from state.proposals[ROOT].left_open.values()
    # In format 1, an unread part was a caveat and no gap.
    files = set(state.started.files) - state.started.unread.keys()
    about: dict[str, list[str]] = {}
    for task in closure.accepted_work(state, ROOT):
        items = task.opened.items
        if task.report and not (items and all(map(is_redone, items))):
            for text in closure.open_points(state, task, values.report(task.report).unresolved):
                about.setdefault(text, []).extend(items)
        for name in (item for item in items if item in files and not is_redone(item)):
            if (item := values.item(name, state.started.items[name])).unread:
                about[not_read_whole(name, item.unread)] = []
    for text, names in about.items():
        yield f"{listed(dict.fromkeys(names))}: {text}" if names else text
