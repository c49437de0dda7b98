"""The objects of a JSON Lines file."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from signoff.inputs.text import FileError, read_text

_FIX = 'Write one whole object on each line, such as {"name": "Ann"}.'


def read_jsonl(path: Path, encoding: str | None) -> Iterator[dict[str, Any]]:
    # Not `splitlines`, which also splits at characters that a JSON string may hold.
    for number, line in enumerate(io.StringIO(read_text(path, encoding)), 1):
        if not line.strip():
            continue
        try:
            # Unlike `json.loads`, this refuses what a ledger cannot store: half a surrogate pair.
            value = from_json(line.rstrip(), allow_inf_nan=False)
        except ValueError as error:
            fault = str(error).replace("line 1 column", "column")
            raise FileError(path, f"not valid JSON ({fault}). {_FIX}", number) from None
        if not isinstance(value, dict):
            raise FileError(path, f"not a JSON object. {_FIX}", number)
        if value:  # `{}` is an empty row
            yield value
