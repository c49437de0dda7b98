"""Compares the CPU time and memory of reading PDFs with those of an earlier commit.

    uv run --extra documents python bench/reading.py FOLDER

Each figure is that of a whole process and its converter, imports included. OCR is off.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pypdfium2

ROOT = Path(__file__).parent.parent
RELEASED = "1e96eac"
TARGET = 3.0

READ = """
import sys
from pathlib import Path
from signoff.inputs.documents import read_document

items = [read_document(Path(name), None) for name in sys.argv[1:]]
print(sum(len(item.text) for item in items), sum(bool(item.unread) for item in items))
"""


class Cost(NamedTuple):
    seconds: float
    mebibytes: float
    """The peak of the larger of the two processes."""
    characters: int
    flagged: int
    """Files with an unread part."""


def measure(source: Path, files: list[Path], scratch: Path) -> Cost:
    settings = {
        "PYTHONPATH": str(source),
        "PYTHONDONTWRITEBYTECODE": "",
        "TESSDATA_PREFIX": str(scratch / "no-ocr"),
    }
    command = [sys.executable, "-P", "-c", READ, *map(str, files)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | settings) as process:
        _, status, usage = os.wait4(process.pid, 0)
        output = process.communicate()[0]
    if status:
        sys.exit(f"The reader in {source} failed.")
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost(usage.ru_utime + usage.ru_stime, peak, *map(int, output.split()))


def check_out(commit: str, scratch: Path) -> Path:
    archive = scratch / "earlier.tar"
    subprocess.run(["git", "-C", ROOT, "archive", "-o", archive, commit, "src"], check=True)
    subprocess.run(["tar", "-xf", archive, "-C", scratch], check=True)
    return scratch / "src"


def lengthened(file: Path, times: int, scratch: Path) -> Path:
    longer = pypdfium2.PdfDocument.new()
    for _ in range(times):
        longer.import_pages(pypdfium2.PdfDocument(file))
    longer.save(path := scratch / "long.pdf")
    return path


def compare(name: str, files: list[Path], earlier: Path, repeat: int) -> float:
    """Print a row, and return the ratio. The sides take turns, so that noise hits both."""
    sides = (earlier, ROOT / "src")
    passes = [[measure(side, files, earlier.parent) for side in sides] for _ in range(repeat)]
    ratio = median(now.seconds / then.seconds for then, now in passes)
    then, now = (sorted(costs)[repeat // 2] for costs in zip(*passes, strict=True))
    print(
        f"| {name} | {now.seconds:.1f} s | {then.seconds:.1f} s | {ratio:.2f} "
        f"| {now.mebibytes:.0f} MiB | {then.mebibytes:.0f} MiB "
        f"| {now.characters / then.characters:.2f} | {now.flagged} |",
        flush=True,
    )
    return ratio


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="searched for PDFs at any depth")
    parser.add_argument("--against", default=RELEASED, metavar="COMMIT")
    parser.add_argument("--repeat", type=int, default=3, help="passes of the first row")
    parser.add_argument("--times", type=int, default=10, help="the size of the larger rows")
    options = parser.parse_args()
    if not (files := sorted(options.folder.rglob("*.pdf"))):
        parser.error(f"{options.folder} has no PDF.")
    longest = max(files, key=lambda file: len(pypdfium2.PdfDocument(file)))
    pages, times = len(pypdfium2.PdfDocument(longest)), options.times
    with TemporaryDirectory() as folder:
        earlier = check_out(options.against, scratch := Path(folder))
        for side in (earlier, ROOT / "src"):
            measure(side, files[:1], scratch)  # Compiles the bytecode.
        print("| Work | CPU | Earlier | Ratio | Memory | Earlier | Text, as a ratio | Flagged |")
        print("|---|---|---|---|---|---|---|---|")
        ratio = compare(f"{len(files)} files", files, earlier, options.repeat)
        compare(f"{len(files) * times} files", files * times, earlier, 1)
        compare(f"One file of {pages} pages", [longest], earlier, 1)
        longer = lengthened(longest, times, scratch)
        compare(f"One file of {pages * times} pages", [longer], earlier, 1)
    print(
        f"The target, a ratio of at most {TARGET:g}, {'holds' if ratio <= TARGET else 'is missed'}."
    )
    return 0 if ratio <= TARGET else 3


if __name__ == "__main__":
    sys.exit(main())
