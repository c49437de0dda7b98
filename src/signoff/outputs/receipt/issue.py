"""Builds a receipt from a run's state. It reads no files, so it records what the run saw."""

from collections.abc import Iterable, Iterator

from signoff.core import closure
from signoff.core import result as results
from signoff.core.cells import Cell
from signoff.core.contract import Evidence, Item, as_text
from signoff.core.encoding import content_hash, decode
from signoff.core.events import RunStarted
from signoff.core.patch import Patch
from signoff.core.quotes import MARGINS
from signoff.core.records import Task
from signoff.core.rows import ItemResult
from signoff.core.state import State
from signoff.core.stored import Values
from signoff.core.tasks import ROOT
from signoff.outputs import summary
from signoff.outputs.receipt import format as f
from signoff.outputs.receipt.audit import audit_of
from signoff.store.secrets import STRUCK, struck_out


def issue(run: str, state: State, values: Values, head: f.Head) -> f.Receipt:
    """Build the receipt with all texts in full. Pass it through `for_sharing` before writing it."""
    result = results.result(run, state, values)
    sources, speakers = dict(_sources(state, values)), closure.deciding_tasks(state, ROOT)
    artifacts = _artifacts(state, values)
    lines = [_line(state, x, sources.get(x.id), speakers.get(x.id)) for x in result.items]
    cited = dict.fromkeys(q.source for work in (*artifacts, *lines) for q in f.quotes_of(work))
    not_copied = {name for name, one in sources.items() if one.kind != "given" or one.image}
    return f.Receipt(
        signoff_receipt=2,
        **result.model_dump(include={"run", "goal", "status", "stop_reason", "reason"}),
        interrupted=result.interrupted,
        forked_from=next((f.Fork(run=x.run, at=x.at) for x in reversed(state.forks)), None),
        answer=summary.own_answer(result),
        checked_by=result.checked_by,
        coverage=_coverage(state, result.coverage),
        criteria=[f.Criterion(**one.model_dump(exclude={"note"})) for one in result.criteria],
        items=lines,
        artifacts=artifacts,
        texts=[_text(state, name, values) for name in cited if name not in not_copied],
        waivers=[f.Waiver(subject=name, reason=why) for name, why in state.waivers.items()],
        questions=_questions(state),
        unresolved=result.unresolved,
        models=sorted(state.by_model),
        spent=f.Spent(**{name: getattr(result.spent, name) for name in f.Spent.model_fields}),
        encoding=state.origin.encoding,
        sheet=state.started.table.sheet if state.started.table else None,
        table_sha256=state.started.table.sha256 if state.started.table else None,
        uploaded=_uploaded(state.started),
        searched=state.started.origin.searched,
        own_files=state.started.origin.own_files,
        unreadable=_unreadable(state.started),
        marks=[f.Mark(**dict(mark)) for mark in result.marks],
        max_wrong=state.origin.max_wrong,
        audit=audit_of(state, values),
        covers=[f.Covers(**dict(one)) for one in result.covers],
        patch=result.patch and _patch(result.patch),
        ledger=head,
    )


def _patch(patch: Patch) -> f.Patch:
    return f.Patch(base=patch.base, sha256=patch.sha256, files=[one.path for one in patch.files])


def for_sharing(receipt: f.Receipt, state: State) -> f.Receipt:
    """Remove the text of private sources, leaving only their hashes and the quotes from them."""
    private = _private(state, receipt.texts)
    texts = [_withheld(one) if one.id in private else one for one in receipt.texts]
    return receipt.model_copy(update={"texts": texts})


def _private(state: State, texts: list[f.Text]) -> set[str]:
    """The ids of private texts, except listed artifacts, whose results are shown anyway."""
    items = not state.origin.public and any(
        "private" in task.opened.labels for task in state.tasks.values()
    )

    def is_private(text: f.Text) -> bool:
        if text.kind == "item":
            return items
        if text.kind == "input":
            return "private" in state.artifacts.input(text.id).labels
        outcome = state.steps[text.id].finished
        return outcome is not None and "private" in outcome.labels

    unlabelled = state.started.format == 1  # It did not mark a run's files as private.
    return {one.id for one in texts if one.kind != "artifact" and (unlabelled or is_private(one))}


def _withheld(text: f.Text) -> f.Text:
    assert text.text is not None, "it is issued in full"
    return text.model_copy(update={"text": None, "sha256": content_hash(text.text.encode())})


def _unreadable(started: RunStarted) -> dict[str, str | None]:
    unfollowed = set(started.origin.unfollowed)
    names = () if started.format == 1 else started.unreadable
    return {name: started.originals.get(name) for name in names if name not in unfollowed}


def _uploaded(started: RunStarted) -> bool | None:
    """A ledger of format 1 does not tell an upload from an item that was given in Python."""
    return started.origin.uploaded or (None if started.format == 1 else False)


def _sources(state: State, values: Values) -> Iterator[tuple[str, f.Source]]:
    started = state.started
    files, rows = set(started.files), set(started.table.ids if started.table else ())
    for name, stored in started.items.items():
        item = Item(id=name, **decode(struck_out(values.data(stored))))
        content, fields = f.fingerprint(item)
        source = f.Source(
            kind="row" if name in rows else "file" if name in files else "given",
            sha256=content,
            file_sha256=started.originals.get(name),
            fields_sha256=fields,
            image=item.image is not None,
            struck=STRUCK in item.text + as_text(item.fields),
        )
        yield name, source


def _line(state: State, item: ItemResult, source: f.Source | None, task: Task | None) -> f.Line:
    """Like an export, a receipt shows a result only if it was accepted."""
    has_cells = (task and task.assessment) or item.id in state.marks.by_item
    accepted, cells = item.status == "accepted", item.cells if has_cells else {}
    by_task = task.id if task and item.status != "missing" else None
    return f.Line(
        id=item.id,
        status=item.status,
        result=item.result if accepted else None,
        nothing_found=accepted and item.nothing_found,
        evidence=_quotes(item.evidence),
        checked_by=item.checked_by,
        reason=item.reason,
        parts=item.parts,
        source=source,
        settled_by=item.id if item.id in state.waivers else by_task,
        cells={name: _cell(cell) for name, cell in cells.items()},
        unread=[*_unread(state, item.id)],
        by_passage=item.by_passage,
    )


def _cell(cell: Cell) -> f.Cell:
    """An open cell's note is feedback, which may have words of a private source."""
    return f.Cell(
        value=cell.value,
        status=cell.status,
        support=cell.support,
        note=cell.note if cell.status == "accepted" else None,
        currency=cell.currency,
        evidence=_quotes(cell.evidence),
    )


def _unread(state: State, item: str) -> Iterator[f.UnreadPart]:
    for part in state.started.unread.get(item, ()):
        subjects = (name for name in (closure.part_name(item, part), item) if name in state.waivers)
        yield f.UnreadPart(where=part.where, reason=part.reason, waived_as=next(subjects, None))


def _artifacts(state: State, values: Values) -> list[f.Artifact]:
    tasks = [task for task in state.tasks.values() if task.accepted and not _is_advice(task)]
    report = (results.artifact(state.artifacts[task.id], values) for task in tasks)
    return [
        f.Artifact(
            id=task.id,
            worker=one.worker,
            items=one.items,
            result=one.result,
            nothing_found=one.nothing_found,
            evidence=_quotes(one.evidence),
            checked_by=task.verdicts[-1].checked_by,
            replaced=any(above.replaced_by for above in task.lineage()),
            reused_from=task.reused.run if task.reused else None,
        )
        for task, one in zip(tasks, report, strict=True)
    ]


def _is_advice(task: Task) -> bool:
    """Reviews and bids, and the work under them, are not part of the result."""
    return any(above.opened.purpose == "advice" for above in task.lineage())


def _quotes(evidence: Iterable[Evidence]) -> list[f.Quote]:
    return [
        f.Quote(
            source=one.source,
            quote=one.quote,
            where=one.where,
            field=one.field,
            spans=[[*span] for span in one.spans],
        )
        for one in evidence
    ]


def _text(state: State, name: str, values: Values) -> f.Text:
    if stored := state.started.items.get(name):
        item = values.item(name, stored)
        margins = [[start, end] for start, end, kind in item.regions if kind in MARGINS]
        return f.Text(id=name, kind="item", tool=None, text=item.text, margins=margins)
    if ref := state.artifacts.get(name):
        task, text = state.tasks.get(name), results.artifact(ref, values).text
        is_listed = task and not _is_advice(task)
        return f.Text(id=name, kind="artifact" if is_listed else "input", tool=None, text=text)
    call = state.steps[name]
    assert call.finished, "only a call that gave a value can be cited"
    text = as_text(values.load(call.finished.value)["value"])
    return f.Text(id=name, kind="call", tool=call.started.name, text=text)


def _coverage(state: State, coverage: results.Coverage) -> f.Coverage:
    items = {*state.scope, *(gap.name for gap in closure.unread_gaps(state))}
    gaps = closure.work_gaps(state, ROOT, state.scope)
    return f.Coverage(
        **coverage.model_dump(include={"total", "accepted", "waived", "missing", "left_out"}),
        open_tasks=[gap.name for gap in gaps if gap.name not in items],
    )


def _questions(state: State) -> list[f.Question]:
    """Those that a person answered, and those that still wait for one."""
    waiting = {question.asked.question for question in closure.open_questions(state)}
    return [
        f.Question(
            id=name,
            kind=one.asked.kind,
            text=one.asked.text,
            answer=one.answer,
            reason=one.reason or None,
            arguments=one.arguments,
        )
        for name, one in state.questions.items()
        if one.answer is not None or name in waiting
    ]
