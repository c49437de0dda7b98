"""`signoff audit`: draws the sample and, on a terminal, takes a key for each cell's verdict."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Annotated, NoReturn

from rich.padding import Padding
from rich.text import Text
from typer import Exit, Option, getchar

from signoff.api import marks
from signoff.api.audit import cells_to_check
from signoff.api.ledger import Ledger
from signoff.api.marks import Marking
from signoff.checks import passages
from signoff.cli.options import (
    LEDGER,
    BaseUrl,
    Caps,
    Json,
    LedgerPath,
    MaxTokens,
    Mode,
    Price,
    Run,
    Thinking,
    Window,
    run_options,
)
from signoff.cli.process import INTERRUPTED, exit_with, stop_gracefully
from signoff.cli.terminal import (
    COLOURS,
    command,
    out,
    plain,
    say,
    show,
    show_json,
    spend,
    take_over,
)
from signoff.core import quotes
from signoff.core.audit.progress import Key
from signoff.core.audit.report import Audit
from signoff.core.audit.table import Questions
from signoff.core.cells import RESULT, Cell, is_empty
from signoff.core.contract import Evidence, Item
from signoff.core.errors import UsageError, clip
from signoff.core.result import Result
from signoff.core.rows import Rows
from signoff.core.tasks import ROOT
from signoff.outputs.table import readable
from signoff.store import open_store
from signoff.store.base import Store
from signoff.store.journal import BlobCache
from signoff.store.runs import state_of

KEYS = "[r] right  [v] give the value  [b] send back  [s] source  [u] previous  [q] quit"
AROUND = 240
"""Characters of the source on each side of a quote."""
MOST_LISTED = 10


def audit(
    run: Run,
    max_wrong: Annotated[
        float | None,
        Option(
            metavar="SHARE",
            help="Error rate limit. Default: the last one set, or 0.05.",
        ),
    ] = None,
    confidence: Annotated[
        float | None, Option(metavar="SHARE", help="The confidence level. By default, 0.95.")
    ] = None,
    model: Annotated[
        str | None, Option(metavar="NAME", help="A model that checks the cells instead of you.")
    ] = None,
    base_url: BaseUrl = None,
    model_mode: Mode = None,
    max_tokens: MaxTokens = None,
    thinking: Thinking = None,
    window: Window = None,
    price: Price = None,
    budget: Caps = None,
    ledger: LedgerPath = LEDGER,
    as_json: Json = False,
) -> None:
    limits = {"max_tokens": max_tokens, "thinking": thinking, "window": window}
    options = run_options(
        None, None, ledger, budget, model, base_url, model_mode, False, price, **limits
    )
    take_over()
    stop_gracefully()
    book = Ledger(ledger)
    if model and not as_json:
        say(f"{model} is checking the sample. Ctrl-C keeps its verdicts so far.", "dim")
    try:
        result = book.audit(
            run,
            max_wrong=max_wrong,
            confidence=confidence,
            model=options["model"],
            budget=options["budget"],
        )
        if not (as_json or model) and sys.stdin.isatty() and out().is_terminal:
            with closing(open_store(ledger)) as store:
                _Review(store, run).go_through()
            result = book.result(run)
    except KeyboardInterrupt:
        say("\nInterrupted. The verdicts so far are kept. Run the same command to continue.")
        exit_with(INTERRUPTED)
    _finish(result, ledger, as_json=as_json)


def _finish(result: Result, ledger: str, *, as_json: bool) -> NoReturn:
    found = result.audit
    assert found, "it has just been started"
    if as_json:
        show_json(result)
    else:
        _print_outcome(result, found, ledger)
    is_blocked = found.passed is None or result.status == "blocked"
    raise Exit(4 if is_blocked else 0 if result.status == "complete" else 3)


def _print_outcome(result: Result, found: Audit, ledger: str) -> None:
    for one in [error for error in found.errors if error.note][:MOST_LISTED]:
        show(clip(f"{one.item}, {one.field}: {one.note}", 500))
    show(found.summary, "bold")
    if found.model:
        show(f"Spent by the run and its audits: {spend(result.spent)}")
    show(f"Run {result.run}: {result.ending}", COLOURS.get(result.status, ""))
    if result.reason and not (found.waiting and result.status == "blocked"):
        show(result.reason)
    if found.waiting:
        first, marking = found.waiting[0], ["mark", result.run]
        show("\nThe audit is not finished. To go through its cells on a terminal:")
        show(f"  {command(ledger, 'audit', result.run)}")
        show("Or mark each cell that --json lists under audit.waiting, such as:")
        show(f"  {command(ledger, *marking, first.item, '--field', first.field, '--right')}")


class _Review:
    """Shows a person the cells that the audit needs, and records each verdict as a mark."""

    def __init__(self, store: Store, run: str) -> None:
        self._store, self._run = store, run
        self._state, self._values = state_of(store, run), BlobCache(store)
        self._questions = Questions(self._state, self._values)

    def go_through(self) -> None:
        done: list[Key] = []
        again: Key | None = None
        while left := self._left():
            key, again = again or left[0], None
            match self._ask(key, len(left), can_go_back=bool(done)):
                case "q":
                    break
                case "u":
                    again = done.pop()
                case _:
                    done.append(key)
        show()

    def _left(self) -> list[Key]:
        for entry in self._store.scan(self._run, after=self._state.length):
            self._state.apply(entry.event, entry.at)
        self._rows = Rows(self._state, ROOT, self._state.scope, self._values)
        return cells_to_check(self._state, self._rows)

    def _ask(self, key: Key, left: int, *, can_go_back: bool) -> str:
        name, field = key
        item = self._values.item(name, self._state.started.items[name])
        self._show_cell(item, field, self._rows.row(name).cells[field], left)
        while True:
            show(KEYS, "dim")
            while (pressed := _key()) not in "rvbsq" + "u" * can_go_back:
                pass
            if pressed == "s":
                _show_source(item)
            elif pressed in "qu" or self._mark(key, pressed):
                return pressed

    def _mark(self, key: Key, pressed: str) -> bool:
        marking = Marking(*key, "right")
        if pressed == "v":
            if not (value := _line('The value ("" for none, Enter to go back): ')):
                return False
            marking = Marking(*key, "value", "" if value == '""' else value)
        elif pressed == "b":
            if not (reason := _line("What is wrong with it (Enter to go back): ")):
                return False
            marking = Marking(*key, "wrong", reason=reason)
        try:
            marks.record(self._store, self._run, [marking])
        except UsageError as error:
            show(str(error), "red")
            return False
        show({"r": "Right.", "v": "Value given.", "b": "Sent back."}[pressed], "cyan")
        return True

    def _show_cell(self, item: Item, field: str, cell: Cell, left: int) -> None:
        column = self._questions.column(item.id, field)
        question = column.ask or (self._questions.task(item.id) if field == RESULT else "")
        show()
        out().rule(plain(f"{left:,} to go"), align="left", style="dim")
        if item.image:
            show("The source is an image. Open the file to check it.")
        for heading, text in _passages(item, cell.evidence, question or field):
            show(heading, "dim")
            _indented(text)
        show()  # the value comes last, so that no passage pushes it off the screen
        show(clip(item.id if field == RESULT else f"{item.id}: {field}", 300), "bold")
        show(f"Asked: {clip(question or self._questions.task(item.id), 600)}")
        value = "(empty)" if is_empty(cell.value) else readable(cell.value, cell)
        _indented(plain(value, "bold yellow"))
        if cell.note:
            show(f"Note: {clip(cell.note, 600)}")


def _passages(item: Item, evidence: Sequence[Evidence], asked: str) -> Iterator[tuple[str, Text]]:
    """Each quote among the words around it or, with none, the likeliest passages."""
    for one in evidence:
        is_own = one.source == item.id
        heading = (
            clip(", ".join(filter(None, ["" if is_own else one.source, one.where]))) or "Quote"
        )
        if not (is_own and one.spans):
            yield f"{heading}:", plain(one.quote, "reverse")
            continue
        (start, end), others = one.spans[0], len(one.spans) - 1
        yield f"{heading}{f', and {others} more' * bool(others)}:", _in_place(item.text, start, end)
    if not evidence:
        pieces = [*passages.split(item.id, item.text)]
        for index in sorted(passages.ranked(pieces, [asked], 2)[0] or range(len(pieces[:1]))):
            piece = pieces[index]
            where = quotes.place(item, piece.start, piece.start + len(piece.text))
            part = "the whole source" if len(pieces) == 1 else "a likely passage; [s] shows all"
            yield f"{where or 'Source'} ({part}):", plain(_close(piece.text.strip()))


def _in_place(source: str, start: int, end: int) -> Text:
    before = "…" * (start > AROUND) + source[max(0, start - AROUND) : start]
    after = source[end : end + AROUND] + "…" * (end + AROUND < len(source))
    quote = plain(_close(source[start:end]), "reverse")
    return Text.assemble(plain(_close(before.lstrip())), quote, plain(_close(after.rstrip())))


def _close(text: str) -> str:
    """Without blank lines."""
    return re.sub(r"\n\s*\n", "\n", text)


def _indented(text: Text) -> None:
    """So that a source's words cannot pass for ours."""
    out().print(Padding.indent(text, 4))


def _show_source(item: Item) -> None:
    with out().pager():
        out().print(plain(item.text))


def _key() -> str:
    try:
        pressed = getchar().lower()
    except EOFError:
        return "q"
    return pressed if len(pressed) == 1 else "?" if pressed else "q"


def _line(prompt: str) -> str:
    out().print(prompt, end="")
    return sys.stdin.readline().strip()
