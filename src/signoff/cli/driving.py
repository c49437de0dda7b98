"""`run` and `resume`."""

import logging
import os
import signal
import sys
from collections.abc import Callable
from contextlib import closing
from typing import Any, NoReturn

from signoff.cli.progress import Progress
from signoff.cli.results import print_result
from signoff.cli.terminal import command, err, out, say, show_json
from signoff.core.errors import UsageError
from signoff.core.events import ANSWERS
from signoff.core.result import Result
from signoff.teams import running
from signoff.teams.ledger import Ledger
from signoff.teams.running import ResumeOptions

EXIT = {"complete": 0, "failed": 1, "partial": 3, "blocked": 4}
INTERRUPTED = 130


def options(
    team: str | None,
    settings: list[str] | None,
    ledger: str,
    caps: list[str] | None,
    name: str | None,
    base_url: str | None,
    mode: str | None,
    price: str | None,
) -> ResumeOptions:
    budget = {key.lower(): cap for key, cap in _pairs(caps, "--budget tokens=50000").items()}
    values = _pairs(settings, "--set guide=STYLE.md")
    prices = price and dict(zip(["input", "output"], price.split(",", 1), strict=False))
    given = {"name": name, "base_url": base_url, "mode": mode, "price": prices}
    model = {setting: value for setting, value in given.items() if value}
    return ResumeOptions(team=team, settings=values, ledger=ledger, budget=budget, model=model)


def _pairs(given: list[str] | None, example: str) -> dict[str, str]:
    for pair in (pair for pair in given or () if "=" not in pair):
        raise UsageError(f"Give it as KEY=VALUE, such as {example}, not {pair!r}.")
    parted = (pair.partition("=") for pair in given or ())
    return {key.strip(): value.strip() for key, _, value in parted}


def start(goal: str, paths: list[str], options: ResumeOptions, as_json: bool, **more: Any) -> None:
    _drive(lambda: running.run(goal, paths, **options, **more), options, as_json)


def go_on(run: str, options: ResumeOptions, as_json: bool) -> None:
    _drive(lambda: running.resume(run, **options), options, as_json)


def _drive(begin: Callable[[], Result], options: ResumeOptions, as_json: bool) -> NoReturn:
    out()
    logging.getLogger("signoff").addHandler(_Warnings())
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    ledger = options["ledger"]
    options["on_event"] = progress = Progress()
    try:
        with closing(progress):
            result = begin()
        while not as_json and _ask_in_place(result, Ledger(ledger)):
            with closing(progress):
                result = running.resume(result.run, **options)
    except KeyboardInterrupt:
        hint = f" Go on with: {command(ledger, 'resume', progress.run)}" if progress.run else ""
        say(f"\nInterrupted.{hint}")
        if as_json and progress.run:
            show_json(Ledger(ledger).result(progress.run))
        _leave(INTERRUPTED)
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
    _leave(EXIT[result.status])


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


def _leave(status: int) -> NoReturn:
    if "mistralrs" not in sys.modules:
        sys.exit(status)
    # Its threads may still be writing a reply, and would crash an orderly shutdown.
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"warning: {record.getMessage()}", "yellow")
