"""A table as items: one for each data row."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from signoff.core.contract import Item, as_text
from signoff.inputs import limits
from signoff.inputs.delimited import read_delimited
from signoff.inputs.jsonl import read_jsonl
from signoff.inputs.table import records
from signoff.inputs.text import FileError, check_encoding, name_of
from signoff.inputs.workbook import read_workbook


def read_rows(
    path: str | os.PathLike[str], encoding: str | None = None, sheet: str | None = None
) -> list[Item]:
    """The data rows of a CSV, TSV, XLSX or JSON Lines file, with the ids `FILE#1`, `FILE#2`..."""
    check_encoding(encoding)
    file = Path(path)
    rows = list(islice(_records(file, encoding, sheet), limits.MAX_ITEMS + 1))
    if not rows:
        raise FileError(file, "no data rows. Add at least one; a table needs a header above it.")
    if len(rows) > limits.MAX_ITEMS:
        raise FileError(file, f"over the limit of {limits.MAX_ITEMS:,} rows. Split the file.")
    name = name_of(file)
    items = (
        Item(id=f"{name}#{number}", text="\n".join(_pairs(fields)), fields=fields)
        for number, fields in enumerate(rows, 1)
    )
    return list(limits.within_total(items))


def _records(file: Path, encoding: str | None, sheet: str | None) -> Iterator[dict[str, Any]]:
    match file.suffix.lower():
        case ".xlsx" | ".xlsm":
            return records(file, read_workbook(file, sheet))
        case ".xls" | ".xlsb" | ".ods" | ".numbers" | ".parquet":
            raise FileError(file, "this format is not read. Save the table as XLSX or CSV.")
        case ".pdf" | ".docx" | ".pptx":
            raise FileError(file, "a document, not a table. Name it without --rows.")
        case _ if sheet is not None:
            raise FileError(file, "only a workbook has sheets. Leave out --sheet.")
        case ".jsonl" | ".ndjson" | ".json":
            return read_jsonl(file, encoding)
        case _:
            return records(file, read_delimited(file, encoding))


def _pairs(fields: dict[str, Any]) -> list[str]:
    return [f"{name}: {_quotable(value)}" for name, value in fields.items()]


def _quotable(value: Any) -> str:
    """Like JSON, but with no string escaped at any depth, so that a quote of one is found."""
    if isinstance(value, dict):
        return "{" + ", ".join(_pairs(value)) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_quotable, value)) + "]"
    return as_text(value)
