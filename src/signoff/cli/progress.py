"""Shows a run's progress: a live status line on a terminal, and plain lines in a pipe."""

import time

from signoff.cli.terminal import err, plain, say
from signoff.core import events as e
from signoff.core.errors import clip, listed

MOST_LINES = 200
"""After this many, a summary every few seconds takes their place."""
MOST_REUSED = 20
"""The rest are only counted, so that they do not crowd out the work that is done."""
SUMMARY_SECONDS = 5


class Progress:
    def __init__(self) -> None:
        self.run: str | None = None
        self._names: dict[str, str] = {}
        self._running: set[str] = set()
        self._accepted = self._reused = self._tokens = self._lines = 0
        self._summarised = time.monotonic()
        self._live = err().status("") if err().is_terminal else None
        self._pause = 0.1 if self._live else SUMMARY_SECONDS

    def __call__(self, run: str, entry: e.Entry) -> None:
        self.run = self.run or run
        self._count(entry.event)
        if self._lines <= MOST_LINES and (line := self._line(entry.event)):
            self._lines += 1
            if self._lines <= MOST_LINES:
                say(*line)
        if self._lines <= MOST_LINES or time.monotonic() - self._summarised > self._pause:
            self._summarise()

    def close(self) -> None:
        if self._live:
            self._live.stop()

    def _count(self, event: e.Event) -> None:
        """A large run has a million events, for which `match` is slow."""
        if type(event) is e.StepStarted and event.kind == "attempt":
            self._running.add(event.step)
        elif type(event) is e.StepFinished:
            self._running.discard(event.step)
            self._tokens += event.spent.tokens if event.spent else 0
        elif type(event) is e.StepInterrupted:
            self._running.discard(event.step)
        elif type(event) is e.AttemptJudged and event.reused:
            self._reused += 1
        elif type(event) is e.AttemptJudged:
            self._accepted += event.state == "complete"

    def _summarise(self) -> None:
        self._summarised = time.monotonic()
        done = f"{self._accepted:,} accepted" + f", {self._reused:,} reused" * bool(self._reused)
        summary = f"{done}, {len(self._running)} running, {self._tokens:,} tokens"
        if self._live:
            self._live.update(plain(summary))
            self._live.start()
        elif self._lines > MOST_LINES:
            say(summary)

    def _line(self, event: e.Event) -> tuple[str, str] | None:
        match event:
            case e.TaskOpened(task=task, worker=worker, items=items, instruction=instruction):
                about = listed(items, 2) or clip(instruction.partition("\n")[0], 70)
                self._names[task] = f"{worker}: {about}" if about else worker
            case e.StepStarted(kind="attempt", task=task, name=worker):
                self._names.setdefault(task, f"{worker}: {task}")  # opened before a resume
            case e.StepStarted(kind="model", name="plan" | "split"):
                return "Planning.", "dim"
            case e.RunStarted(items=items, unreadable=unreadable):
                count = len(items) + len(unreadable)
                scope = f" on {count:,} item{'s' * (count > 1)}" if count else ""
                return f"Run {self.run} started{scope}.", "dim"
            case e.RunStopped() if self._reused:
                return f"Reused {self._reused:,} task{'s' * (self._reused > 1)}.", "dim"
            case e.RunResumed():
                return f"Run {self.run} resumed.", "dim"
            case e.StepInterrupted(code="model_error", reason=reason):
                return clip(reason), "yellow"
            case _:
                return self._ruling(event)
        return None

    def _ruling(self, event: e.Event) -> tuple[str, str] | None:
        match event:
            case e.AttemptJudged(task=task, reused=e.Reused(run=run)):
                line = f"reused    {self._names.pop(task, task)} (from {run})", "dim"
                return line if self._reused <= MOST_REUSED else None
            case e.AttemptJudged(task=task, state="complete"):
                return f"accepted  {self._names.pop(task, task)}", "green"
            case e.AttemptJudged(task=task, state=state, verdict=verdict):
                word = "retrying" if state == "pending" else state
                return f"{word:9} {self._names.get(task, task)}: {clip(verdict.feedback)}", "yellow"
            case e.TaskEnded(task=task, state=state, reason=reason):
                return f"{state:9} {self._names.get(task, task)}: {clip(reason)}", "yellow"
            case e.RootChecked(verdict=verdict) if not verdict.accepted:
                return f"refused   the answer: {clip(verdict.feedback)}", "yellow"
            case e.QuestionAsked(question=question, text=text):
                return f"question  {question}: {clip(text)}", "cyan"
        return None
