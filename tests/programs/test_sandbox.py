import asyncio
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from confined import is_running, needs_sandbox, until

from signoff import SignoffError
from signoff.config.command import Command
from signoff.programs import sandbox
from support import write

pytestmark = needs_sandbox

NAP = f"sleep 60.{os.getpid()}"
"""No other process has these arguments."""
HOLD = "import time; held = b'x' * (40 * 2**20); time.sleep({})"


@pytest.fixture(autouse=True)
def folder():
    Path("work").mkdir()


@pytest.fixture(params=["on", "off"])
def either(request, monkeypatch):
    monkeypatch.setenv("SIGNOFF_SANDBOX", request.param)


def confined(*words, **limits):
    return Command(command=list(words), workspace=True, sandbox=limits or True)


def shell(script, stdin="", **limits):
    return asyncio.run(confined("sh", "-c", script, **limits).run("work", stdin))


def python(code, **limits):
    return asyncio.run(confined("python", "-c", code, **limits).run("work"))


def test_it_gives_the_status_and_both_streams_and_keeps_what_was_written(either):
    ran = shell("cat; echo one >&2; echo two > /dev/stderr; echo kept > file; exit 3", "in\n")
    assert (ran.status, ran.ok, ran.stdout, ran.output) == (3, False, "in\n", "in\none\ntwo")
    assert Path("work/file").read_text() == "kept\n"


def test_this_python_and_its_packages_are_there():
    assert python("import pytest, sys; print(sys.prefix)").output == sys.prefix


def test_arguments_never_pass_through_a_shell():
    words = ["$HOME; `id` *", "", "--bind"]
    assert asyncio.run(confined("printf", "[%s]", *words).run("work")).stdout == (
        "[$HOME; `id` *][][--bind]"
    )


def test_it_sees_no_other_folder_and_writes_only_its_own():
    secret = Path(write("secret.txt", "key")).absolute()
    Path("work/link").symlink_to(secret)
    seen = shell(f"pwd; cat {secret} ../secret.txt link 2>&-; ls {Path(__file__).parent} 2>&-")
    assert seen.output == "/workspace"
    folders = f"/ /dev /usr/bin {sys.prefix}/lib /tmp /dev/shm ."
    writable = shell(f"for one in {folders}; do test -w $one && echo $one; done")
    assert writable.output.split() == ["/tmp", "/dev/shm", "."]


def test_it_inherits_no_variable(either, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "hunter2")
    output = shell("env" if sandbox.is_off() else "cat /proc/[0-9]*/environ").output
    assert "PATH=" in output and "hunter2" not in output


def test_it_has_no_network():
    with socket.create_server(("127.0.0.1", 0)) as server:
        ran = python(f"import socket; socket.create_connection({server.getsockname()})")
    assert "ConnectionRefusedError" in ran.output


@pytest.mark.parametrize(
    ("script", "limits", "said"),
    [
        (f"setsid {NAP} & {NAP}", {"seconds": 0.3}, "ran for more than 0.3 s"),
        (f"for n in $(seq 12); do {NAP} & done; wait", {"processes": 8}, "more than 8 processes"),
        (
            f'for n in 1 2 3; do python -c "{HOLD.format(60)}" & done; {NAP}',
            {"memory_mb": 100},
            "more than 100 MiB of memory",
        ),
        ("yes", {"output_mb": 1}, "printed more than 1 MiB"),
        ("exec head -c 2000000 /dev/zero > big", {"file_mb": 1}, "a file of more than 1 MiB"),
    ],
    ids=["time", "processes", "memory", "output", "file"],
)
def test_a_limit_stops_all_of_it_and_says_so(either, script, limits, said):
    ran = shell(script, **{"seconds": 30} | limits)
    assert not ran.ok and said in ran.output.splitlines()[-1] and len(ran.stdout) <= 2**20
    until(lambda: not is_running(NAP))


def test_memory_that_processes_share_is_counted_once():
    code = "import os, time; held = b'x' * (40 * 2**20); os.fork(); os.fork(); time.sleep(0.2)"
    assert python(code, memory_mb=100).ok


def test_memory_is_counted_after_the_first_thread_has_ended():
    code = f"""if True:
        import ctypes, threading
        threading.Timer(0.1, exec, [{HOLD.format(60)!r}]).start()
        ctypes.CDLL(None).pthread_exit(None)
    """
    assert "MiB of memory" in python(code, memory_mb=40, seconds=30).output


def test_its_tmp_has_a_size():
    ran = shell("for n in 1 2 3; do head -c 500000 /dev/zero > /tmp/$n; done", file_mb=1)
    assert not ran.ok and "No space left" in ran.output


def test_a_daemon_ends_with_the_program():
    assert shell(f"(setsid {NAP} &); echo done").output == "done"
    until(lambda: not is_running(NAP))


def test_it_ends_when_its_caller_is_cancelled():
    async def cancel():
        task = asyncio.create_task(confined("sh", "-c", f"setsid {NAP} & wait").run("work"))
        await asyncio.to_thread(until, lambda: is_running(NAP))
        task.cancel()
        await asyncio.to_thread(until, lambda: not is_running(NAP))

    asyncio.run(cancel())


def test_it_ends_when_signoff_is_killed():
    code = f"""if True:
        import asyncio
        from signoff.config.command import Command
        command = Command(command=["sh", "-c", "setsid {NAP} & wait"], workspace=True)
        asyncio.run(command.run("work"))
    """
    with subprocess.Popen([sys.executable, "-c", code]) as process:
        try:
            until(lambda: is_running(NAP))
        finally:
            process.kill()
    until(lambda: not is_running(NAP))


def test_a_program_that_is_not_there_has_no_status(either):
    with pytest.raises(SignoffError, match=r"no-such-program cannot start.*No such file"):
        asyncio.run(confined("no-such-program").run("work"))
    assert shell("exit 127").status == 127


@pytest.mark.parametrize("workspace", [True, False])
def test_a_folder_goes_with_workspace(workspace):
    with pytest.raises(SignoffError, match="both `workspace=True` and a folder"):
        asyncio.run(Command(command=["true"], workspace=workspace).run(None if workspace else "."))


@pytest.mark.parametrize("installed", [False, True])
def test_with_no_sandbox_it_refuses_and_names_the_ways_out(installed, monkeypatch):
    touch = shutil.which("touch")
    if installed:
        Path(write("bin/bwrap", "#!/bin/sh\necho 'No permissions' >&2; exit 1")).chmod(0o755)
    monkeypatch.setenv("PATH", str(Path("bin").absolute()))
    with pytest.raises(SignoffError, match=r"install bubblewrap.*SIGNOFF_SANDBOX=off") as error:
        asyncio.run(confined(touch, "ran").run("work"))
    assert ("No permissions" in str(error.value)) == installed
    assert not Path("work/ran").exists()


def test_the_opt_out_runs_on_the_host_and_warns_once(monkeypatch, caplog):
    sandbox._warn_once.cache_clear()
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("SIGNOFF_SANDBOX", "off")
    assert [shell("pwd").output for _ in range(2)] == [str(Path("work").resolve())] * 2
    assert [(one.name, "is off" in one.message) for one in caplog.records] == [("signoff", True)]
