import subprocess
import sys
from pathlib import Path

import pytest
from pdfs import LEASE, lines, pdf

ROOT = Path(__file__).parents[2]


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="it checks out a commit")
def test_both_readers_are_measured_on_the_same_files(tmp_path):
    (tmp_path / "a.pdf").write_bytes(pdf(lines(LEASE), lines(LEASE)))
    options = ["--against", "HEAD", "--repeat", "1", "--times", "2"]
    command = [sys.executable, ROOT / "bench/reading.py", tmp_path, *options]
    output = subprocess.run(command, capture_output=True, text=True).stdout
    rows = [line.strip("| ").split(" | ") for line in output.splitlines()[2:-1]]
    assert [row[0] for row in rows][2:] == ["One file of 2 pages", "One file of 4 pages"]
    assert [row[-2:] for row in rows] == [["1.00", "0"]] * 4
