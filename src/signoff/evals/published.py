"""Rows of the public benchmarks, as tasks. No goal holds a reference solution or a test."""

import ast
import warnings
from collections.abc import Callable
from typing import Any

from signoff.evals.task import Program

Row = dict[str, Any]

_GAIA_FORM = (
    "Give only the answer: a number without units, as few words as will do, or a list of these "
    "with commas between them."
)
_ASSISTANTBENCH_FORM = (
    "Give only the answer: a number, a few words, or, for several, a JSON list of them."
)


def as_task(row: Row) -> Row:
    """A row in no published shape is left as it is."""
    return next((read(row) for keys, read in _SHAPES if keys <= row.keys()), row)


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
    signatures = "\n".join(ast.unparse(_hollow(node)) for node in named.values())
    return {
        "id": row["task_id"],
        "goal": f"{asked}\nIt has this signature:\n\n```python\n{signatures}\n```",
        "program": Program(function=functions[-1], tests=tests),
    }


def _tree(code: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):  # of escapes that Python no longer likes
        return ast.parse(code)


def _hollow(node: ast.FunctionDef | ast.ClassDef) -> ast.stmt:
    inner = node.body if isinstance(node, ast.ClassDef) else []
    methods = [_hollow(one) for one in inner if isinstance(one, ast.FunctionDef)]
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


_SHAPES: list[tuple[set[str], Callable[[Row], Row]]] = [
    ({"task_id", "prompt", "entry_point", "test"}, _humaneval),
    ({"task_id", "code", "test_list"}, _mbpp),
    ({"task_id", "Question"}, _gaia),
    ({"id", "task", "answer"}, _assistantbench),
]
