"""With what Windows lacks hidden, only commands and the sandbox are refused."""

import json
import os
from pathlib import Path

import pytest
from inputs.test_documents import docx, pdf, says, words
from server.serving import as_command

from support import cli, completion, model_server, write

HIDE = """
    # These have their own code for Windows, which they choose by its name.
    import asyncio, os, select, selectors, signal, socket, subprocess, sys, tempfile

    subprocess.Popen.kill = subprocess.Popen.terminate
    for name in "fcntl grp pty pwd readline resource syslog termios tty".split():
        sys.modules[name] = None
    lacking = {
        os: "O_DIRECTORY O_NOFOLLOW O_NONBLOCK chown fchmod fchown fork fwalk getegid geteuid "
        "getgid getpgid getuid killpg mkfifo nice pread sched_getaffinity setsid statvfs sysconf "
        "uname",
        signal: "SIGALRM SIGCHLD SIGHUP SIGKILL SIGPIPE SIGQUIT SIGUSR1 SIGXFSZ alarm setitimer",
        selectors: "PollSelector",
    }
    for module, names in lacking.items():
        for name in names.split():
            vars(module).pop(name, None)
    for able in (os.supports_fd, os.supports_dir_fd):
        able.clear()
"""


@pytest.fixture(autouse=True)
def hidden(monkeypatch):
    write("site/sitecustomize.py", HIDE)
    monkeypatch.setenv("NUMPY_MADVISE_HUGEPAGE", "0")  # or on Linux it calls os.uname
    monkeypatch.setenv("PYTHONPATH", str(Path("site").resolve()))


def succeeds(*arguments):
    done = cli(*arguments)
    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr + done.stdout
    return done.stdout


def calling(*calls):
    made = [{"name": name, "arguments": json.dumps(arguments)} for name, arguments in calls]
    listed = [{"id": f"c{n}", "type": "function", "function": one} for n, one in enumerate(made)]
    return completion(calls=listed)


def test_documents_the_files_kit_exports_receipts_and_the_server_work(tmp_path):
    write("docs/a.html", "<p>It ends in 2031.</p>")
    Path("docs/b.pdf").write_bytes(pdf(says("It ends in 2031.")))
    Path("docs/c.docx").write_bytes(docx(words("It ends in 2031.")))
    write("team.yaml", "topology: fanout\nconcurrency: 1\nworkers: {r: {tools: [files]}}")

    def respond(body):
        if body["messages"][-1]["role"] == "tool":
            assert "notes/n.txt:1: two" in body["messages"][-1]["content"]
            return completion({"result": "2031", "evidence": [{"quote": "ends in 2031"}]})
        return calling(
            ("write_file", {"path": "notes/n.txt", "text": "one"}),
            ("edit_file", {"path": "notes/n.txt", "old": "one", "new": "two"}),
            ("search_files", {"words": "two"}),
        )

    with model_server(respond) as server:
        model = ["--team=team.yaml", "--model=m", "--base-url", server.url]
        said = succeeds("run", "When?", "docs", *model, "--out=a.xlsx", "--ledger=ledger.db")
    assert "3 of 3 accepted" in said and Path("a.xlsx").exists()
    succeeds("receipt", "r1", "--out=receipt.json", "--ledger=ledger.db")
    assert "The receipt holds" in succeeds("verify", "receipt.json", "--ledger=ledger.db")
    with as_command(tmp_path, "serve") as served:
        assert "When?" in served.http.get("/api/runs").text
    succeeds("copy", "r1", "--to=copy.db", "--ledger=ledger.db")
    succeeds("delete", "r1", "--ledger=ledger.db")


@pytest.mark.parametrize("worker", ["{command: [cat]}", "{tools: [code]}"])
@pytest.mark.parametrize("sandbox", ["on", "off"])
def test_a_command_or_the_sandbox_is_refused_before_the_run_starts(worker, sandbox):
    write("team.yaml", f"topology: fanout\nworkers: {{r: {worker}}}")
    write("a.txt", "It ends in 2031.")
    env = os.environ | {"SIGNOFF_SANDBOX": sandbox}
    done = cli("run", "When?", "a.txt", "--team=team.yaml", env=env)
    assert (done.returncode, "need a POSIX system" in done.stderr) == (2, True)
    assert not Path(".signoff").exists()
