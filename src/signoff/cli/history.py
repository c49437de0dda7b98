"""`show --events`, `copy` and `delete`."""

import time
from typing import Any

from msgspec import structs

from signoff.cli.terminal import command, out, plain, say, show, show_json, take_over
from signoff.core import events as e
from signoff.core.errors import UsageError, clip, listed
from signoff.store import shown
from signoff.teams.ledger import Ledger

DAY = 24 * 60 * 60


def events(run: str, ledger: Ledger, at: int | None, as_json: bool) -> None:
    entries = ledger.events(run)[:at]
    if as_json:
        show_json([{"seq": one.seq, "at": one.at, "event": _fields(one.event)} for one in entries])
        return
    width = len(str(len(entries)))
    for one in entries:
        words = " ".join(str(word) for word in _words(one.event) if word)
        line = f"{one.seq:>{width}}  {one.event.type:17}  {clip(words, 160)}"
        print(plain(line).plain, file=out().file)  # there may be too many for rich to lay out
    out().file.flush()


def _fields(event: e.Event) -> dict[str, Any]:
    return {"type": event.type, **structs.asdict(event)}


def _words(event: e.Event) -> list[Any]:
    match event:
        case e.RunStarted():
            return [event.goal]
        case e.RunForked():
            return ["from", event.run, "at", event.at]
        case e.KinActed():
            return [listed(map(_deed, event.deeds))]
        case e.TaskOpened():
            return [event.task, f"{event.worker}:", listed(event.items, 2) or event.instruction]
        case e.StepStarted():
            effects = event.effects != "none" and f"({event.effects})"
            return [event.step, event.kind, event.name, effects]
        case e.AttemptJudged():
            reused = event.reused and f"(reused from {event.reused.run})"
            return [event.task, event.state, reused, event.verdict.feedback]
        case e.RootChecked(verdict=verdict):
            return [event.frame, "accepted" if verdict.accepted else "refused:", verdict.feedback]
        case e.QuestionAnswered():
            return [event.question, event.answer]
    telling = ("question", "step", "task", "frame", "subject", "stop_reason", "reason", "text")
    return [getattr(event, name, None) for name in (*telling, "fault")]


def _deed(deed: e.Deed) -> str:
    is_copy = deed.branch == "copy"
    return f"{deed.run} was copied to {deed.name}" if is_copy else f"{deed.run}:{deed.step}"


def copy(runs: list[str], to: str, location: str, as_json: bool) -> None:
    take_over()
    copied = Ledger(location).copy(*runs, to=to)
    there = [run for run in dict.fromkeys(runs) if run not in copied]
    if as_json:
        show_json({"copied": copied, "already_there": there})
    else:
        if copied:
            show(f"Copied {listed(copied, 50)} to {shown(to)}.")
        if there:
            show(f"Already there: {listed(there, 50)}.")
    results = map(Ledger(to).result, copied)
    if live := [r.run for r in results if r.status != "complete" and r.stop_reason != "canceled"]:
        say(
            f"Go on with {listed(live)} there. Here, a team that can act would first need your "
            "approval. To keep only the copy:"
        )
        say(f"  {command(location, 'delete', *live)}")


def delete(runs: list[str], days: float | None, location: str, as_json: bool) -> None:
    if bool(runs) == (days is not None):
        raise UsageError("Name the runs to delete, or give --older-than DAYS, but not both.")
    ledger = Ledger(location)
    if days is not None:
        idle = (run for run in ledger.runs() if not ledger.is_driven(run))
        runs = [run for run in idle if _last_active(ledger, run) < time.time() - days * DAY]
    if runs:
        ledger.delete(*runs)
    if as_json:
        show_json({"deleted": runs})
    else:
        show(f"Deleted {listed(runs, 50)}." if runs else "No run is that old.")


def _last_active(ledger: Ledger, run: str) -> float:
    """To hear of another branch makes a run no younger."""
    own = (one for one in reversed(ledger.events(run)) if not isinstance(one.event, e.KinActed))
    return next(own).at
