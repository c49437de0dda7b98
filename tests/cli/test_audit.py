"""The audit on a real pseudo-terminal."""

import os
import pty
import select
import subprocess
import termios
from contextlib import contextmanager

from audits import team

import signoff
from signoff import Item, Ledger
from support import SIGNOFF


class Terminal:
    def __init__(self, descriptor, process):
        self._descriptor, self.process, self.shown = descriptor, process, ""

    def wait_for(self, holds):
        while not holds():
            if select.select([self._descriptor], [], [], 0.02)[0]:
                self.shown += os.read(self._descriptor, 100_000).decode(errors="replace")
            else:
                assert self.process.poll() is None, self.shown

    def _takes_a_key(self):
        return not termios.tcgetattr(self._descriptor)[3] & termios.ICANON

    def press(self, key, line=None):
        self.wait_for(self._takes_a_key)
        seen = len(self.shown)
        os.write(self._descriptor, key.encode())
        if line is not None:
            self.wait_for(lambda: "go back): " in self.shown[seen:])
            os.write(self._descriptor, f"{line}\n".encode())
        self.wait_for(lambda: "[q] quit" in self.shown[seen:] or "Run r1" in self.shown[seen:])


@contextmanager
def auditing():
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    env = os.environ | {"PAGER": "cat", "TERM": "xterm", "COLUMNS": "200"}
    with subprocess.Popen([*SIGNOFF, "audit", "r1"], env=env, **streams) as process:
        try:
            terminal = Terminal(ours, process)
            terminal.wait_for(lambda: "[q] quit" in terminal.shown)
            yield terminal
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


def test_a_person_checks_each_cell_with_one_key_and_can_leave_and_come_back():
    text = "Rent 1000. Deposit 7. [bold]x[/nothing] \x1b]0;title\x07"
    signoff.run("Terms?", [Item(id="doc0", text=text)], team=team(), max_wrong=0.05)
    with auditing() as terminal:
        assert "Asked: The monthly rent." in terminal.shown
        assert "[bold]x[/nothing]" in terminal.shown
        terminal.press("v", "lots")
        assert "does not fit" in terminal.shown
        terminal.press("b", "No.")
        assert "(empty)" in terminal.shown
        terminal.press("u")
        terminal.press("v", "1,000")
        terminal.press("s")
        terminal.press("q")
        assert terminal.process.wait(60) == 4
        assert "\x1b]0;" not in terminal.shown
    with auditing() as terminal:
        assert "1 to go" in terminal.shown
        terminal.press("r")
        assert terminal.process.wait(60) == 3  # a cell that was sent back calls for a resume
    result = Ledger().result("r1")
    assert [(one.field, one.verdict, one.value) for one in result.marks] == [
        ("rent", "wrong", 7),
        ("rent", "value", 1000),
        ("pet", "right", None),
    ]
    assert signoff.resume("r1", team=team()).status == "complete"
