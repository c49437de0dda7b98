"""`run`, `resume` and `fork`."""

import os
import sys
from collections.abc import Callable
from contextlib import closing
from typing import Any, NamedTuple, NoReturn

from signoff.cli import garbage, pairs, signals, streams, targets
from signoff.cli.estimates import print_dry_run
from signoff.cli.progress import Progress
from signoff.cli.results import print_result
from signoff.cli.signals import stop_in_order
from signoff.cli.terminal import command, err, say, show_json, take_over
from signoff.core.errors import UsageError
from signoff.core.events import ANSWERS
from signoff.core.result import Result
from signoff.teams import running
from signoff.teams.beginning import Beginning
from signoff.teams.blocking import wait
from signoff.teams.estimate import dry_run
from signoff.teams.ledger import Ledger
from signoff.teams.running import ResumeOptions

EXIT = {"complete": 0, "failed": 1, "partial": 3, "blocked": 4}
WRONG_USAGE, INTERRUPTED = 2, signals.INTERRUPTED
PRICES = ("input", "output", "cache_read", "cache_write")


class Output(NamedTuple):
    as_json: bool
    file: str | None


def options(
    team: str | None,
    settings: list[str] | None,
    ledger: str,
    caps: list[str] | None,
    name: str | None,
    base_url: str | None,
    mode: str | None,
    small: bool,
    price: str | None,
) -> ResumeOptions:
    budget = {key.lower(): cap for key, cap in pairs.read(caps, "--budget tokens=50000").items()}
    values = pairs.settings(settings)
    prices = price and dict(zip(PRICES, price.split(",", len(PRICES) - 1), strict=False))
    given = {"name": name, "base_url": base_url, "mode": mode, "small": small, "price": prices}
    model = {setting: value for setting, value in given.items() if value}
    return ResumeOptions(team=team, settings=values, ledger=ledger, budget=budget, model=model)


def start(
    goal: str, paths: list[str], options: ResumeOptions, output: Output, dry: bool, **more: Any
) -> None:
    take_over()
    begun = Beginning.of(goal, paths, {**options, **more})
    if output.file is not None:
        targets.check(output.file, begun)
    garbage.hold_off()
    if dry:
        (show_json if output.as_json else print_dry_run)(dry_run(begun))
    else:
        _drive(lambda: wait(running.begin(begun, options)), options, output)


def go_on(run: str, options: ResumeOptions, output: Output) -> None:
    if output.file is not None:
        targets.check_for(output.file, options["ledger"], run, options["settings"])
    garbage.hold_off()
    _drive(lambda: running.resume(run, **options), options, output)


def branch(
    run: str,
    at: int | None,
    name: str | None,
    answers: list[str] | None,
    options: ResumeOptions,
    output: Output,
) -> None:
    if output.file is not None:
        targets.check_for(output.file, options["ledger"], run, options["settings"])
    ledger = Ledger(options["ledger"])
    fork = ledger.fork(run, at=at, id=name, answers=pairs.read(answers, "--answer q1=deny"))
    if origin := ledger.details(fork).forked_from:
        say(f"Run {fork} is a fork of {run} at event {origin.at}.", "dim")
    _drive(lambda: running.resume(fork, **options), options, output)


def _drive(begin: Callable[[], Result], options: ResumeOptions, output: Output) -> NoReturn:
    take_over()
    stop_in_order()
    ledger, as_json = options["ledger"], output.as_json
    options["on_event"] = progress = Progress()
    try:
        with closing(progress):
            result = begin()
        while not as_json and _ask_in_place(result, Ledger(ledger)):
            with closing(progress):
                result = running.resume(result.run, **options)
    except KeyboardInterrupt:
        hint = f" Go on with: {command(ledger, 'resume', progress.run)}" if progress.run else ""
        if progress.run and Ledger(ledger).result(progress.run).status == "running":
            hint = f" The run goes on. To stop it: {command(ledger, 'cancel', progress.run)}"
        say(f"\nInterrupted.{hint}")
        if as_json and progress.run:
            show_json(Ledger(ledger).result(progress.run))
        leave(INTERRUPTED)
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
    if streams.lost_output():
        say(f"The result is in the ledger: {command(ledger, 'show', result.run)}")
    try:
        if output.file is not None:
            targets.write(result, output.file, ledger)
    except UsageError as error:
        say(f"error: {error}")
        leave(EXIT[result.status] or WRONG_USAGE)
    leave(EXIT[result.status])


def _ask_in_place(result: Result, ledger: Ledger) -> bool:
    """True if anything was answered."""
    if not (sys.stdin and sys.stdin.isatty() and err().is_terminal):
        return False
    answered = False
    for question in result.questions:
        say(f"\n{question.id}: {question.text}", "bold")
        choices = " / ".join(ANSWERS.get(question.kind, ["your answer"]))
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


def leave(status: int) -> NoReturn:
    if "mistralrs" not in sys.modules:
        sys.exit(status)
    # Its threads may still be writing a reply, and would crash an orderly shutdown.
    os._exit(streams.exit_status(status))
