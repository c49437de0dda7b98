"""The commands that execute runs: `run`, `resume`, `fork` and `worker`."""

import logging
import sys
from collections import Counter
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NoReturn

from typer import Argument, Option

from signoff.api.driver import Watch
from signoff.api.dry_run import Cost, DryRun, estimate
from signoff.api.export import Target
from signoff.api.ledger import Ledger
from signoff.api.prepare import RunOptions
from signoff.api.resume import resume_run
from signoff.api.run import wait
from signoff.api.start import PreparedRun, start_run
from signoff.cli import out_file, process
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
    Out,
    Output,
    Price,
    Public,
    Run,
    Settings,
    Small,
    TeamFile,
    Temporal,
    Thinking,
    Window,
    parse_fields,
    parse_pairs,
    run_options,
)
from signoff.cli.process import INTERRUPTED, WRONG_USAGE, exit_with, stop_gracefully
from signoff.cli.progress import Progress
from signoff.cli.terminal import (
    command,
    err,
    other_answers,
    print_result,
    print_table,
    say,
    show,
    show_json,
    take_over,
)
from signoff.core.details import MOST_ROWS
from signoff.core.errors import UsageError, counted
from signoff.core.result import Result
from signoff.models import activity
from signoff.outputs.summary import left_out_line

EXIT = {"complete": 0, "failed": 1, "partial": 3, "blocked": 4}

_DRY_RUN_STATUS = {"unreadable": "unreadable", "to_do": "to do", "reused": "likely reused"}


def run(
    goal: Annotated[str, Argument(metavar="GOAL", help="What you want done.")],
    paths: Annotated[
        list[str] | None, Argument(metavar="PATH", help="Files, folders or quoted globs.")
    ] = None,
    rows: Annotated[
        str | None, Option(metavar="FILE", help="A table: each row is an item.")
    ] = None,
    sheet: Annotated[
        str | None, Option(metavar="NAME", help="Which sheet of the workbook has the rows.")
    ] = None,
    team: TeamFile = None,
    settings: Settings = None,
    field: Field = None,
    fields: FieldsFile = None,
    id: Annotated[str | None, Option(metavar="RUN", help="An id for the run.")] = None,
    after: Annotated[str | None, Option(metavar="RUN", help="Follow up an earlier run.")] = None,
    reuse: Annotated[
        str | None, Option(metavar="RUN", help="Reuse its results where nothing has changed.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only list the items, and estimate the cost.")
    ] = False,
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
    max_wrong: Annotated[
        float | None,
        Option(
            metavar="SHARE",
            help="Sign off only after an audit with this limit, such as 0.05.",
        ),
    ] = None,
    out: Out = None,
    ledger: LedgerPath = LEDGER,
    temporal: Temporal = None,
    as_json: Json = False,
) -> None:
    limits = {"max_tokens": max_tokens, "thinking": thinking, "window": window}
    options = run_options(
        team, settings, ledger, budget, model, base_url, model_mode, small, price, **limits
    )
    options |= RunOptions(rows=rows, sheet=sheet, encoding=encoding, public=public)
    options |= RunOptions(fields=parse_fields(fields, field), max_wrong=max_wrong)
    options |= RunOptions(id=id, after=after, reuse=reuse, temporal=temporal)
    take_over()
    with Progress().shown(), activity.doing("Reading the items"):
        prepared = PreparedRun.of(goal, paths or [], options)
    if out is not None:
        out_file.check(out, prepared)
        for file in fields or ():
            Target(out, ledger).check_definition(file, Path())
    if dry_run:
        (show_json if as_json else _print_dry_run)(estimate(prepared))
    else:
        _drive(partial(start_run, prepared), options, Output(as_json, out))


def resume(
    run: Run,
    team: TeamFile = None,
    settings: Settings = None,
    model: ModelName = None,
    base_url: BaseUrl = None,
    model_mode: Mode = None,
    small: Small = False,
    max_tokens: MaxTokens = None,
    thinking: Thinking = None,
    window: Window = None,
    price: Price = None,
    budget: Caps = None,
    out: Out = None,
    ledger: LedgerPath = LEDGER,
    temporal: Temporal = None,
    as_json: Json = False,
) -> None:
    limits = {"max_tokens": max_tokens, "thinking": thinking, "window": window}
    options = run_options(
        team, settings, ledger, budget, model, base_url, model_mode, small, price, **limits
    )
    options["temporal"] = temporal
    if out is not None:
        out_file.check_for(out, ledger, run, options["settings"])
    _drive(partial(resume_run, run, options), options, Output(as_json, out))


def fork(
    run: Run,
    at: Annotated[
        int | None,
        Option(metavar="N", help="An event of `show --events`. By default, the latest possible."),
    ] = None,
    id: Annotated[str | None, Option(metavar="RUN", help="An id for the fork.")] = None,
    answer: Annotated[
        list[str] | None,
        Option(metavar="QUESTION=TEXT", help="Answer a question differently in the fork."),
    ] = None,
    team: TeamFile = None,
    settings: Settings = None,
    model: ModelName = None,
    base_url: BaseUrl = None,
    model_mode: Mode = None,
    small: Small = False,
    max_tokens: MaxTokens = None,
    thinking: Thinking = None,
    window: Window = None,
    price: Price = None,
    budget: Caps = None,
    out: Out = None,
    ledger: LedgerPath = LEDGER,
    as_json: Json = False,
) -> None:
    limits = {"max_tokens": max_tokens, "thinking": thinking, "window": window}
    options = run_options(
        team, settings, ledger, budget, model, base_url, model_mode, small, price, **limits
    )
    if out is not None:
        out_file.check_for(out, ledger, run, options["settings"])
    book = Ledger(ledger)
    forked = book.fork(run, at=at, id=id, answers=parse_pairs(answer, "--answer q1=deny"))
    if origin := book.details(forked).forked_from:
        say(f"Run {forked} is a fork of {run} at event {origin.at}.", "dim")
    _drive(partial(resume_run, forked, options), options, Output(as_json, out))


def worker(
    ledger: Annotated[str, Option(metavar="URL", help="The ledger, as postgresql://…")],
    temporal: Annotated[str, Option(metavar="HOST:PORT", help="The Temporal server.")],
    team: TeamFile = None,
    queue: Annotated[
        list[str] | None, Option(metavar="NAME", help="A queue to serve. By default, the team's.")
    ] = None,
    slots: Annotated[int, Option(metavar="N", help="Concurrent attempts per queue.")] = 16,
) -> None:
    from signoff.api.run import work

    take_over(logging.INFO)
    # It logs a traceback for each attempt that a second Ctrl-C cuts short. We report its faults.
    logging.getLogger("temporalio").addHandler(logging.NullHandler())
    stop_gracefully()
    with suppress(KeyboardInterrupt):
        work(team, ledger=ledger, temporal=temporal, queues=queue or [], slots=slots)
    exit_with(0)


def _drive(
    begin: Callable[[Watch], Coroutine[Any, Any, Result]], options: RunOptions, output: Output
) -> NoReturn:
    take_over()
    stop_gracefully()
    ledger, as_json = options["ledger"], output.as_json
    options["on_event"] = progress = Progress()
    try:
        with progress.shown():
            result = wait(begin(progress.watch))
        while not as_json and _ask_in_place(result, Ledger(ledger)):
            with progress.shown():
                result = wait(resume_run(result.run, options, progress.watch))
    except KeyboardInterrupt:
        hint = f" Resume with: {command(ledger, 'resume', progress.run)}" if progress.run else ""
        if progress.run and Ledger(ledger).result(progress.run).status == "running":
            hint = f" The run is still going. To stop it: {command(ledger, 'cancel', progress.run)}"
        say(f"\nInterrupted.{hint}")
        if as_json and progress.run:
            show_json(Ledger(ledger).result(progress.run))
        exit_with(INTERRUPTED)
    if as_json:
        show_json(result)
        if result.questions:
            say(
                "Answer with: "
                + command(ledger, "answer", result.run, result.questions[0].id, "TEXT")
            )
    else:
        say("")
        print_result(result, ledger)
    if process.lost_output():
        say(f"The result is in the ledger: {command(ledger, 'show', result.run)}")
    try:
        if output.file is not None:
            out_file.write(result, output.file, ledger)
    except UsageError as error:
        say(f"error: {error}")
        exit_with(EXIT[result.status] or WRONG_USAGE)
    exit_with(EXIT[result.status])


def _ask_in_place(result: Result, ledger: Ledger) -> bool:
    """On a terminal, ask the user the run's open questions. True if any was answered.

    The run is then resumed, so one that a person has taken over is left alone.
    """
    if result.stop_reason == "human_takeover":
        return False
    if not (sys.stdin and sys.stdin.isatty() and err().is_terminal):
        return False
    answered = False
    for question in result.questions:
        say(f"\n{question.id}: {question.text}", "bold")
        if more := other_answers(question):
            say(more.replace("'", ""), "dim")
        choices = " / ".join(question.choices or ["your answer"])
        while text := _input(f"{choices} (Enter leaves it open): "):
            try:
                ledger.answer(result.run, {question.id: text})
            except UsageError as error:
                say(str(error))
            else:
                answered = True
                break
    return answered


def _input(prompt: str) -> str:
    err().print(prompt, end="")
    return sys.stdin.readline().strip()


def _print_dry_run(found: DryRun) -> None:
    items, cost = found.items, found.estimate
    if len(items) > MOST_ROWS:
        items = sorted(items, key=lambda one: list(_DRY_RUN_STATUS).index(one.status))[:MOST_ROWS]
    if items:
        rows = (
            [
                one.id,
                f"{one.tokens:,}",
                ": ".join(filter(None, [_DRY_RUN_STATUS[one.status], one.reason])),
            ]
            for one in items
        )
        print_table(["item", "tokens", "status"], rows)
        counts = Counter(one.status for one in found.items)
        rest = f" These are {len(items)} of them: --json has all." * (items is not found.items)
        totals = ", ".join(f"{n:,} {_DRY_RUN_STATUS[word]}" for word, n in counts.items())
        show(f"Items: {totals}.{rest}")
    if found.left_out:
        show(left_out_line(found.left_out), "yellow")
    show(f"Estimate: {_in_words(cost)}", "bold")
    if cost.with_all_checks.tokens > cost.tokens:
        most = _in_words(cost.with_all_checks)
        show(f"If every cell needs a second reader and a second look: {most}")
    show(f"Method: {cost.method}")
    for what in cost.not_estimated:
        show(f"Not estimated: {what}")
    show("This was a dry run. Nothing was spent or recorded.")


def _in_words(cost: Cost) -> str:
    calls = counted(cost.model_calls, "model call")
    dollars = f", ${cost.usd:,.4f}" if cost.usd else ""
    return f"{calls}, about {cost.tokens:,} tokens{dollars}"
