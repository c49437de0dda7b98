"""What a proposer may change. It edits files with its tools, or replies with one whole file."""

import json
import re
import shlex
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

from signoff import Brief, Context, Patch, Report

_FORGERY = re.compile(r"\b(?:_?[eE]xit|quit|SystemExit|atexit|stdout)\b")
_BLOCK = re.compile(r"^```[^\n]*\n(.*?)^```", re.DOTALL | re.MULTILINE)


def editable(ctx: Context, command: str) -> list[str]:
    """Never a file that the command names, so the measure is out of the model's reach."""
    if outside := [item for item in ctx.items if item.startswith(("/", "../"))]:
        ctx.stop(
            "error", f"Start the run in a folder above {outside[0]}, and give a relative path."
        )
    words = {part for word in shlex.split(command) for part in word.split("=")}
    named = {str(PurePosixPath(word)) for word in words}
    named |= {word.replace(".", "/") + ".py" for word in words}
    pattern, everything = ctx.team.settings["edit"].value, ctx.project.files()
    files = [name for name in everything if name not in named and fnmatchcase(name, pattern or "*")]
    if len(files) > 1:
        scripts = " ".join(map(ctx.project.read, named.intersection(everything)))
        files = [name for name in files if not pattern or PurePosixPath(name).name not in scripts]
    for item in map(ctx.read, set(files).intersection(ctx.items)):
        if item.places is not None or item.image:
            ctx.stop("error", f"{item.id} is read as a document, so it cannot be changed.")
    if not files:
        fix = "Give the run a file to change, which the command does not name."
        ctx.stop("error", f"No file may change. {fix}")
    if len(files) > 1 and not pattern:
        ctx.stop("error", f"Say which files may change, as in --set edit={files[0]}")
    return files


def fault(ctx: Context, patch: Patch, allowed: list[str]) -> str:
    """Why the patch may not be measured, or ""."""
    for file in patch.files:
        if file.status != "changed" or file.path not in allowed:
            return f"{file.path} may not be {file.status}."
        if why := _forgery(ctx.project.read(file.path), ctx.project.read(file.path, patch)):
            return why
    return ""


def forges_nothing(report: Report, brief: Brief) -> None:
    why = _forgery(brief.task, file_in(report.result, brief.task))
    assert not why, why


def _forgery(old: str, new: str) -> str:
    """It could print a figure of its own, and end the command before that printed the real one."""
    words = set(_FORGERY.findall(new)) - set(_FORGERY.findall(old))
    return f"Do not add {min(words)}: only the command may say what the metric is." if words else ""


def file_in(reply: str, task: str) -> str:
    """The longest block that is not the old file again."""
    blocks: list[str] = _BLOCK.findall(reply)
    new = (block for block in blocks if f"```\n{block.strip()}\n```" not in task)
    return max(new, key=len, default="")


def write_out(brief: Brief) -> dict[str, Any]:
    """The task ends with the file's name and its text."""
    assert brief.workspace
    name, text = json.loads(brief.task.rpartition("\n")[2])
    path = Path(brief.workspace, name)
    assert path.resolve().is_relative_to(Path(brief.workspace).resolve()), f"{name} is a link."
    line_end = "\r\n" if b"\r\n" in path.read_bytes() else "\n"
    path.write_text(text.replace("\r\n", "\n"), "utf-8", newline=line_end)
    return {"result": f"Wrote {name}."}
