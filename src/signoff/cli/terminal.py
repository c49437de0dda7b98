"""Writing to the terminal, where text from users and models stays text."""

import logging
import re
import shlex
import sys
from functools import cache
from typing import Any, TextIO

from rich.console import Console
from rich.text import Text

from signoff.cli import streams
from signoff.core.hashing import printable
from signoff.store import DEFAULT_LEDGER, shown

# Control codes, and the marks that reorder a line.
_NOT_TEXT = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_UNWRAPPED = 10_000


def plain(text: str, style: str = "") -> Text:
    return Text(_NOT_TEXT.sub("\ufffd", text.replace("\r\n", "\n")), style)


@cache
def out() -> Console:
    """The real stdout. From the first call on, whatever else prints there goes to stderr."""
    return _console(streams.take_stdout())


@cache
def err() -> Console:
    return _console(sys.stderr)


def _console(file: TextIO) -> Console:
    width = None if file.isatty() else _UNWRAPPED
    return Console(file=file, width=width, markup=False, highlight=False, emoji=False)


def say(text: str, style: str = "") -> None:
    err().print(plain(text, style), soft_wrap=True)


def show(text: str = "", style: str = "") -> None:
    # Indented lines are commands, which must stay whole to be copied.
    out().print(plain(text, style), soft_wrap=text.startswith(" ") or not out().is_terminal)


def take_over(level: int = logging.WARNING) -> None:
    """From now on, stdout is ours alone, and what signoff logs is said."""
    out()
    log = logging.getLogger("signoff")
    log.addHandler(_SAY)
    log.setLevel(level)


class _Say(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warns = record.levelno >= logging.WARNING
        say(f"{'warning: ' * warns}{record.getMessage()}", "yellow" * warns)


_SAY = _Say()


def show_json(value: Any, indent: int | None = None) -> None:
    show_printable(printable(value, indent))


def show_printable(data: bytes) -> None:
    print(data.decode(), file=out().file, flush=True)


def command(ledger: object, *words: str) -> str:
    """A command for the user to type, aimed at the ledger that they are using."""
    where = [] if ledger == DEFAULT_LEDGER else ["--ledger", shown(str(ledger))]
    return shlex.join(["signoff", *words, *where])
