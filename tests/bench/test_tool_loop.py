import subprocess
import sys

from support import PROJECT


def test_the_ledger_of_a_tool_loop_grows_in_step_with_it():
    command = [sys.executable, PROJECT / "bench/tool_loop.py", "--steps", "80", "160"]
    *_, short, long = subprocess.check_output(command, text=True).splitlines()
    short, long = (float(row.split("|")[3].removesuffix("kB ")) for row in (short, long))
    assert long <= short
