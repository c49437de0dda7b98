"""Exports a result in the format that the file's extension selects.

Every format escapes the text of users and models, so that it cannot become a formula or markup.
"""

from pathlib import Path

from signoff.core.errors import UsageError, suggest
from signoff.core.result import Result
from signoff.outputs import csv, files, markdown, summary

KINDS = ("md", "html", "csv", "xlsx", "json")
"""Those that any result can be written as."""
NO_PATCH = "Only a team with the key `project`, such as `software`, makes a patch."


def check_target(path: files.Place) -> None:
    """Raise UsageError if a result could not be written there. Call it before a run spends."""
    files.check_writable(path)
    _kind_of(path)


def write_result(result: Result, path: files.Place) -> None:
    """Replace the file, whatever it is. `api.export` knows which files must be spared."""
    check_target(path)
    files.write(path, render(result, _kind_of(path)))


def render(result: Result, kind: str) -> bytes:
    """`kind` is an ending without its dot."""
    if kind == "patch":
        return _patch(result)
    if kind not in KINDS:
        raise UsageError(f"There is no format {kind!r}. {suggest(kind, KINDS)}")
    if kind == "json":
        return f"{result.model_dump_json(indent=2)}\n".encode()
    if kind == "md":
        return markdown.render(result)
    if kind == "csv":
        return csv.render(result)
    # These two need libraries that are slow to import.
    if kind == "html":
        from signoff.outputs import page

        return page.render(result)
    from signoff.outputs import workbook

    return workbook.render(result)


def _patch(result: Result) -> bytes:
    """`git apply` passes over the lines before the diff."""
    if result.patch is None:
        raise UsageError(NO_PATCH)
    warning = "" if result.status == "complete" else f"{summary.verdict(result)}.\n"
    return warning.encode() + result.patch.data


def _kind_of(path: files.Place) -> str:
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in (*KINDS, "patch"):
        raise UsageError(
            f"Cannot write {path}: its ending chooses the format. "
            "End it in .md, .html, .json, .csv, .xlsx or .patch."
        )
    return kind
