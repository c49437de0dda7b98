"""The tutorials and the README's first command, typed into a real shell on a terminal.

A scripted model on loopback gives the answers that the real one gave. All the output that a page
shows must then appear, in order, apart from what `…` stands for and the figures in `VARYING`.
"""

import os
import pty
import re
import select
import shlex
import shutil
import subprocess
import sys
import termios
from dataclasses import dataclass
from pathlib import Path

import pytest
from confined import needs_sandbox

from providers import Chat, Responses
from support import DONE, MET, PROJECT, SIGNOFF, write

VARYING = r"[\d,]+ tokens|[\d.]+ ?s\b|\b[0-9a-f]{7,64}\b|─+"
NEXT_STEP = "<next step>"
AUDIT_PROMPT = "[q] quit"

# `uv` installs nothing here: signoff is installed already, and test_install.py covers that step.
PRELUDE = """
uv() { if [ "$1" = run ]; then while [ "$1" != signoff ]; do shift; done; "$PWD/.venv/bin/$@"; fi; }
trap 'echo "<exit $?>"' ERR
"""


@dataclass
class Step:
    commands: str
    shown: str = ""


def steps_of(page):
    """Each `sh` block with the output under it. A file to save is a step too."""
    steps, blocks = [], re.findall(r"([^\n]*)\n\n```(\w+)\n(.*?)```", page, re.S)
    assert page.count("```") == 2 * len(blocks), "Each block needs a language, after a blank line."
    for lead, language, text in blocks:
        if language == "sh":
            steps.append(Step(text))
        elif language == "text":
            steps[-1].shown += text
        else:
            name = re.search(r"Save this as `(.+)`:", lead)[1]
            steps.append(Step(f"printf %s {shlex.quote(text)} > {name}"))
    return steps


def make_clone(*run_options):
    """The examples, and an environment whose `signoff run` has these options added."""
    shutil.copytree(PROJECT / "examples", "clone/examples")
    scripts = Path("clone/.venv/bin").absolute()
    write(scripts / "activate", f'PATH="{scripts}:{Path(sys.executable).parent}:$PATH"')
    add = f'[ "$1" = run ] && set -- "$@" {shlex.join(run_options)}'
    write(scripts / "signoff", f'#!/bin/sh\n{add}\nexec {shlex.join(SIGNOFF)} "$@"').chmod(0o755)


def type_in(steps, seconds=120):
    """What the terminal shows for each step. An audit gets `r` for every cell."""
    script = PRELUDE + "".join(f"echo '{NEXT_STEP}'\n{step.commands}\n" for step in steps)
    ours, theirs = pty.openpty()
    modes = termios.tcgetattr(theirs)
    modes[3] &= ~termios.ECHO
    termios.tcsetattr(theirs, termios.TCSANOW, modes)
    env = os.environ | {"TERM": "dumb", "COLUMNS": "200", "LINES": "50", "VIRTUAL_ENV": sys.prefix}
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    command = ["timeout", str(seconds), "bash", "-c", script]
    with subprocess.Popen(command, cwd="clone", env=env, **streams) as shell:
        screen = b""
        while (has_output := select.select([ours], [], [], 0.02)[0]) or shell.poll() is None:
            if has_output:
                screen += os.read(ours, 65536)
            elif screen.rstrip().endswith(AUDIT_PROMPT.encode()):
                os.write(ours, b"r")
    os.close(ours)
    os.close(theirs)
    return screen.decode().replace("\r", "").split(NEXT_STEP)[1:]


def stable(text):
    return " ".join(re.sub(VARYING, "#", text).split())


def follow(steps):
    screens = type_in(steps)
    for step, screen in zip(steps, screens, strict=True):
        exits = re.findall(r"# exits with (\d+)", step.commands)
        assert re.findall(r"<exit (\d+)>", screen) == exits, screen
        rest = stable(screen)
        for piece in filter(None, map(stable, re.split("[…\n]", step.shown))):
            assert piece in rest, f"The page shows {piece!r}, but this was printed:\n{screen}"
            rest = rest.partition(piece)[2]
    return screens


def tutorial(name):
    return steps_of((PROJECT / f"docs/tutorials/{name}.md").read_text())


@pytest.fixture
def small_model(monkeypatch):
    """In place of the embedded one."""
    with Chat(thinking=0).serving(monkeypatch) as model:
        make_clone("--model", model.name, "--base-url", model.url, "--small-model")
        yield model


def read_a_lease(asked):
    document, _, question = asked.texts[-1].rpartition("Question:")
    patterns = {
        "deposit": r"deposit of (\$\d+)",
        "rent": r"(\$[\d,]+) a month",
        "end": r"(?:ends on|expires on|until|End date:|terminates on|lease is) (\d+ \w+ \d+)",
    }
    found = re.search(next(patterns[word] for word in patterns if word in question), document)
    return {"result": found[1] if found else "not stated"}


def test_the_first_command_of_the_readme_prints_the_table_under_it(small_model):
    small_model.reply = read_a_lease
    [step] = steps_of((PROJECT / "README.md").read_text().partition("```python")[0])
    assert "copied" in step.shown
    follow([Step(step.commands.replace("uv run pytest", ""), step.shown)])


def test_from_documents_to_an_audited_table(small_model):
    small_model.reply = read_a_lease
    follow(tutorial("table"))
    assert Path("table-tutorial/leases.xlsx").exists()


PLAN = [
    {
        "id": "s1",
        "worker": "orders",
        "task": "Find the name of the carrier that delivers order 1042",
        "criteria": "a carrier name",
    },
    {
        "id": "s2",
        "worker": "carriers",
        "task": "Find the phone number of the carrier with the name obtained from s1",
        "needs": ["s1"],
        "criteria": "a phone number",
    },
]


def find_the_number(asked):
    """Chooses its reply by the form that is asked for, and by what its tools have said."""
    form = str(asked.schema)
    if "'steps'" in form:
        return {"steps": PLAN}
    if "'satisfied'" in form:
        return DONE
    if "'met'" in form:
        return MET
    if "The phone number of Heron Freight" in asked.text:
        if "disconnected" in asked.text:
            return {"result": "555-0177", "quote": "Its backup number is 555-0177."}
        return {"result": "555-0142", "quote": "The phone number of Heron Freight is 555-0142."}
    if "find_carrier" in form:
        return [("find_carrier", {"name": "Heron Freight"})]
    if "is delivered by" in asked.text:
        return {"result": "Heron Freight", "quote": "Order 1042 is delivered by Heron Freight."}
    return [("find_order", {"number": 1042})]


def test_a_team_is_killed_and_resumed_and_nothing_recorded_runs_again(small_model):
    small_model.reply = find_the_number
    screens = "".join(follow(tutorial("team")))
    assert (screens.count("TOOL find_order"), screens.count("Planning.")) == (1, 1)
    requests = [str(asked) for asked in small_model.asked]
    assert len(set(requests)) == len(requests)


FIX = """share, extra = divmod(cents, people)
    return [share + 1] * extra + [share] * (people - extra)"""
NEW_TEST = """def test_the_first_people_pay_the_leftover_cents(self):
        self.assertEqual(split(1000, 3), [334, 333, 333])
        self.assertEqual(split(1001, 3), [334, 334, 333])

    def test_a_bill"""
SUMMARY = (
    "split() now gives the leftover cents, one each, to the first people, so the shares always add "
    "up to the bill."
)


@needs_sandbox
def test_a_patch_is_proved_and_applied(monkeypatch):
    edits = [
        {"path": "bills.py", "old": "return [cents // people] * people", "new": FIX},
        {"path": "test_bills.py", "old": "def test_a_bill", "new": NEW_TEST},
    ]
    engineer = [[("edit_file", edit) for edit in edits], "Fixed."]
    reviews = [{"result": {"verdict": "approve", "summary": SUMMARY}}, {"result": "ship"}]
    replies = iter(engineer + reviews)
    make_clone()
    with Responses().serving(monkeypatch) as model:
        model.reply = lambda _: next(replies)
        follow(tutorial("patch"))
