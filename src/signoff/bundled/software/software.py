"""Chooses how much of the team a request needs."""

import re

from signoff import Context

from .change import change
from .documents import Size, check_name
from .new_code import write_new_code

SIZE = """\
You size a request for Python code. Reply in JSON. "size": "function" if it asks for one function \
or a short script, and "program" only if it needs several modules. "file": the main file's name."""

_CODE = re.compile(r"\.(?!(md|rst|txt|pdf|docx|xlsx|csv|json|ya?ml|png|jpe?g|svg)$)\w+$")
_PYTHON_TEST = re.compile(r"(^|/)(test_\w*|\w*_test|conftest)\.py$")


async def build(ctx: Context) -> str:
    for item in ctx.items:
        if item.endswith(".py") and item.startswith(("/", "../")) and not ctx.project.is_folder:
            ctx.stop("error", f"Start the run in a folder above {item}, and give a relative path.")
    if _has_something_to_change(ctx):
        return await change(ctx)
    prompt = "\n".join([f"Request: {ctx.goal}", *(f"Given: {item}" for item in ctx.items[:50])])
    size = await ctx.think(
        "size", prompt, Size, instructions=SIZE, check=lambda size: check_name(size.file)
    )
    return await write_new_code(ctx, size)


def _has_something_to_change(ctx: Context) -> bool:
    """Named files that are only documents, data and Python tests describe code to be written."""
    files = ctx.project.files()
    if ctx.team.settings["test"].value or (ctx.project.is_folder and files):
        return True
    has_code = any(_CODE.search(name) and not _PYTHON_TEST.search(name) for name in files)
    return has_code and not ctx.model.profile.short_forms
