"""Writes out the paragraphs, lists, tables and notes that anydoc finds in a file.

anydoc lays out tables and reads fields, notes and equations. It leaves out or misreads hidden text,
ticks, clause numbers and headers, so each format's module first rewrites those as ordinary text.
"""

from collections.abc import Iterable, Iterator
from textwrap import indent

import anydoc

from signoff.inputs.styled import Look, comment, margin, numeral, paragraphs, table, tick

BREAK = "\ufde0"
"""A paragraph of only this character ends a story: the body, a header, a comment or a slide."""

_NEWLINE, _INDENT = "\ufde1", "\ufde2"


def verbatim(text: str) -> str:
    """Protect the line ends of text that is finished, since anydoc would make them spaces."""
    return text.replace("\n", _NEWLINE)


def entry_label(label: str, depth: int) -> str:
    """What goes before the text of a list's entry."""
    return label and f"{_INDENT * depth}{label} "


def read_stories(data: bytes, kind: anydoc.Format, *, has_labels: bool = True) -> list[str]:
    """The text between the breaks. Footnotes and endnotes follow the first story.

    `has_labels` says that the numbers and bullets of lists are in the text already.
    """
    document = anydoc.to_document(data, kind)
    writer = _Writer(has_labels)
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
    def __init__(self, has_labels: bool) -> None:
        self._has_labels = has_labels
        self._notes: dict[str | None, int] = {}
        self._in_table = False

    def mark(self, note: str | None) -> str:
        return f"[{self._notes.setdefault(note, len(self._notes) + 1)}]"

    def blocks(self, blocks: Iterable[anydoc.Block], gap: str = "\n\n") -> str:
        return paragraphs(map(self._block, blocks), gap)

    def _block(self, block: anydoc.Block) -> str:
        if block.list and self._has_labels:
            return self.blocks(one for entry in block.list.items for one in entry.blocks)
        if block.list:
            return paragraphs(self._entries(block.list), "\n")
        if block.table:
            return self._table(block.table)
        if block.blocks:
            return self.blocks(block.blocks)
        text = (block.text or self._inlines(block.content)).replace(_NEWLINE, "\n").strip()
        if (bare := text.replace(_INDENT, "")) in ("", "*"):
            return ""
        if block.level and not self._in_table:
            return f"{'#' * block.level} {bare}"
        return bare if self._in_table else text.replace(_INDENT, "  ")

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
