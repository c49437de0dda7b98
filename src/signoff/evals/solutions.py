"""Finding the code that a run wrote, and running hidden tests on it in the sandbox."""

import json
import re
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory

from markdown_it import MarkdownIt

from signoff.core.contract import as_text
from signoff.core.errors import clip
from signoff.core.result import Result
from signoff.evals.task import Program
from signoff.programs.process import Limits
from signoff.roster.command import Command

SECONDS = 30
MOST_BYTES = 2**20
"""Of one file in a workspace."""


async def fault(program: Program, result: Result) -> str | None:
    """The tests run on a copy of the workspace's modules, so no run can come to read them."""
    modules = _modules(result.workspace)
    if not (parts := _solution(program, result, modules)):
        return f"Neither its answer nor its workspace defines {program.function}."
    examiner = Path(__file__).with_name("examiner.py").read_text("utf-8")
    command = Command(
        command=["python", "-c", examiner], workspace=True, sandbox=Limits(seconds=SECONDS)
    )
    password = token_hex(16)
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for name, code in modules.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(code, "utf-8")
        ran = await command.run(folder, json.dumps([password, *parts, program.tests]))
    if password in ran.stdout:
        return None
    said = ran.stopped or ran.stderr.strip().rpartition("\n")[2].rstrip(":") or "it ended early"
    return f"It failed the hidden tests: {clip(said)}"


def _modules(workspace: str | None) -> dict[Path, str]:
    """Code that ran there may have left links, which are not followed."""
    if workspace is None:
        return {}
    root = Path(workspace).resolve()
    return {
        file.relative_to(root): file.read_text("utf-8", errors="replace")
        for file in sorted(root.rglob("*.py"))
        if file.is_file() and file.resolve() == file and file.stat().st_size <= MOST_BYTES
    }


def _solution(program: Program, result: Result, modules: dict[Path, str]) -> list[str]:
    """One candidate is tested, never the best of several."""
    answer = as_text(result.answer or "")
    fences = [token.content for token in MarkdownIt().parse(answer) if token.type == "fence"]
    said = fences[::-1] or [answer]
    saved = [code for name, code in modules.items() if not name.name.startswith("test")]
    # Without sign-off, the answer is only a heap of drafts.
    candidates = said + saved if result.status == "complete" else saved + said
    defines = re.compile(rf"^(def {(name := re.escape(program.function))}\b|{name} *=)", re.M)
    if whole := [code for code in candidates if defines.search(code)]:
        return [program.given, min(whole, key=lambda code: "\ndef test" in code)]
    is_a_body = program.given and said[0].lstrip("\n").startswith((" ", "\t"))
    return [program.given + said[0]] if is_a_body else []
