"""Chooses how much of the team a request needs."""

import re

from pydantic import BaseModel

from signoff import Context

from .change import change
from .documents import Size, check_name
from .new_code import write_new_code

SIZE = """\
You size a request for Python code. Reply in JSON. "size": "function" if it asks for one function \
or a short script, and "program" only if it needs several modules. "file": the main file's name."""

IS_A_PROGRAM = """\
You sort a request about a folder that has no code yet. Reply in JSON. "is_a_program": true only \
if it asks for a new program of several modules, and Python with its standard library would do."""

_CODE = re.compile(r"\w\.(?!(md|rst|txt|pdf|docx|xlsx|csv|json|ya?ml|png|jpe?g|svg)$)\w+$")
_PYTHON_TEST = re.compile(r"(^|/)(test_\w*|\w*_test|conftest)\.py$")


class Kind(BaseModel, extra="forbid"):
    is_a_program: bool


async def build(ctx: Context) -> str:
    if ctx.project.is_folder:
        is_new = await _asks_for_a_program(ctx)
        return await (write_new_code(ctx, None) if is_new else change(ctx))
    # Of named files, documents, data and Python tests describe code that is yet to be written.
    code = [item for item in ctx.items if _CODE.search(item) and ctx.read(item).places is None]
    for item in code:
        if item.startswith(("/", "../")):
            ctx.stop("error", f"Start the run in a folder above {item}, and give a relative path.")
    has_code = not all(map(_PYTHON_TEST.search, set(code).intersection(ctx.project.files())))
    if ctx.team.settings["test"].value or (has_code and not ctx.model.profile.short_forms):
        return await change(ctx)
    prompt = "\n".join([f"Request: {ctx.goal}", *(f"Given: {item}" for item in ctx.items[:50])])
    size = await ctx.think(
        "size", prompt, Size, instructions=SIZE, check=lambda size: check_name(size.file)
    )
    return await write_new_code(ctx, size.file if size.size == "function" else None)


async def _asks_for_a_program(ctx: Context) -> bool:
    if ctx.team.settings["test"].value or any(map(_CODE.search, ctx.project.files())):
        return False
    kind = await ctx.think("kind", f"Request: {ctx.goal}", Kind, instructions=IS_A_PROGRAM)
    return kind.is_a_program
