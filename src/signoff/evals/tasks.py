"""An eval's tasks: what a run is given, what only the scorer sees, and how they are loaded.

Every task is validated before anything is spent. Rows of HumanEval, MBPP, GAIA and AssistantBench
are converted to tasks, and their solutions and tests never reach a goal.
"""

import ast
import gzip
import os
import warnings
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator
from pydantic_core import from_json

from signoff.api import scope
from signoff.api.scope import Place
from signoff.config import references
from signoff.config.references import Function
from signoff.core.contract import Item, Record, Unreadable
from signoff.core.encoding import digest
from signoff.core.errors import UsageError, clip, describe, suggest
from signoff.core.events import Table
from signoff.evals.answers import AnswersFile
from signoff.evals.matching import RULES
from signoff.inputs import limits
from signoff.inputs.rows import read_jsonl, read_rows
from signoff.inputs.text import FileError, name_of, read_bytes, read_text
from signoff.store import Location

Tasks = Place | Iterable[Mapping[str, Any]]

MOST_TASKS = 100_000

Row = dict[str, Any]

_GAIA_FORM = (
    "Give only the answer: a number without units, as few words as will do, or a list of these "
    "with commas between them."
)
_ASSISTANTBENCH_FORM = (
    "Give only the answer: a number, a few words, or, for several, a JSON list of them."
)


def _rule(value: Any, info: ValidationInfo) -> Any:
    if isinstance(value, str) and ":" not in value:
        if value not in RULES:
            raise ValueError(f"there is no rule {value!r}. {suggest(value, RULES)}")
        return RULES[value]
    return references.resolve(value, info)


def _several(value: Any) -> Any:
    return [value] if isinstance(value, str | Path) else value


def _numbered(items: Any) -> Any:
    if not isinstance(items, list):
        return items
    return [
        {"id": f"item-{place}", "text": one} if isinstance(one, str) else one
        for place, one in enumerate(items, 1)
    ]


class Program(Record):
    """The function that a task asks for, and its hidden tests."""

    function: str
    given: str = ""
    """The code in the goal, which an answer need not repeat."""
    tests: str


class Task(Record, coerce_numbers_to_str=True):
    id: str = Field(min_length=1)
    goal: str = Field(pattern=r"\S")
    files: Annotated[list[Path], BeforeValidator(_several)] = Field(default_factory=list)
    rows: Path | None = None
    text: str | None = None
    items: Annotated[list[Item], BeforeValidator(_numbered)] = Field(default_factory=list)

    expected: Any = None
    """An explicit None means that nothing should be found."""
    expected_items: dict[str, Any] | list[Any] | None = Field(None, min_length=1)
    """By id, or one for each item in order."""
    answers: Path | None = None
    """In place of `expected_items`: a table with a row for each item, and a key for each column."""
    match: Annotated[Callable[..., Any], BeforeValidator(_rule)] = RULES["equal"]
    scorer: Function | None = None
    """Called with (result, task). If it is set, `expected` is only data for it."""
    program: Program | None = None

    state: dict[str, Any] | None = None
    goal_state: dict[str, Any] | None = None
    user: Function | None = None
    """Called with (question, task). Returns the answer, or None to leave the question open."""
    persona: str | None = None
    """What a model that plays the user knows and wants."""

    @model_validator(mode="after")
    def _can_be_scored(self) -> Self:
        others = (self.expected_items, self.answers, self.scorer, self.program, self.goal_state)
        if not self.expects_an_answer and all(one is None for one in others):
            raise ValueError(
                "give `expected`, `expected_items`, `answers`, `goal_state` or `scorer`"
            )
        if self.answers and self.expected_items:
            raise ValueError("give `answers` or `expected_items`, not both")
        if self.expects_an_answer and isinstance(self.expected, str) and not self.expected.strip():
            raise ValueError("`expected` is empty. To expect that nothing is found, give null")
        if self.goal_state is not None and self.state is None:
            raise ValueError("a `goal_state` needs the `state` that each trial starts from")
        if self.user and self.persona:
            raise ValueError("give a `user` or a `persona`, not both")
        return self

    @property
    def expects_an_answer(self) -> bool:
        return "expected" in self.model_fields_set and not self.scorer


@dataclass(frozen=True, slots=True)
class LoadedTask:
    """A task and the content of its files, read once so that all trials get the same input."""

    task: Task
    folder: Path
    found: list[Item | Unreadable] = field(default_factory=list)
    expected_items: dict[str, Any] = field(default_factory=dict)
    files: list[str] = field(default_factory=list)
    table: Table | None = None
    originals: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, int] = field(default_factory=dict)

    @property
    def fingerprint(self) -> str:
        keys = {name: references.name_of(v) if callable(v) else v for name, v in self.task}
        # Evals of format 1 had no such key.
        return digest(keys, self.found, *([self.expected_items] if keys.pop("answers") else []))


_KEYS = [key for key in Task.model_fields if key != "program"]


def read_tasks(
    tasks: Tasks, limit: int | None, encoding: str | None, ledger: Location
) -> list[LoadedTask]:
    if isinstance(tasks, str | os.PathLike):
        file: Path | None = Path(tasks)
        rows, where = _rows(Path(tasks), encoding), f"{name_of(Path(tasks))}: "
    else:
        file, rows, where = None, tasks, ""
    rows = list(islice(rows, min(limit or MOST_TASKS + 1, MOST_TASKS + 1)))
    if not 0 < len(rows) <= MOST_TASKS:
        raise UsageError(f"{where}there must be from 1 to {MOST_TASKS:,} tasks.")
    loaded = []
    for place, row in enumerate(rows, 1):
        try:
            loaded.append(_load(_task(row, place, file), file, encoding, ledger))
        except (UsageError, ValueError, SyntaxError, LookupError, TypeError, AttributeError) as e:
            fault = describe(e).removeprefix("ValueError: ").replace("Value error, ", "")
            raise UsageError(f"{where}task {place}: {fault}{'.' * (fault[-1] not in '.?')}") from e
    for name, times in Counter(loaded.task.id for loaded in loaded).most_common(1):
        if times > 1:
            raise UsageError(f"{where}{times} tasks have the id {name!r}. Give each its own.")
    return loaded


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
        raise FileError(file, f"not a valid JSON list ({error}). Fix the file.") from None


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
    keys = _from_benchmark(given := dict(row))
    for key in (key for key in given if keys is given and key not in _KEYS):
        raise ValueError(f"unknown key {clip(key, 60)!r}. {suggest(key, _KEYS)}")
    context = {"folder": file.parent if file else Path()}
    return Task.model_validate({"id": str(place)} | keys, context=context)


def _load(task: Task, file: Path | None, encoding: str | None, ledger: Location) -> LoadedTask:
    """Read a task's files. They keep their names, so its goal and answers can refer to them."""
    folder = file.parent if file else Path()
    paths = [folder / name for name in task.files]
    answers = task.answers and AnswersFile(folder / task.answers, encoding)
    if answers and not (paths or task.rows or task.items or task.text is not None):
        paths = answers.files()
    read = scope.of_paths([*paths], task.rows and folder / task.rows, encoding, ledger)
    shown = {Path(name).resolve() for name in read.files}
    if file and file.resolve() in shown:
        raise ValueError("its files include the tasks file, which has the answers. Name fewer")
    if answers and answers.path.resolve() in shown:
        raise ValueError("its files include its `answers`. Name fewer")
    read = read.relative_to(folder)
    inline = [] if task.text is None else [Item(id="text", text=task.text)]
    found = [*read.found, *inline, *task.items]
    for name, times in Counter(one.id for one in found).most_common(1):
        if times > 1:
            raise ValueError(f"{times} items have the id {name!r}. Give each its own")
    ids = [one.id for one in found]
    expected = answers.by_item(ids, folder) if answers else _expected_items(task, found)
    return LoadedTask(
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


def _from_benchmark(row: Row) -> Row:
    """Convert a row of a known benchmark. Any other row is returned unchanged."""
    return next((read(row) for keys, read in _BENCHMARKS if keys <= row.keys()), row)


def _humaneval(row: Row) -> Row:
    name, prompt = row["entry_point"], row["prompt"]
    return {
        "id": row["task_id"],
        "goal": f"Write the Python function {name} in full.\n\n```python\n{prompt.strip()}\n```",
        "program": Program(function=name, given=prompt, tests=f"{row['test']}\ncheck({name})"),
    }


def _mbpp(row: Row) -> Row:
    setup = [*row.get("test_imports", ()), row.get("test_setup_code", "")]
    tests = "\n".join([*setup, *row["test_list"]])
    used = {node.id for node in ast.walk(_tree(tests)) if isinstance(node, ast.Name)}
    named = {
        node.name: node
        for node in _tree(row["code"]).body
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name in used
    }
    if not (functions := [name for name in named if isinstance(named[name], ast.FunctionDef)]):
        raise ValueError("its tests call no function of its `code`")
    asked = row["prompt"] if "prompt" in row else row["text"]
    signatures = "\n".join(ast.unparse(_stub(node)) for node in named.values())
    return {
        "id": row["task_id"],
        "goal": f"{asked}\nIt has this signature:\n\n```python\n{signatures}\n```",
        "program": Program(function=functions[-1], tests=tests),
    }


def _tree(code: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):  # of escapes that Python no longer likes
        return ast.parse(code)


def _stub(node: ast.FunctionDef | ast.ClassDef) -> ast.stmt:
    inner = node.body if isinstance(node, ast.ClassDef) else []
    methods = [_stub(one) for one in inner if isinstance(one, ast.FunctionDef)]
    node.body = methods or [ast.Expr(ast.Constant(...))]
    return node


def _gaia(row: Row) -> Row:
    return {
        "id": row["task_id"],
        "goal": f"{row['Question']}\n\n{_GAIA_FORM}",
        "files": row.get("file_name") or [],
        "expected": _known(row.get("Final answer")),
        "match": "gaia",
    }


def _assistantbench(row: Row) -> Row:
    return {
        "id": row["id"],
        "goal": f"{row['task']}\n\n{_ASSISTANTBENCH_FORM}",
        "expected": _known(row["answer"]),
        "match": "assistantbench",
    }


def _known(answer: Any) -> Any:
    if answer in (None, "", "?"):
        raise ValueError("its answer is withheld, as in a test split. Use the validation split")
    return answer


_BENCHMARKS: list[tuple[set[str], Callable[[Row], Row]]] = [
    ({"task_id", "prompt", "entry_point", "test"}, _humaneval),
    ({"task_id", "code", "test_list"}, _mbpp),
    ({"task_id", "Question"}, _gaia),
    ({"id", "task", "answer"}, _assistantbench),
]
