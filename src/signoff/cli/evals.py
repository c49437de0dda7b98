"""The command `eval`."""

import logging
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, NoReturn

from typer import Argument, Option

from signoff.api.export import Target
from signoff.api.ledger import Ledger
from signoff.cli import out_file
from signoff.cli.options import (
    LEDGER,
    BaseUrl,
    Caps,
    Encoding,
    Field,
    FieldsFile,
    Json,
    LedgerPath,
    MaxTokens,
    Mode,
    ModelName,
    Output,
    Price,
    Public,
    Settings,
    Small,
    TeamFile,
    Thinking,
    Window,
    parse_fields,
    parse_pairs,
    run_options,
)
from signoff.cli.process import INTERRUPTED, WRONG_USAGE, exit_with, stop_gracefully
from signoff.cli.terminal import command, print_table, say, show, show_json, take_over
from signoff.core.errors import UsageError, clip
from signoff.evals import Evaluation, evaluate, page, saved, summary
from signoff.evals.report import Trial, apply_thresholds
from signoff.outputs import files

MISSED, UNFINISHED = 1, 3
MOST_NAMED = 10
_FOR_TASKS = ("team", "settings", "fields", "k", "limit", "baseline", "model", "budget")
_REPORT = re.compile(rb'\n<title>Eval: |\n  "total_spent": \{')


def run_eval(
    tasks: Annotated[
        str | None,
        Argument(
            metavar="TASKS", help="JSON Lines, or a HumanEval, MBPP, GAIA or AssistantBench file."
        ),
    ] = None,
    team: TeamFile = None,
    settings: Settings = None,
    field: Field = None,
    fields: FieldsFile = None,
    k: Annotated[
        int | None, Option("-k", metavar="N", help="Trials of each task: 1 by default.")
    ] = None,
    limit: Annotated[int | None, Option(metavar="N", help="Only the first N tasks.")] = None,
    baseline: Annotated[
        bool, Option("--baseline", help="Also run one agent with the same model, tools and budget.")
    ] = False,
    trials: Annotated[
        str | None, Option(metavar="FILE", help="Only report on a table of task_id,trial,reward.")
    ] = None,
    threshold: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="Fail if a figure misses this, as in pass^1=0.8."),
    ] = None,
    id: Annotated[
        str | None,
        Option(metavar="EVAL", help="An id to start or resume. With no TASKS, show its report."),
    ] = None,
    model: ModelName = None,
    base_url: BaseUrl = None,
    model_mode: Mode = None,
    small: Small = False,
    max_tokens: MaxTokens = None,
    thinking: Thinking = None,
    window: Window = None,
    price: Price = None,
    budget: Caps = None,
    encoding: Encoding = None,
    public: Public = False,
    out: Annotated[
        str | None, Option(metavar="FILE", help="Write the report as .html or .json.")
    ] = None,
    ledger: LedgerPath = LEDGER,
    as_json: Json = False,
) -> None:
    limits = {"max_tokens": max_tokens, "thinking": thinking, "window": window}
    options = run_options(
        team, settings, ledger, budget, model, base_url, model_mode, small, price, **limits
    )
    more = {"k": k, "limit": limit, "baseline": baseline or None, "trials": trials, "id": id}
    given = {**options, **more, "encoding": encoding, "public": public}
    given["fields"] = parse_fields(fields, field)
    _measure(tasks, threshold or [], given, Output(as_json, out))


def _measure(
    tasks: str | None, bounds: list[str], options: Mapping[str, Any], output: Output
) -> NoReturn:
    given = {name: value for name, value in options.items() if value not in (None, {})}
    named = [one if "=" in one else f"pass^1={one}" for one in bounds]
    wanted = parse_pairs(named, "--threshold pass^1=0.8")
    if output.file is not None:
        _checked_target(output.file, tasks, given)
    take_over(logging.INFO)
    stop_gracefully()
    try:
        report = _report(tasks, wanted, given)
    except KeyboardInterrupt:
        say("\nInterrupted. To resume, run the same command with the eval's --id.")
        exit_with(INTERRUPTED)
    if output.as_json:
        show_json(report)
        for line in (*summary.warnings(report), *report.missed):
            say(line)
    else:
        _print(report, given["ledger"])
    status = MISSED * bool(report.missed) if report.is_finished else UNFINISHED
    try:
        if output.file is not None:
            _write(report, output.file, tasks, given)
    except UsageError as error:
        say(f"error: {error}")
        if report.id:
            elsewhere = out_file.free_name(output.file or "", report.id)
            again = command(given["ledger"], "eval", "--id", report.id, "--out", elsewhere)
            say(f"The scores are kept:\n  {again}")
        exit_with(status or WRONG_USAGE)
    exit_with(status)


def _report(tasks: str | None, wanted: dict[str, str], given: dict[str, Any]) -> Evaluation:
    if tasks is None and given.keys() & _FOR_TASKS:
        raise UsageError(
            "Options such as --team, -k and --model are for a file of tasks. Name one."
        )
    if tasks is None and "id" in given and "trials" not in given:
        return apply_thresholds(saved(given["id"], given["ledger"]), wanted)
    return evaluate(tasks, thresholds=wanted, on_trial=_progress, **given)


def _checked_target(out: str, tasks: str | None, given: dict[str, Any]) -> Target:
    files.check_writable(out)
    if not out.lower().endswith((".html", ".json")):
        raise UsageError(f"Cannot write {out}: an eval's report ends in .html or .json.")
    target = Target(out, given["ledger"], is_ours=_is_a_report(out))
    target.check_settings(given.get("settings", {}).values(), Path())
    fields = (one for one in given.get("fields", ()) if isinstance(one, Path))
    for name in filter(None, [tasks, given.get("trials"), given.get("team"), *fields]):
        target.check_definition(Path(name), Path())
    return target


def _is_a_report(out: str) -> bool:
    with suppress(OSError):
        return bool(_REPORT.search(files.real(out).read_bytes()))
    return False


def _write(report: Evaluation, out: str, tasks: str | None, given: dict[str, Any]) -> None:
    target = _checked_target(out, tasks, given)
    if report.id:
        tried = set(Ledger(given["ledger"]).runs())
        for run in (trial.run for trial in report.trials if trial.run and trial.run in tried):
            target.check_run(run)
    if not report.is_finished:
        target.check_unused("this eval is not finished")
    is_page = out.lower().endswith(".html")
    files.write(out, page.render(report) if is_page else report.model_dump_json(indent=2).encode())
    say(f"Wrote {out}.")


def _progress(trial: Trial, place: int, total: int) -> None:
    about = f"{trial.run} ({clip(trial.task, 40)})"
    say(f"[{place}/{total}] {about}: {summary.outcome(trial)}, {trial.spent.seconds:.1f} s", "dim")


def _print(report: Evaluation, ledger: str) -> None:
    for label, text in summary.facts(report).items():
        show(f"{label}: {text}")
    show()
    print_table(["", *report.sides], ([label, *cells] for label, cells in summary.rows(report)))
    show(summary.CAVEAT, "dim")
    if cells := summary.cell_rows(report):
        show()
        print_table([*summary.CELL_HEADINGS], ([label, *rest] for label, rest in cells))
    if false := [t for t in report.trials if t.side == "team" and t.is_false_sign_off]:
        show(f"\nSigned off, but wrong (`{command(ledger, 'show', 'RUN')}` has each):", "bold")
        for trial in false[:MOST_NAMED]:
            show(f"  {trial.run} ({clip(trial.task, 40)}): {trial.reason}")
        if len(false) > MOST_NAMED:
            show(f"  and {len(false) - MOST_NAMED:,} more, which --json has")
    if short := [t for t in report.trials if t.side == "team" and t.fell_short]:
        why = command(ledger, "explain", str(short[0].run))
        show(f"\n{len(short):,} of the team's runs had no sign-off. For the first: {why}")
    if said := summary.verdict(report):
        show(f"\n{said[0]}", "bold")
        show(said[1])
    for line in summary.warnings(report):
        show(f"\n{line}", "yellow")
    for line in report.missed:
        show(f"\nMissed: {line}", "bold red")
