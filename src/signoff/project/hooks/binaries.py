"""Runs a test binary for `go test` or `cargo test`, and reports. See `signoff.project.suite`.

It exits with 0 even if tests fail. Cargo then goes on to the other binaries, and a command that
fails has failed for another reason, such as code that does not compile.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

Tests = list[tuple[str, str]]

_GO_OUTCOME = re.compile(r"--- (PASS|SKIP|FAIL): (\S+) \([\d.]+s\)$", re.MULTILINE)
_GO_NOISE = re.compile(r"^\s*(=== |--- PASS).*\n", re.MULTILINE)
_OUTCOMES = {"PASS": "passed", "SKIP": "skipped", "FAIL": "failed"}
_RUST_OUTCOMES = {"ok": "passed", "ignored": "skipped", "failed": "failed"}


def go(arguments: list[str], scratch: Path) -> Tests | None:
    """Go only prints its outcomes. But it writes a profile after its last test, so a binary that
    printed some of its own and exited has none. If it goes on, the true outcomes are there too."""
    flags = ["-test.v", "-test.failfast=false", f"-test.mutexprofile={scratch}"]
    ran = subprocess.run([*arguments, *flags], stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    printed = ran.stdout.decode(errors="replace")
    print(_GO_NOISE.sub("", printed), end="")
    found = _GO_OUTCOME.findall(printed)
    worst = {name: _OUTCOMES[word] for word in _OUTCOMES for said, name in found if said == word}
    has_failed = "failed" in worst.values()
    if not (has_failed if ran.returncode else scratch.exists()):
        return None
    package = os.path.relpath(Path.cwd(), os.environ["SIGNOFF_TEST_ROOT"])
    return [(f"{package}::{name}", outcome) for name, outcome in worst.items()]


def rust(arguments: list[str], scratch: Path) -> Tests | None:
    listing = subprocess.run([*arguments, "--list"], capture_output=True, text=True)
    names = re.findall(r"^(.*): test$", listing.stdout, re.MULTILINE)
    ran = subprocess.run([*arguments, "--logfile", scratch])
    if not scratch.exists():
        return None
    logged = scratch.read_text(errors="replace")
    found = {
        name: word for word, name in re.findall(r"(?m)^(ok|ignored|failed)\b.* (\S+)$", logged)
    }
    if not ran.returncode and not found.keys() >= set(names):
        return None
    binary = Path(arguments[0]).name.rpartition("-")[0]
    return [(f"{binary}::{name}", _RUST_OUTCOMES[found.get(name, "failed")]) for name in names]


def main(arguments: list[str]) -> None:
    program, report = Path(arguments[0]), os.environ.pop("SIGNOFF_TEST_REPORT", None)
    is_rust = program.parent.name == "deps" and b"RUST_TEST_THREADS" in program.read_bytes()
    if not (report and (is_rust or program.suffix == ".test")):
        os.execv(program, arguments)
    with Path(report).open("ab", buffering=0) as file, TemporaryDirectory() as folder:
        file.write(b"{}\n")
        tests = (rust if is_rust else go)(arguments, Path(folder, "written-by-the-runner"))
        if tests is None:
            sys.exit("The test binary ended before its tests did.")
        file.write(json.dumps({"tests": tests}).encode() + b"\n")


if __name__ == "__main__":
    main(sys.argv[1:])
