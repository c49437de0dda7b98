"""Who worked when: attempts by worker, with the stragglers and the critical path."""

import time
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from statistics import median
from typing import Literal

from signoff.core.tasks import CHECK, ROOT, owner
from signoff.server.dashboard.schemas import Schema
from signoff.server.dashboard.tasks import title
from signoff.server.run_cache import Fold, Span

MAX_BARS = 400
SLICES = 160
MIN_ATTEMPTS = 3
TIMES_THE_MEDIAN = 2
MIN_DELAY = 0.02
"""A share of the run's time. A shorter delay is noise, and makes no straggler."""

Outcome = Literal["accepted", "rejected", "interrupted", "running", "done"]


class Bar(Schema):
    step: str
    task: str
    kind: Literal["attempt", "call"]
    """A `call` is one outside any attempt: the root topology's, or a verifier's."""
    title: str
    start: float
    end: float
    outcome: Outcome
    straggler: bool
    critical: bool
    by: str | None


class Lane(Schema):
    worker: str
    """`root` for the topology's own calls."""
    total: int
    """The number of its bars. A run shows at most the 400 most notable."""
    median: float | None
    """Seconds for one finished attempt."""
    stragglers: int
    load: list[float]
    """How many of all its bars were running, on average, in each of 160 equal slices of time."""
    bars: list[Bar]


class Timeline(Schema):
    seconds: float
    """Times count from the start, and exclude the time in which the run was paused."""
    critical_steps: int
    critical_seconds: float
    lanes: list[Lane]


@dataclass(slots=True)
class _Piece:
    span: Span
    lane: str
    start: float
    end: float
    straggler: bool = False
    critical: bool = False

    @property
    def seconds(self) -> float:
        return self.end - self.start

    @property
    def is_attempt(self) -> bool:
        return self.span.started.kind == "attempt"


def timeline(fold: Fold) -> Timeline:
    is_live = not (fold.state.stopped or fold.is_past) and any(
        map(fold.is_at_work, [ROOT, *fold.state.remote_by_task])
    )
    seconds = fold.state.seconds + (max(0.0, time.time() - fold.at) if is_live else 0.0)
    pieces = _pieces(fold, seconds)
    lanes: dict[str, list[_Piece]] = defaultdict(list)
    for piece in pieces:
        lanes[piece.lane].append(piece)
    medians = {name: _mark_stragglers(own, seconds) for name, own in lanes.items()}
    path = _mark_critical(fold, pieces)
    shown = {id(piece) for piece in _most_notable(fold, pieces)}
    return Timeline(
        seconds=seconds,
        critical_steps=len(path),
        critical_seconds=sum(piece.seconds for piece in path),
        lanes=[
            Lane(
                worker=name,
                total=len(own),
                median=medians[name],
                stragglers=sum(piece.straggler for piece in own),
                load=_load(own, seconds),
                bars=[_bar(fold, piece) for piece in own if id(piece) in shown],
            )
            for name, own in lanes.items()
        ],
    )


def _pieces(fold: Fold, now: float) -> list[_Piece]:
    tasks = fold.state.tasks
    return [
        _Piece(
            span,
            ROOT if started.task == ROOT else tasks[started.task].opened.worker,
            span.start,
            now if span.end is None else span.end,
        )
        for span in fold.spans
        if (started := span.started).kind == "attempt"
        or started.task == ROOT
        or started.step.rpartition("/")[0].endswith(CHECK)
    ]


def _mark_stragglers(pieces: Sequence[_Piece], whole: float) -> float | None:
    attempts = [piece for piece in pieces if piece.is_attempt]
    finished = (one for one in attempts if one.span.end is not None and not one.span.interruption)
    if not (times := [piece.seconds for piece in finished]):
        return None
    usual = median(times)
    if len(times) >= MIN_ATTEMPTS:
        limit = max(TIMES_THE_MEDIAN * usual, usual + MIN_DELAY * whole)
        for piece in attempts:
            piece.straggler = piece.seconds > limit
    return usual


def _mark_critical(fold: Fold, pieces: Sequence[_Piece]) -> list[_Piece]:
    """Walk back from the last piece to end, each time to the last that ended before it began.

    That one is what it waited for: an input, an earlier attempt or a slot in a pool.
    """
    has_tasks = {frame for frame, tasks in fold.state.children.items() if tasks}
    leaves = [piece for piece in pieces if piece.span.started.step not in has_tasks]
    leaves.sort(key=lambda piece: piece.end)
    ends, path, left = [piece.end for piece in leaves], [], len(leaves)
    while left:
        path.append(piece := leaves[left - 1])
        piece.critical = True
        left = bisect_right(ends, piece.start, hi=left - 1)
    frames = {t.opened.frame for one in path for t in fold.state.lineage(one.span.started.task)}
    for piece in pieces:
        piece.critical |= piece.span.started.step in frames
    return path


def _most_notable(fold: Fold, pieces: list[_Piece]) -> list[_Piece]:
    def interest(piece: _Piece) -> tuple[bool, bool, bool, float]:
        is_unusual = _outcome(fold, piece.span) not in ("accepted", "done")
        return piece.straggler, is_unusual, piece.critical, piece.seconds

    return sorted(pieces, key=interest, reverse=True)[:MAX_BARS]


def _outcome(fold: Fold, span: Span) -> Outcome:
    if fold.interruption(span) is not None:
        return "interrupted"
    if span.end is None:
        return "running"
    if span.started.kind != "attempt":
        return "done"
    step = span.started.step
    verdicts, number = fold.state.tasks[owner(step)].verdicts, int(step.rpartition("#")[2])
    if number > len(verdicts):
        return "done"
    return "accepted" if verdicts[number - 1].accepted else "rejected"


def _load(pieces: Sequence[_Piece], whole: float) -> list[float]:
    """Each start adds one from there on, and each end takes it away."""
    changes, scale = [0.0] * (SLICES + 2), SLICES / whole if whole else 0.0
    for piece in pieces:
        for at, sign in ((piece.start, 1), (piece.end, -1)):
            index, part = divmod(at * scale, 1)
            changes[int(index)] += sign * (1 - part)
            changes[int(index) + 1] += sign * part
    return [round(abs(level), 2) for level in accumulate(changes[:SLICES])]


def _bar(fold: Fold, piece: _Piece) -> Bar:
    started = piece.span.started
    task, by = fold.state.tasks.get(started.task), fold.state.steps[started.step].by
    names = [] if piece.is_attempt else [started.name]
    if task:
        names.append(title(task.opened))
    return Bar(
        step=started.step,
        task=started.task,
        kind="attempt" if piece.is_attempt else "call",
        title=": ".join(names),
        start=round(piece.start, 4),
        end=round(piece.end, 4),
        outcome=_outcome(fold, piece.span),
        straggler=piece.straggler,
        critical=piece.critical,
        by=str(by) if by else None,
    )
