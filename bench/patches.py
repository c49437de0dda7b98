"""The time and disk that `software` takes on a large repository, beside copying it once.

    uv run python bench/patches.py [--files 20000]

The repository is made up, the engineer is a function, and the model is scripted. So the figures are
signoff's own share: the copy, the patch, and the four fresh copies on which the tests run.
"""

import argparse
import os
import random
import shutil
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import signoff
from signoff import Brief, Worker
from signoff.testing import ScriptedModel

CODE = "def half(n):\n    return {}\n"
TEST = "import unittest\nfrom half import half\n\nclass Half(unittest.TestCase):\n"
CASE = "    def test_{0}(self):\n        assert half({0}) == 2\n"


def make_repository(folder: Path, files: int) -> None:
    """Files of about 4 kB, and a quarter as many again in node_modules."""
    chance = random.Random(0)
    words = [f"name_{chance.getrandbits(24):x}" for _ in range(5000)]
    for number in range(files + files // 4):
        top = "packages" if number < files else "node_modules"
        path = folder / top / str(number // 50) / f"module_{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join("{} = {}\n".format(*chance.sample(words, 2)) for _ in range(150)))
    (folder / ".gitignore").write_text("node_modules\n")
    (folder / "half.py").write_text(CODE.format("n // 2"))
    (folder / "test_half.py").write_text(TEST + CASE.format(4))
    who = ("-c", "user.name=bench", "-c", "user.email=bench@localhost", "-c", "gc.auto=0")
    for command in (["init", "-q"], ["add", "-A"], [*who, "commit", "-qm", "Start"]):
        subprocess.run(["git", *command], cwd=folder, check=True)


def engineer(brief: Brief) -> dict[str, str]:
    assert brief.workspace
    Path(brief.workspace, "half.py").write_text(CODE.format("(n + 1) // 2"))
    Path(brief.workspace, "test_half.py").write_text(TEST + CASE.format(4) + CASE.format(3))
    return {"result": "It rounds up."}


def fix(project: Path, ledger: Path) -> None:
    team = signoff.load_team("bundled:software", settings={"test": "python -m unittest test_half"})
    workers = team.workers | {"engineer": Worker(python=engineer, workspace=True, effects="none")}
    review = {"result": {"verdict": "approve", "summary": "It rounds up."}}
    model = ScriptedModel(work=[review, {"result": "ship"}])
    team = team.model_copy(update={"workers": workers})
    result = signoff.run("Round up.", [project], team=team, model=model, ledger=ledger)
    assert result.status == "complete", result.reason


def megabytes(folder: Path) -> float:
    paths = (Path(inside, name) for inside, _, names in os.walk(folder) for name in names)
    return sum(path.lstat().st_blocks for path in paths) * 512 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=20_000)
    files = parser.parse_args().files
    with TemporaryDirectory() as scratch:
        project, copy, runs = (Path(scratch, name) for name in ("project", "copy", "runs"))
        make_repository(project, files)
        began = time.perf_counter()
        shutil.copytree(project, copy, ignore=shutil.ignore_patterns(".git", "node_modules"))
        copying, began = time.perf_counter() - began, time.perf_counter()
        fix(project, runs / "ledger.db")
        running = time.perf_counter() - began
        size, kept = megabytes(copy), megabytes(runs)
        ledger = kept - megabytes(runs / "ledger-workspaces")
    print(f"{files:,} files, {size:.0f} MB. Copying them once takes {copying:.1f} s.")
    print(f"Time: {running:.1f} s, or {running / copying:.1f} copies.")
    print(f"Disk kept: {kept:.0f} MB, or {kept / size:.2f} copies. The ledger has {ledger:.1f} MB.")
    print("While the tests run, the temporary folder holds one more copy.")


if __name__ == "__main__":
    main()
