"""The rows of a CSV or TSV file."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from signoff.inputs import limits
from signoff.inputs.table import Row
from signoff.inputs.text import FileError, read_text

_SEP_LINE = re.compile(r'"?sep=([^"\n])"?[,;\t ]*\n', re.IGNORECASE)
_SAMPLE_CHARS = 16_000


def read_delimited(path: Path, encoding: str | None) -> Iterator[Row]:
    text = read_text(path, encoding)
    if text.lstrip().startswith(('{"', '[{"')):
        raise FileError(path, "this is JSON. Give a JSON Lines file the ending .jsonl.")
    if declared := _SEP_LINE.match(text):
        # The line end stays, so that messages count lines as an editor does.
        return _split(path, text[declared.end() - 1 :], declared[1])
    usual = "\t" if path.suffix.lower() == ".tsv" else ","
    return _split(path, text, _delimiter(text[:_SAMPLE_CHARS].rsplit("\n", 1)[0], usual))


def _delimiter(sample: str, usual: str) -> str:
    """The separator that the file's ending promises, unless the sample shows another."""
    if usual == "\t" and usual in sample:
        return usual
    # Left to itself, a sniffer picks the commonest mark, even one that is in no header. The header
    # would then pass for a title, and the first data row would leave the scope.
    fits = {mark: fit for mark in ",;\t|" if (fit := _fit(sample, mark))}
    best = [mark for mark, fit in fits.items() if fit == max(fits.values())]
    if len(best) < 2:
        return best[0] if best else usual
    from clevercsv import Detector  # `csv.Sniffer` takes decimal commas for separators.

    dialect = Detector().detect(sample, delimiters=best)
    return (dialect and dialect.delimiter) or best[0]


def _fit(sample: str, mark: str) -> float:
    """The share of rows that the mark splits alike, or 0 if it only punctuates one column."""
    widths = [len(cells) for cells in csv.reader(io.StringIO(sample), delimiter=mark) if cells]
    split = [width for width in widths if width > 1]
    if not split or not (widths[0] > 1 or min(widths[-2:]) > 1 or len(split) * 2 > len(widths)):
        return 0
    return max(Counter(split).values()) / len(widths)


def _split(path: Path, text: str, delimiter: str) -> Iterator[Row]:
    # The limit is the whole process's, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_FILE_BYTES))
    first = text[:_SAMPLE_CHARS].partition("\n")[0]
    spaced = 0 < first.count(delimiter) == first.count(delimiter + " ")
    # Unless strict, a quote that is never closed swallows the rows below it in silence.
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, skipinitialspace=spaced, strict=True
    )
    line = 1
    try:
        for cells in reader:
            yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error:
        reason = (
            "a cell opens with a quote but does not end with one. "
            'Put quotes around the whole cell, and write each quote inside it as "".'
        )
        raise FileError(path, reason, line) from None
