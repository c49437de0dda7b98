"""The command, in real processes that really die."""

import json
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest

from signoff import Ledger, SignoffError, resume
from support import SIGNOFF, cli, write

WORK = """
    import pathlib, time

    def send(brief):
        item = brief.items[0]
        with open("sent", "a") as file:
            print(item.id, file=file)
        while item.id == "b.txt" and pathlib.Path("hold").exists():
            time.sleep(0.01)
        return {"result": item.id * 9000, "evidence": [{"source": item.id, "quote": item.text}]}
"""
RUN = ["run", "Send.", "*.txt", "--team", "team.yaml", "--json"]


@pytest.fixture
def start():
    started = []

    def start(*words):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        # A shell starts background jobs with SIGINT ignored, and children would inherit that.
        started.append(subprocess.Popen([*SIGNOFF, *words], preexec_fn=heed_interrupts, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def heed_interrupts():
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def project(settings="", names="abc"):
    write("work.py", WORK)
    worker = f"{{python: 'work.py:send', {settings}}}"
    write("team.yaml", f"topology: fanout\nconcurrency: 1\nworkers:\n  sender: {worker}")
    for name in names:
        write(f"{name}.txt", f"Letter {name}.")
    write("hold", "")


def sent():
    return Path("sent").read_text().split() if Path("sent").exists() else []


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize(
    ("death", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130), (signal.SIGTERM, 130)]
)
def test_an_effect_whose_result_was_not_saved_is_not_repeated(start, death, status):
    project()
    process = start(*RUN)
    until(lambda: "b.txt" in sent())
    with pytest.raises(SignoffError, match="Run r1 is running in another process"):
        resume("r1")
    process.send_signal(death)
    assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == status
    assert not Ledger().is_driven("r1")
    Path("hold").unlink()
    (question,) = resume("r1").questions
    assert question.kind == "unknown_effect" and "b.txt" in question.text
    Ledger().answer("r1", {question.id: "applied"})
    result = resume("r1")
    assert (result.status, result.coverage.waived) == ("complete", ["b.txt"])
    assert sent() == ["a.txt", "b.txt", "c.txt"]


def test_a_full_disk_stops_all_work_and_a_resume_repeats_nothing():
    names = "abcdefghijklmnopqrst"
    project(names=names)
    Path("hold").unlink()
    full = cli(*RUN, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (400_000,) * 2))
    assert full.returncode == 1 and "Traceback" not in full.stderr
    assert "signoff resume r1" in " ".join(full.stderr.split())
    assert 0 < len(sent()) < len(names)
    if questions := resume("r1").questions:
        Ledger().answer("r1", {question.id: "applied" for question in questions})
    assert resume("r1").status == "complete"
    assert sorted(sent()) == [f"{name}.txt" for name in names]


def test_of_two_processes_that_answer_and_resume_at_once_exactly_one_goes_on(start):
    project("approval: true", names="b")
    paused = cli(*RUN)
    assert paused.returncode == 4 and "signoff answer r1 q1" in paused.stderr
    answers = [start("answer", "r1", "q1", "approve") for _ in range(2)]
    assert sorted(process.wait(60) for process in answers) == [0, 2]
    resumes = [start("resume", "r1", "--json") for _ in range(2)]
    until(lambda: any(process.poll() is not None for process in resumes))
    Path("hold").unlink()
    said = [process.communicate(timeout=60)[1] for process in resumes]
    assert sorted(process.returncode for process in resumes) == [0, 1], said
    assert sent() == ["b.txt"]


def test_a_cancel_from_another_process_stops_a_live_run_for_good(start):
    project()
    process = start(*RUN)
    until(lambda: "b.txt" in sent())
    Ledger().cancel("r1")
    result = json.loads(process.communicate(timeout=60)[0])
    assert (process.returncode, result["stop_reason"]) == (3, "canceled")
    assert "may have been applied" in result["items"][1]["reason"]
    assert resume("r1").stop_reason == "canceled"
    assert sent() == ["a.txt", "b.txt"]
