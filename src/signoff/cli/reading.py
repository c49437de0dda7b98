"""`runs` and `show`."""

from collections import defaultdict
from contextlib import closing
from pathlib import Path

from rich.console import Group
from rich.tree import Tree

from signoff.cli.results import COLOURS, print_result, print_table, spend
from signoff.cli.terminal import command, out, plain, show_json, show_printable
from signoff.cli.terminal import show as line
from signoff.core.contract import as_text
from signoff.core.details import TaskDetail
from signoff.core.errors import clip, listed
from signoff.core.events import Verdict
from signoff.core.overview import Overview
from signoff.core.result import Result
from signoff.core.tasks import ROOT
from signoff.store import DEFAULT_LEDGER, open_store
from signoff.teams import projections
from signoff.teams.reading import start_of


def runs(location: str, as_json: bool) -> None:
    results: list[Result] = []
    if location != DEFAULT_LEDGER or Path(location).exists():
        with closing(open_store(location)) as store:
            results = [projections.overview_of(store, run).result for run in store.runs()]
    if as_json:
        fields = {"run", "goal", "status", "stop_reason", "coverage", "spent"}
        show_json([result.model_dump(include=fields) for result in results])
    elif results:
        print_table(
            ["run", "status", "stop reason", "accepted", "tokens", "goal"], map(_summary, results)
        )
    else:
        line('No runs yet. Start one with: signoff run "GOAL" PATH')


def _summary(result: Result) -> list[str]:
    covered = f"{result.coverage.accepted}/{result.coverage.total}" if result.items else ""
    tokens = f"{result.spent.tokens:,}"
    return [
        result.run,
        result.status,
        result.stop_reason or "",
        covered,
        tokens,
        clip(result.goal, 60),
    ]


def show(
    run: str,
    location: str,
    as_json: bool,
    *,
    everything: bool,
    events: bool,
    at: int | None,
    target: str | None,
) -> None:
    if events or target is not None or (as_json and (everything or at is not None)):
        _show_in_full(run, location, as_json, everything, events, at, target)
        return
    with closing(open_store(location)) as store:
        if as_json:
            show_printable(projections.result_json(store, run))
            return
        overview = projections.overview_of(store, run, at, whole=everything)
        _print_run(overview, location, everything)
        if at:
            fork = command(location, "fork", run, "--at", str(at))
            hint = f" Go on from there with: {fork}" * (overview.result.status != "complete")
            line(f"This is how it stood after event {at}.{hint}")
        elif overview.result.status == "running" and not store.is_driven(run):
            line(f"No process is driving it. Go on with: {command(location, 'resume', run)}")
            if queue := start_of(location, run).origin.queue:
                line(f"A worker process on the queue {queue} takes it up with no resume.")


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
    from signoff.cli import history, targets
    from signoff.teams.ledger import Ledger

    ledger = Ledger(location)
    result = ledger.result(run, at=at)
    if target is not None:
        targets.write(result, target, location, at)
    if events:
        history.events(run, ledger, at, as_json)
    elif as_json:
        show_json({**dict(result), **dict(ledger.details(run, at=at))} if everything else result)


def _print_run(overview: Overview, location: str, everything: bool) -> None:
    result, details = overview.result, overview.details
    if fork := details.forked_from:
        line(f"Forked from run {fork.run} at event {fork.at}.")
    line(f"Goal: {result.goal}\n", "bold")
    for step, value in details.records.items():
        line(f"{step}: {as_text(value) if everything else clip(as_text(value), 1000)}\n", "dim")
    out().print(_tree(overview))
    line()
    costs = [("worker", *pair) for pair in details.by_worker.items()]
    costs += [("model", *pair) for pair in details.by_model.items()]
    if costs:
        print_table(
            ["cost of", "spent"], ([f"{kind} {name}", spend(spent)] for kind, name, spent in costs)
        )
    print_result(result, location)
    if overview.reused:
        line(f"Reused: {overview.reused:,} of {overview.tasks:,} tasks")


def _tree(overview: Overview) -> Tree:
    children: dict[str, list[TaskDetail]] = defaultdict(list)
    for task in overview.details.tasks:
        children[task.parent].append(task)

    def grow(branch: Tree, parent: str) -> None:
        for task in children[parent]:
            grow(branch.add(_task(task)), task.id)
        if more := overview.children.get(parent, 0) - len(children[parent]):
            branch.add(f"and {more:,} more: see --all")

    tree = Tree(ROOT)
    grow(tree, ROOT)
    for verdict in overview.details.root_checks:
        tree.add(plain(f"root check: {_verdict(verdict)}"))
    return tree


def _task(task: TaskDetail) -> Group:
    head = plain(f"{task.id}  {task.worker}  ", "bold") + plain(
        task.state, COLOURS.get(task.state, "")
    )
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


def _verdict(verdict: Verdict) -> str:
    by = f" by {' and '.join(verdict.checked_by)}" if verdict.checked_by else ""
    return f"accepted{by}" if verdict.accepted else f"not accepted{by}: {verdict.feedback}"
