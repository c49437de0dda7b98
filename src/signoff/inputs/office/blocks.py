"""Writes out the paragraphs, lists, tables and notes that anydoc finds in a file.

anydoc counts clause numbers and lays out tables, but leaves out or misreads much else, such as
hidden text, ticks and headers. So each format's module first rewrites those as ordinary text.
"""

from collections.abc import Iterable, Iterator
from textwrap import indent

import anydoc

from signoff.inputs.styled import Look, comment, margin, numeral, paragraphs, table, tick

BREAK = "\ufde0"
"""A paragraph of only this character ends a story: the body, a header, a comment or a slide."""

_NEWLINE = "\ufde1"


def verbatim(text: str) -> str:
    """Protect the line ends of text that is finished, since anydoc would make them spaces."""
    return text.replace("\n", _NEWLINE)


def read_stories(data: bytes, kind: anydoc.Format) -> list[str]:
    """The text between the breaks. Footnotes and endnotes follow the first story."""
    document = anydoc.to_document(data, kind)
    writer = _Writer()
    body, *others = writer.blocks(document.blocks).split(BREAK)
    notes = [f"{writer.mark(note.id)} {writer.blocks(note.blocks)}" for note in document.notes]
    return [paragraphs([body.strip(), *notes]), *map(str.strip, others)]


def with_margins(stories: list[str], kinds: Iterable[str]) -> str:
    """Label the stories after the first, each a "header", a "footer", a "comment" or a "box"."""
    body, *others = stories
    found = [(text, kind) for text, kind in zip(others, kinds, strict=True) if text]
    if not body and all(kind != "box" for _, kind in found):
        return ""  # A page number does not make an empty document a text.
    return paragraphs([body, *dict.fromkeys(_labelled(*story) for story in found)])


def _labelled(text: str, kind: str) -> str:
    if kind == "box":
        return f"Text box: {text}"
    return comment(text) if kind == "comment" else margin(text, Look[kind.upper()])


class _Writer:
    def __init__(self) -> None:
        self._notes: dict[str | None, int] = {}
        self._in_table = False

    def mark(self, note: str | None) -> str:
        return f"[{self._notes.setdefault(note, len(self._notes) + 1)}]"

    def blocks(self, blocks: Iterable[anydoc.Block], gap: str = "\n\n") -> str:
        return paragraphs(map(self._block, blocks), gap)

    def _block(self, block: anydoc.Block) -> str:
        if block.list:
            return paragraphs(self._entries(block.list), "\n")
        if block.table:
            return self._table(block.table)
        if block.blocks:
            return self.blocks(block.blocks)
        text = (block.text or self._inlines(block.content)).replace(_NEWLINE, "\n").strip()
        is_heading = block.level and text and not self._in_table
        return f"{'#' * (block.level or 0)} {text}" if is_heading else text

    def _entries(self, entries: anydoc.List) -> Iterator[str]:
        for number, entry in enumerate(entries.items, entries.start):
            usual = "*" if entries.marker == "bullet" else f"{numeral(number, entries.marker)}."
            if text := self.blocks(entry.blocks, "\n"):
                yield f"{entry.marker_label or usual} {indent(text, '  ').lstrip()}"
            elif entries.marker != "bullet":
                yield entry.marker_label or usual

    def _table(self, grid: anydoc.Table) -> str:
        if len(grid.grid) == 1 == len(grid.grid[0]) and (frame := grid.grid[0][0].cell):
            return self.blocks(frame.blocks)
        nested, self._in_table = self._in_table, True
        rows = [
            [self.blocks(slot.cell.blocks, " ") if slot.cell else "" for slot in row]
            for row in grid.grid
        ]
        self._in_table = nested
        # Bars inside a cell would push the cells after it out of their columns.
        return "; ".join(map(" / ".join, rows)) if nested else table(rows)

    def _inlines(self, inlines: Iterable[anydoc.Inline] | None) -> str:
        return "".join(map(self._inline, inlines or ()))

    def _inline(self, inline: anydoc.Inline) -> str:
        match inline.kind:
            case "link":
                return self._inlines(inline.content)
            case "note_ref":
                return self.mark(inline.note_id)
            case "line_break":
                return "\n"
            case "checkbox":
                return tick(bool(inline.checked))
            case "math":
                return f"${inline.text}$"
        return inline.text or ""
