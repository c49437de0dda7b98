"""A file of tasks. All of it that will be run is checked before anything is spent."""

import gzip
import os
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic_core import from_json

from signoff.core.contract import Item, Unreadable
from signoff.core.errors import UsageError, clip, describe, suggest
from signoff.evals import published
from signoff.evals.task import Problem, Task
from signoff.inputs import limits
from signoff.inputs.rows import read_jsonl, read_rows
from signoff.inputs.text import FileError, name_of, read_bytes, read_text
from signoff.store import Location
from signoff.teams import scope
from signoff.teams.scope import Place

Tasks = Place | Iterable[Mapping[str, Any]]

MOST_TASKS = 100_000
_KEYS = [key for key in Task.model_fields if key != "program"]


def read_tasks(
    tasks: Tasks, limit: int | None, encoding: str | None, ledger: Location
) -> list[Problem]:
    if isinstance(tasks, str | os.PathLike):
        file: Path | None = Path(tasks)
        rows, where = _rows(Path(tasks), encoding), f"{name_of(Path(tasks))}: "
    else:
        file, rows, where = None, tasks, ""
    rows = list(islice(rows, min(limit or MOST_TASKS + 1, MOST_TASKS + 1)))
    if not 0 < len(rows) <= MOST_TASKS:
        raise UsageError(f"{where}there must be from 1 to {MOST_TASKS:,} tasks.")
    problems = []
    for place, row in enumerate(rows, 1):
        try:
            problems.append(_problem(_task(row, place, file), file, encoding, ledger))
        except (UsageError, ValueError, SyntaxError, LookupError, TypeError, AttributeError) as e:
            fault = describe(e).removeprefix("ValueError: ").replace("Value error, ", "")
            raise UsageError(f"{where}task {place}: {fault}{'.' * (fault[-1] not in '.?')}") from e
    for name, times in Counter(problem.task.id for problem in problems).most_common(1):
        if times > 1:
            raise UsageError(f"{where}{times} tasks have the id {name!r}. Give each its own.")
    return problems


def _rows(file: Path, encoding: str | None) -> Iterable[Any]:
    match file.suffix.lower():
        case ".gz":
            return _unpacked(file, encoding)
        case ".csv" | ".tsv" | ".xlsx":
            cells = (item.fields.items() for item in read_rows(file, encoding))
            return ({name.lower(): cell for name, cell in row if cell} for row in cells)
        case ".parquet":
            raise FileError(file, "this format is not read. Save the tasks as JSON Lines.")
    if not (text := read_text(file, encoding)).lstrip().startswith("["):
        return read_jsonl(file, encoding)
    try:
        return list(from_json(text, allow_inf_nan=False))
    except ValueError as error:
        raise FileError(file, f"not a valid JSON list ({error}). Mend it there.") from None


def _unpacked(file: Path, encoding: str | None) -> list[Any]:
    read_bytes(file)
    with TemporaryDirectory() as folder:
        plain = Path(folder, "tasks.jsonl")
        try:
            with gzip.open(file) as packed:
                plain.write_bytes(packed.read(limits.MAX_FILE_BYTES + 1))
            return list(_rows(plain, encoding))
        except FileError as error:
            raise FileError(file, error.reason) from None
        except (OSError, EOFError, zlib.error):
            raise FileError(file, "not a whole gzip file. Fetch it again, or unpack it.") from None


def _task(row: Any, place: int, file: Path | None) -> Task:
    if not isinstance(row, Mapping):
        raise ValueError('it is not an object, such as {"goal": "…", "expected": "…"}')
    keys = published.as_task(given := dict(row))
    for key in (key for key in given if keys is given and key not in _KEYS):
        raise ValueError(f"unknown key {clip(key, 60)!r}. {suggest(key, _KEYS)}")
    context = {"folder": file.parent if file else Path()}
    return Task.model_validate({"id": str(place)} | keys, context=context)


def _problem(task: Task, file: Path | None, encoding: str | None, ledger: Location) -> Problem:
    """Files are named as the task names them, so that a goal and an expectation can too."""
    folder = file.parent if file else Path()
    paths = [folder / name for name in task.files]
    read = scope.of_paths([*paths], task.rows and folder / task.rows, encoding, ledger)
    if file and file.resolve() in {Path(name).resolve() for name in read.files}:
        raise ValueError("its files take in the tasks file, which holds the answers. Name fewer")
    read = read.relative_to(folder)
    inline = [] if task.text is None else [Item(id="text", text=task.text)]
    found = [*read.found, *inline, *task.items]
    for name, times in Counter(one.id for one in found).most_common(1):
        if times > 1:
            raise ValueError(f"{times} items have the id {name!r}. Give each its own")
    expected = _expected_items(task, found)
    return Problem(
        task,
        folder.absolute(),
        found,
        expected,
        read.files,
        read.table,
        read.originals,
        read.left_out,
    )


def _expected_items(task: Task, found: list[Item | Unreadable]) -> dict[str, Any]:
    ids, expected = dict.fromkeys(one.id for one in found), task.expected_items or {}
    if isinstance(expected, list):
        if len(expected) != len(ids):
            raise ValueError(f"it has {len(ids)} items, and {len(expected)} `expected_items`")
        return dict(zip(ids, expected, strict=True))
    for name in (name for name in expected if name not in ids):
        raise ValueError(f"`expected_items` names {name!r}, which is no item. {suggest(name, ids)}")
    return expected
