"""The report. A model writes its statements and tables, and code lays them out and cites them."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from signoff import Artifact, Evidence

Entry = dict[str, Any]
"""A statement, a heading or a table, as in `shape`."""

_TEXT = {"type": "string", "minLength": 1}
_PLACES = {
    "fetch_page": "{}",
    "read_file": "{}",
    "search_web": "a web search for {}",
    "search_files": "a search of the folder for {}",
}


class Source(NamedTuple):
    """What a statement may cite: a quote, a search that found nothing, or a note on several."""

    place: str
    quote: str = ""
    behind: tuple["Source", ...] = ()
    """What a note cites. A report that cites the note lists those."""

    def __str__(self) -> str:
        return f'{self.place}: "{_line(self.quote)}"' if self.quote else self.place

    @property
    def originals(self) -> list["Source"]:
        return [original for one in self.behind for original in one.originals] or [self]


def notes_of(entries: list[Entry], sources: list[Source]) -> Iterator[Source]:
    for entry in entries:
        behind = tuple(sources[number - 1] for number in entry["cites"])
        yield Source("A checked note", _own_words(entry["text"], entry), behind)


def quotes_of(found: Artifact | None, items: Collection[str]) -> list[Source]:
    """What a searcher found, less lists of files."""
    quotes = found.evidence if found and not found.nothing_found else ()
    useful = (one for one in quotes if not (one.where or "").startswith("list_files"))
    return [Source(_place(one, items), one.quote) for one in useful]


def _place(evidence: Evidence, items: Collection[str]) -> str:
    """An item is known by its name and the place in it, and a tool call by what it asked for."""
    if evidence.source in items or not evidence.where:
        return ", ".join(filter(None, [evidence.source, evidence.where]))
    tool, _, asked = evidence.where.partition(" ")
    return _PLACES[tool].format(asked) if tool in _PLACES else evidence.where


def shape(sources: int, *, is_plain: bool, most: int | None) -> dict[str, Any]:
    """No statement or row can go without a citation. A plain report has only statements."""
    cites = _cites(sources, min(sources, 5) if is_plain else None)
    if is_plain:
        return _list(_record(text=_TEXT, cites=cites), most or 2 * sources)
    starts = {"type": "string", "enum": ["paragraph", "bullet", "no"]}
    row = _record(cells=_list({"type": "string"}), cites=cites)
    kinds = [
        _record(text=_TEXT, cites=cites, starts=starts) | {"required": ["text", "cites"]},
        _record(heading=_TEXT),
        _record(columns=_list({"type": "string"}), rows=_list(row)),
    ]
    return _list({"anyOf": kinds})


def notes_shape(sources: int, most: int, length: int) -> dict[str, Any]:
    return _list(_record(text=_TEXT | {"maxLength": length}, cites=_cites(sources)), most)


def _cites(sources: int, most: int | None = None) -> dict[str, Any]:
    return _list({"type": "integer", "minimum": 1, "maximum": sources}, most)


def _record(**fields: Any) -> dict[str, Any]:
    closed = {"required": [*fields], "additionalProperties": False}
    return {"type": "object", "properties": fields, **closed}


def _list(entry: dict[str, Any], most: int | None = None) -> dict[str, Any]:
    return {"type": "array", "items": entry, "minItems": 1} | ({"maxItems": most} if most else {})


def only_quotes(sources: list[Source]) -> list[Entry]:
    """What stands in for a draft that was not accepted."""
    quoted = ((number, one.quote) for number, one in enumerate(sources, 1) if one.quote)
    return [{"text": f'"{quote}"', "cites": [n], "starts": "bullet"} for n, quote in quoted]


class Report:
    """Markdown, whose sources are numbered in the order in which it cites them."""

    def __init__(self) -> None:
        self._blocks: list[str] = []
        self._numbers: dict[Source, int] = {}

    def add(self, entries: list[Entry], sources: list[Source]) -> None:
        is_open = False
        for entry in entries:
            if "heading" in entry:
                self._blocks.append(f"## {_line(entry['heading']).lstrip('# ')}")
            elif "rows" in entry:
                self._blocks.append("\n".join(self._table(entry, sources)))
            else:
                self._statement(entry, sources, is_open)
            is_open = "text" in entry

    def text(self, gaps: list[str]) -> str:
        sources = "\n".join(f"{number}. {source}" for source, number in self._numbers.items())
        unanswered = ["## Not answered", "\n".join(f"- {gap}" for gap in gaps)] if gaps else []
        return "\n\n".join([*self._blocks, *unanswered, "## Sources", sources])

    def _statement(self, entry: Entry, sources: list[Source], is_open: bool) -> None:
        said = f"{_own_words(entry['text'], entry)} {self._cited(entry, sources)}"
        starts = entry.get("starts") or "no"
        if starts == "bullet" and is_open and self._blocks[-1].startswith("- "):
            self._blocks[-1] += f"\n- {said}"
        elif starts == "no" and is_open:
            self._blocks[-1] += f" {said}"
        else:
            self._blocks.append(f"- {said}" if starts == "bullet" else said)

    def _table(self, table: Entry, sources: list[Source]) -> Iterator[str]:
        width = max(map(len, [table["columns"], *(row["cells"] for row in table["rows"])]))

        def line(cells: Iterable[str], last: str) -> str:
            safe = [_line(cell).replace("|", r"\|") for cell in cells]
            return f"| {' | '.join([*safe, *[''] * (width - len(safe)), last])} |"

        yield line(table["columns"], "Sources")
        yield line(["---"] * width, "---")
        for row in table["rows"]:
            yield line((_own_words(cell, row) for cell in row["cells"]), self._cited(row, sources))

    def _cited(self, entry: Entry, sources: list[Source]) -> str:
        cited = (one for number in entry["cites"] for one in sources[number - 1].originals)
        numbers = {self._numbers.setdefault(one, len(self._numbers) + 1) for one in cited}
        return "".join(f"[{number}]" for number in sorted(numbers))


def _own_words(text: str, entry: Entry) -> str:
    """A citation that the writer typed as well has its own number, and not the report's."""
    typed = "|".join(map(str, entry["cites"]))
    return _line(re.sub(rf" ?(?<!\w)\[(?:{typed})(?:, ?(?:{typed}))*\]", "", text))


def _line(text: str) -> str:
    return " ".join(text.split())
