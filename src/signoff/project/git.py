"""Runs git, which does all of the listing, diffing and patching."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from signoff.core.errors import UsageError, clip

SECONDS = 900


class GitError(UsageError):
    pass


def lacking() -> str | None:
    return None if shutil.which("git") else "A team that makes a patch needs git. Install it."


def run(
    *arguments: str | Path, cwd: Path, variables: Mapping[str, str | Path], stdin: bytes = b""
) -> bytes:
    """Git sees only these variables, so the GIT_DIR of a hook that started us cannot mislead it."""
    given = {"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C", **variables}
    try:
        ran = subprocess.run(
            ["git", *arguments],
            cwd=cwd,
            env=given,
            input=stdin,
            capture_output=True,
            timeout=SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise GitError(f"git failed in {cwd}: {error}") from None
    if ran.returncode:
        raise GitError(f"git failed in {cwd}: {clip(ran.stderr.decode(errors='replace'), 600)}")
    return ran.stdout


def names(output: bytes) -> list[str]:
    """The fields of output that was asked for with -z."""
    return [os.fsdecode(name) for name in output.split(b"\0")[:-1]]
