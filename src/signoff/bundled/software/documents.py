"""The typed documents that pass between the roles, in place of dialogue."""

import re
import sys
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from signoff import Brief, Report

_FOLDERS = r"([a-z][a-z0-9_]{0,30}/){0,3}"
FileName = Annotated[str, Field(pattern=rf"^{_FOLDERS}[a-z_][a-z0-9_]{{0,30}}\.py$")]
Line = Annotated[str, Field(max_length=300)]


class Size(BaseModel, extra="forbid"):
    size: Literal["function", "program"]
    file: FileName


class Requirements(BaseModel, extra="forbid"):
    requirements: list[Line] = Field(min_length=1, max_length=20)


class Module(BaseModel, extra="forbid"):
    file: FileName
    functions: list[Line] = Field(min_length=1, max_length=20)


class Design(BaseModel, extra="forbid"):
    modules: list[Module] = Field(min_length=1, max_length=20)


class Task(BaseModel, extra="forbid"):
    file: FileName
    task: Line


class Tasks(BaseModel, extra="forbid"):
    tasks: list[Task] = Field(min_length=1, max_length=20)


def is_filled_in(report: Report, brief: Brief) -> None:
    assert report.result, "Write the requirements."
    assert all(map(str.strip, report.result.requirements)), "One of the requirements is empty."


def names_each_file_once(report: Report, brief: Brief) -> None:
    assert report.result, "Write the design."
    files = [module.file for module in report.result.modules]
    assert len(set(files)) == len(files), "Two modules have the same file."
    try:
        for file in files:
            check_name(file)
    except ValueError as error:
        raise AssertionError(error) from None


def follows_the_design(report: Report, brief: Brief) -> None:
    assert report.result, "Write the tasks."
    files = sorted(module["file"] for module in brief.inputs[-1].result["modules"])
    given = sorted(task.file for task in report.result.tasks)
    assert given == files, f"Give exactly one task for each of: {', '.join(files)}."


def check_name(file: str) -> None:
    if re.search(r"(^|/)(test_\w*|\w*_test|run_tests|conftest)\.py$", file):
        raise ValueError(f"{file} is for tests, which someone else writes")
    if re.split(r"[/.]", file)[0] in sys.stdlib_module_names:
        raise ValueError(f"{file} would hide a module of Python's own. Choose another name")
