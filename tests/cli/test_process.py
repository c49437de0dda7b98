"""The command with a stream that is full, closed or no longer read, and with an early Ctrl-C."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

import signoff
from signoff import Ledger
from support import SIGNOFF, cli, write

RUN = ["run", "When?", "a.txt", "--team", "team.yaml"]
WORK = """
    def read(brief):
        print("noise " * 5000)
        return {"result": "2031", "evidence": [{"source": "a.txt", "quote": "ends in 2031"}]}
"""
needs_full = pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")


@pytest.fixture(autouse=True)
def project():
    write("work.py", WORK)
    write("team.yaml", "topology: fanout\nworkers: {r: {python: work.py:read, effects: none}}")
    write("a.txt", "It ends in 2031.")


def redirected(how, *words, **options):
    shell = ["sh", "-c", f'exec "$@" {how}', "sh", *SIGNOFF, *words]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run(shell, text=True, timeout=120, **options)


@needs_full
@pytest.mark.parametrize(
    ("how", "status"),
    [(">/dev/full", 1), (">&-", 1), ("2>/dev/full", 0), ("2>&-", 0), ("<&- >&- 2>&-", 1)],
)
def test_a_run_is_finished_and_written_out_whatever_became_of_its_streams(how, status):
    done = redirected(how, *RUN, "--out=a.csv")
    assert (done.returncode, Ledger().result("r1").status) == (status, "complete")
    assert "2031" in Path("a.csv").read_text()
    assert ("Run r1: complete" in done.stdout) == (status == 0)
    assert "noise" not in done.stdout and "Traceback" not in done.stderr
    if "2>" not in how:
        assert "error: Cannot write to stdout" in done.stderr and "signoff show r1" in done.stderr


@needs_full
@pytest.mark.parametrize(
    "words", ["--help", "runs --json", "show r1", "show r1 --events", "check --team team.yaml"]
)
def test_any_command_reports_a_full_stdout_and_not_a_reader_that_has_left(words):
    signoff.run("When?", "a.txt", team="team.yaml")
    full = redirected(">/dev/full", *words.split())
    assert full.returncode == 1
    assert full.stderr == "error: Cannot write to stdout: No space left on device.\n"
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as unread:
        left = redirected("", *words.split(), stdout=unread)
    assert (left.returncode, left.stderr) == (0, "")


@needs_full
@pytest.mark.parametrize("words", ["show r9", "no-such-command"])
def test_an_error_keeps_its_exit_status_though_it_cannot_be_printed(words):
    assert redirected("2>/dev/full", *words.split()).returncode == 2


@pytest.mark.parametrize("module", ["gc", "typer", "pydantic", "psutil"])
def test_ctrl_c_during_an_import_is_no_python_error(module):
    hook = f"""
        import signal, sys
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def interrupt(event, arguments):
            if event == "import" and arguments[0] == {module!r}:
                signal.raise_signal(signal.SIGINT)
        sys.addaudithook(interrupt)
    """
    write("site/sitecustomize.py", hook)
    done = cli(*RUN, env=os.environ | {"PYTHONPATH": "site"})
    assert done.returncode == 130
    assert "Traceback" not in done.stderr and "Error" not in done.stderr


def test_ctrl_c_is_not_swallowed_by_a_module_that_is_loading():
    swallows = "try:\n signal.raise_signal(signal.SIGINT)\nexcept BaseException:\n pass"
    write("slow.py", f"import signal\n{swallows}")
    write("work.py", "import slow\nread = print")
    done = cli(*RUN, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    assert (done.returncode, done.stderr.strip()) == (130, "Interrupted.")
