import runpy
import subprocess
import sys

from support import PROJECT

SCRIPT = str(PROJECT / "bench" / "crashes.py")


def test_killed_runs_repeat_nothing_and_lose_nothing():
    done = subprocess.run([sys.executable, SCRIPT, "--trials", "4"], capture_output=True, text=True)
    counts = dict(line.rsplit(maxsplit=1) for line in done.stdout.splitlines())
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(counts["kills that landed"]) > 0
    assert counts["repeated effects"] == counts["lost results"] == "0"
    assert counts["recorded calls run again"] == "0"


def test_it_sees_the_repeats_and_losses_that_false_answers_cause():
    measure = runpy.run_path(SCRIPT)["measure"]
    seen = set()
    for seed in range(30):
        counts = measure(2, seed, answer=lambda applied: "retry" if applied else "applied")
        seen |= {name for name, count in counts.items() if count}
        if {"repeated effects", "lost results"} <= seen:
            return
    raise AssertionError(f"It only saw {seen}.")
