"""The commands `runs` and `show`. They read stored summaries, and do not import the runtime."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from msgspec import structs
from rich.console import Group
from rich.tree import Tree
from typer import Option

from signoff.cli.options import (
    LEDGER,
    Json,
    LedgerPath,
    Out,
    Run,
)
from signoff.cli.terminal import (
    COLOURS,
    command,
    out,
    plain,
    print_result,
    print_table,
    show,
    show_json,
    show_printable,
    spend,
)
from signoff.core import doubts
from signoff.core import events as e
from signoff.core.cells import is_empty
from signoff.core.contract import as_text
from signoff.core.details import Answered, Details, Overview, TaskDetail
from signoff.core.errors import UsageError, clip, listed
from signoff.core.events import Verdict
from signoff.core.result import Result
from signoff.core.tasks import ROOT
from signoff.store import DEFAULT_LEDGER, open_store, runs
from signoff.store.runs import start_of

MOST_DOUBTS = 30
MOST_RECORD_LINES = 40
_OF_CELLS = ("item", "field", "verdict", "finding", "max_wrong", "model")


def list_runs(ledger: LedgerPath = LEDGER, as_json: Json = False) -> None:
    results: list[Result] = []
    abandoned: set[str] = set()
    if ledger != DEFAULT_LEDGER or Path(ledger).exists():
        with closing(open_store(ledger)) as store:
            results = [runs.overview_of(store, run).result for run in store.runs()]
            running = (one.run for one in results if one.status == "running")
            abandoned = {run for run in running if not store.is_driven(run)}
    if as_json:
        fields = {"run", "goal", "status", "stop_reason", "interrupted", "coverage", "spent"}
        show_json([result.model_dump(include=fields) for result in results])
    elif results:
        print_table(
            ["run", "status", "stop reason", "accepted", "tokens", "goal"],
            (_summary(one, is_abandoned=one.run in abandoned) for one in results),
        )
    else:
        show('No runs yet. Start one with: signoff run "GOAL" PATH')


def show_run(
    run: Run,
    everything: Annotated[
        bool, Option("--all", help="List every task. With --json, add the tasks and their costs.")
    ] = False,
    events: Annotated[bool, Option("--events", help="List its events, by number.")] = False,
    doubtful: Annotated[
        bool, Option("--doubtful", help="List its cells in the order to review them.")
    ] = False,
    at: Annotated[int | None, Option(metavar="N", help="As it was after this event.")] = None,
    out: Out = None,
    ledger: LedgerPath = LEDGER,
    as_json: Json = False,
) -> None:
    if doubtful:
        if events or out is not None:
            raise UsageError(
                "Give --doubtful without --events and --out. A workbook has the order."
            )
        _show_doubtful(run, ledger, at, as_json=as_json, everything=everything)
        return
    if events or out is not None or (as_json and (everything or at is not None)):
        _show_in_full(run, ledger, as_json, everything, events, at, out)
        return
    with closing(open_store(ledger)) as store:
        if as_json:
            show_printable(runs.result_json(store, run))
            return
        overview = runs.overview_of(store, run, at, whole=everything)
        is_running = overview.result.status == "running"
        is_abandoned = is_running and not at and not store.is_driven(run)
        _print_run(overview, ledger, everything, is_live=is_running and not is_abandoned)
        if at:
            fork = command(ledger, "fork", run, "--at", str(at))
            hint = f" Fork from there with: {fork}" * (overview.result.status != "complete")
            show(f"This is how it stood after event {at}.{hint}")
        elif is_abandoned:
            show(f"Its process has stopped. Resume with: {command(ledger, 'resume', run)}")
            if queue := start_of(ledger, run).origin.queue:
                show(f"Or wait: a worker process on the queue {queue} will pick it up.")


def _summary(result: Result, *, is_abandoned: bool) -> list[str]:
    covered = f"{result.coverage.accepted}/{result.coverage.total}" if result.items else ""
    tokens = f"{result.spent.tokens:,}"
    status = "no process" if is_abandoned else result.status
    return [
        result.run,
        *(["interrupted", ""] if result.interrupted else [status, result.stop_reason or ""]),
        covered,
        tokens,
        clip(result.goal, 60),
    ]


def _show_in_full(
    run: str,
    location: str,
    as_json: bool,
    everything: bool,
    events: bool,
    at: int | None,
    target: str | None,
) -> None:
    # Importing these takes longer than all that a plain `show` does.
    from signoff.api.ledger import Ledger
    from signoff.cli import out_file

    ledger = Ledger(location)
    result = ledger.result(run, at=at)
    if target is not None:
        out_file.write(result, target, location, at)
    if events:
        _print_events(ledger.events(run)[:at], as_json)
    elif as_json:
        show_json(_with_details(result, ledger.details(run, at=at)) if everything else result)


def _with_details(result: Result, details: Details) -> dict[str, Any]:
    """Only a dump leaves out the items' internal fields. It would also drop zeros from `spent`."""
    return dict(result) | result.model_dump(include={"items"}) | dict(details)


def _show_doubtful(
    run: str, ledger: str, at: int | None, *, as_json: bool, everything: bool
) -> None:
    with closing(open_store(ledger)) as store:
        found = doubts.doubtful(runs.result_of(store, run, runs.state_of(store, run, at)).items)
    if as_json:
        show_json(found)
        return
    if not found:
        show(f"Run {run} has no cell that a person has not checked.")
        return
    shown = found if everything else found[:MOST_DOUBTS]
    print_table(["item", "field", "value", "why"], map(_doubt, shown))
    if len(shown) < len(found):
        show(f"These are the first {len(shown)} of {len(found):,} cells. --all lists the rest.")
    first = ["mark", run, found[0].item, "--field", found[0].field, "--right"]
    show("Mark what you check, as in:")
    show(f"  {command(ledger, *first)}")


def _doubt(one: doubts.Doubt) -> list[str]:
    value = "" if is_empty(one.value) else clip(as_text(one.value))
    return [one.item, one.field, value, "; ".join(one.reasons)]


def _print_record(step: str, value: Any, everything: bool) -> None:
    """What a topology recorded, such as a supervisor's plan."""
    lines = _outline(step, value, "")
    for indent, text in islice(lines, None if everything else MOST_RECORD_LINES):
        show(indent + (text if everything else clip(text, 300)), "dim")
    show("  …\n" if next(lines, None) else "", "dim")


def _outline(name: object, value: Any, indent: str) -> Iterator[tuple[str, str]]:
    parts = dict(enumerate(value, 1)) if isinstance(value, list) else value
    is_row = isinstance(value, list) and not any(isinstance(one, dict | list) for one in value)
    if is_row or not isinstance(parts, dict):
        yield indent, f"{name}: {as_text(value)}"
        return
    yield indent, f"{name}:"
    for key, part in parts.items():
        yield from _outline(key, part, f"{indent}  ")


def _print_run(overview: Overview, location: str, everything: bool, *, is_live: bool) -> None:
    result, details = overview.result, overview.details
    if fork := details.forked_from:
        show(f"Forked from run {fork.run} at event {fork.at}.")
    show(f"Goal: {result.goal}\n", "bold")
    for step, value in details.records.items():
        _print_record(step, value, everything)
    out().print(_tree(overview, is_live))
    show()
    for one in details.answers:
        show(f"{one.id} ({one.task}): {one.text if everything else clip(one.text, 600)}")
        show(f"  A person answered: {_answer(one)}\n", "bold")
    for note in details.notes:
        show(f"A person left a note: {note}\n", "bold")
    costs = [[one.label, spend(one.spent)] for one in details.costs]
    costs += [[f"all calls to {name}", spend(spent)] for name, spent in details.by_model.items()]
    if costs:
        print_table(["cost of", "spent"], costs)
    print_result(result, location)
    if overview.reused:
        show(f"Reused: {overview.reused:,} of {overview.tasks:,} tasks")


def _tree(overview: Overview, is_live: bool) -> Tree:
    children: dict[str, list[TaskDetail]] = defaultdict(list)
    for task in overview.details.tasks:
        children[task.parent].append(task)

    def grow(branch: Tree, parent: str) -> None:
        for task in children[parent]:
            grow(branch.add(_task(task, is_live)), task.id)
        if more := overview.children.get(parent, 0) - len(children[parent]):
            branch.add(f"and {more:,} more: see --all")

    tree = Tree(ROOT)
    grow(tree, ROOT)
    for verdict in overview.details.root_checks:
        tree.add(plain(f"root check: {_verdict(verdict)}"))
    return tree


def _task(task: TaskDetail, is_live: bool) -> Group:
    state = "interrupted" if task.state == "running" and not is_live else task.state
    head = plain(f"{task.id}  {task.worker}  ", "bold") + plain(state, COLOURS.get(state, ""))
    told = task.verdicts and task.verdicts[-1].feedback == task.ending
    verdicts = {f"attempt {n}": _verdict(verdict) for n, verdict in enumerate(task.verdicts, 1)}
    if task.reused_from:
        verdicts = {"reused from": f"{task.reused_from}, {_verdict(task.verdicts[-1])}"}
    facts = {
        "task": task.task,
        "items": listed(task.items),
        "reason": task.reason,
        "inputs": listed(f"{ref.id} v{ref.version} ({ref.hash[:8]})" for ref in task.inputs),
        "stop when": task.stop_when,
        **verdicts,
        "ended": "" if told else task.ending,
        "replaced by": task.replaced_by,
        "spent": spend(task.spent),
    }
    return Group(
        head, *(plain(f"{name}: {clip(text, 600)}") for name, text in facts.items() if text)
    )


def _answer(one: Answered | e.QuestionAnswered) -> str:
    if one.arguments is not None:
        return f"{one.answer}, with the arguments changed to {as_text(one.arguments)}"
    return ": ".join(filter(None, [one.answer, one.reason]))


def _verdict(verdict: Verdict) -> str:
    by = f" by {' and '.join(verdict.checked_by)}" if verdict.checked_by else ""
    return f"accepted{by}" if verdict.accepted else f"not accepted{by}: {verdict.feedback}"


def _print_events(entries: Sequence[e.Entry], as_json: bool) -> None:
    if as_json:
        show_json([{"seq": one.seq, "at": one.at, "event": _fields(one.event)} for one in entries])
        return
    width = len(str(len(entries)))
    for one in entries:
        words = " ".join(str(word) for word in _words(one.event) if word)
        line = f"{one.seq:>{width}}  {one.event.type:17}  {clip(words, 160)}"
        print(plain(line).plain, file=out().file)  # there may be too many for rich to lay out
    out().file.flush()


def _fields(event: e.Event) -> dict[str, Any]:
    return {"type": event.type, **structs.asdict(event)}


def _words(event: e.Event) -> list[Any]:
    match event:
        case e.RunStarted():
            return [event.goal]
        case e.RunForked():
            return ["from", event.run, "at", event.at]
        case e.BranchesActed():
            return [listed(map(_unsafe_step, event.deeds))]
        case e.TaskOpened():
            return [event.task, f"{event.worker}:", listed(event.items, 2) or event.instruction]
        case e.StepStarted():
            effects = event.effects != "none" and f"({event.effects})"
            return [event.step, event.kind, event.name, effects]
        case e.AttemptJudged():
            reused = event.reused and f"(reused from {event.reused.run})"
            return [event.task, event.state, reused, event.verdict.feedback]
        case e.RootChecked(verdict=verdict):
            return [event.frame, "accepted" if verdict.accepted else "refused:", verdict.feedback]
        case e.QuestionAnswered():
            return [event.question, _answer(event)]
    telling = ("question", "step", "task", "frame", "subject", "stop_reason", "reason", "text")
    return [getattr(event, name, None) for name in (*telling, "fault", *_OF_CELLS)]


def _unsafe_step(one: e.UnsafeStep) -> str:
    is_copy = one.branch == "copy"
    return f"{one.run} was copied to {one.name}" if is_copy else f"{one.run}:{one.step}"
