"""Shows a run's progress: a line for each verdict, and a status line that a thread keeps fresh.

On a terminal the status line is redrawn in place. In a pipe it is printed now and then.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.live import Live
from rich.spinner import Spinner

from signoff.cli.status_line import StatusLine
from signoff.cli.terminal import err, plain, say
from signoff.config.team import Team
from signoff.core import events as e
from signoff.core.errors import clip, counted, listed
from signoff.core.state import State
from signoff.models import activity

MOST_LINES = 200
"""After this many verdicts, only the status line goes on."""
MOST_REUSED = 20
"""The rest are only counted, so that they do not crowd out the work that is done."""
SECONDS_ON_A_TERMINAL = 0.2
SECONDS_IN_A_PIPE = 15


class Progress:
    _state: State

    def __init__(self) -> None:
        self.run: str | None = None
        self._status: StatusLine | None = None
        self._reused = self._lines = 0

    def watch(self, state: State, team: Team) -> None:
        """Called before the first event. After a resume, the state has the work so far."""
        self._state, self._status = state, StatusLine(state, team, time.monotonic())

    def __call__(self, run: str, entry: e.Entry) -> None:
        assert self._status, "`watch` comes first"
        self.run, event = self.run or run, entry.event
        self._status.count(event, time.monotonic())
        self._reused += type(event) is e.AttemptJudged and event.reused is not None
        if self._lines < MOST_LINES and (line := self._line(event)):
            self._lines += 1
            say(*line)

    @contextmanager
    def shown(self) -> Iterator[None]:
        """Keep the status line up, from before the model is loaded until the run stops."""
        stop, on_a_terminal = threading.Event(), err().is_interactive
        show = self._redraw if on_a_terminal else self._print
        thread = threading.Thread(target=show, args=[stop], daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def _redraw(self, stop: threading.Event) -> None:
        """It starts only once there is something to say, since a download draws its own bars."""
        spinner = Spinner("dots", style="status.spinner")
        live = Live(spinner, console=err(), auto_refresh=False, transient=True)
        while not stop.wait(SECONDS_ON_A_TERMINAL):
            lines = self._status_lines()
            spinner.update(text=plain("\n  ".join(lines)))
            if lines and not live.is_started:
                live.start()
                err().show_cursor()  # or a process that is killed would leave it hidden
            live.refresh()
        live.stop()

    def _print(self, stop: threading.Event) -> None:
        while not stop.wait(SECONDS_IN_A_PIPE):
            if lines := self._status_lines():
                say("; ".join(lines))

    def _status_lines(self) -> list[str]:
        status = self._status.text(time.monotonic()) if self._status else ""
        return [*filter(None, [status, activity.current()])]

    def _name(self, task: str) -> str:
        opened = self._state.tasks[task].opened
        about = listed(opened.items, 2) or clip(opened.instruction.partition("\n")[0], 70)
        return f"{opened.worker}: {about}" if about else opened.worker

    def _line(self, event: e.Event) -> tuple[str, str] | None:
        match event:
            case e.StepStarted(kind="model", name="plan" | "split"):
                return "Planning.", "dim"
            case e.RunStarted(items=items, unreadable=unreadable):
                count = len(items) + len(unreadable)
                scope = f" on {counted(count, 'item')}" if count else ""
                return f"Run {self.run} started{scope}.", "dim"
            case e.RunStopped() if self._reused:
                return f"Reused {counted(self._reused, 'task')}.", "dim"
            case e.RunResumed():
                return f"Run {self.run} resumed.", "dim"
            case e.StepInterrupted(code="model_error", reason=reason):
                return clip(reason), "yellow"
            case _:
                return self._ruling(event)

    def _ruling(self, event: e.Event) -> tuple[str, str] | None:
        match event:
            case e.AttemptJudged(task=task, reused=e.Reused(run=run)):
                line = f"reused    {self._name(task)} (from {run})", "dim"
                return line if self._reused <= MOST_REUSED else None
            case e.AttemptJudged(task=task, state="complete"):
                return f"accepted  {self._name(task)}", "green"
            case e.AttemptJudged(task=task, state=state, verdict=verdict):
                word = "retrying" if state == "pending" else state
                return f"{word:9} {self._name(task)}: {clip(verdict.feedback)}", "yellow"
            case e.TaskEnded(task=task, state=state, reason=reason):
                return f"{state:9} {self._name(task)}: {clip(reason)}", "yellow"
            case e.RootChecked(verdict=verdict) if not verdict.accepted:
                return f"refused   the answer: {clip(verdict.feedback)}", "yellow"
            case e.QuestionAsked(question=question, text=text):
                return f"question  {question}: {clip(text)}", "cyan"
        return None
