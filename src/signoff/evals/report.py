"""An eval's report: its trials, the statistics over them, and the thresholds to meet."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import comb
from random import Random
from statistics import fmean
from typing import Any, Literal

from pydantic import Field, field_serializer

from signoff.core.budget import NOTHING, Spend
from signoff.core.cells import Support
from signoff.core.contract import Record
from signoff.core.errors import UsageError, suggest

Side = Literal["team", "baseline"]
FULL_MARKS = 1 - 1e-6

Interval = tuple[float, float]
Cluster = tuple[float, int]
"""A sum of values, and how many they are."""

SEED = 0
DRAWS = 4000
TAIL = 0.025

Thresholds = Mapping[str, float | str]

_CEILINGS = ("false_sign_off", "cells.open")
_SHARES = {
    "false_sign_off": "false_sign_off",
    "precision": "precision",
    "yield": "yield_",
    "absence_precision": "absence_precision",
    "cells.precision": "cells.precision",
    "cells.yield": "cells.yield_",
    "cells.absence_precision": "cells.absence_precision",
    "cells.open": "cells.open",
}
_PASS = re.compile(r"pass\^([1-9]\d{0,5})")
_ROUNDING = 1e-9


class Mark(Record):
    """How one item came out."""

    answerable: bool
    accepted: Literal["answer", "absence"] | None
    right: bool


class CellMark(Record):
    """How one cell came out. Each entry of a list counts as a value."""

    item: str
    column: str
    status: Literal["accepted", "open"]
    support: Support | None
    value: Any
    """For an open cell, what the worker proposed."""
    expected: Any
    given: int
    """How many values it has."""
    labelled: int
    """How many are expected."""
    right: int
    """How many of its values are expected ones, even if it is open."""

    @property
    def is_accepted(self) -> bool:
        return self.status == "accepted"

    @property
    def is_right(self) -> bool:
        return self.is_accepted and self.given == self.right == self.labelled


class Trial(Record):
    task: str
    number: int
    side: Side = "team"
    score: float | None = None
    """From 0 to 1. None if it was not run to its end, and then it counts in no figure."""
    reason: str | None = None
    """Why it fell short, or was not run."""
    run: str | None = None
    status: str | None = None
    stop_reason: str | None = None
    spent: Spend = NOTHING
    user_spent: Spend = NOTHING
    """By a model that played the user."""
    items: dict[str, Mark] = Field(default_factory=dict)
    cells: list[CellMark] = Field(default_factory=list)

    @property
    def succeeded(self) -> bool:
        return self.score is not None and self.score >= FULL_MARKS

    @property
    def fell_short(self) -> bool:
        """The run ended without sign-off."""
        return self.status not in (None, "complete")

    @property
    def is_false_sign_off(self) -> bool:
        return self.status == "complete" and self.score is not None and not self.succeeded


class Share(Record):
    count: int
    of: int
    rate: float
    interval: Interval


class Cost(Record):
    tokens: float
    usd: float | None
    seconds: float


class CellFigures(Record, serialize_by_alias=True):
    precision: Share | None
    """Of the accepted values, those that are right."""
    yield_: Share | None = Field(serialization_alias="yield")
    """Of the labelled values, those that were accepted."""
    absence_precision: Share | None
    """Of the accepted empty cells, those that have no labelled value."""
    open: Share | None


class CellReport(CellFigures):
    by_column: dict[str, CellFigures]
    by_support: dict[str, CellFigures]
    """Each yield is of all the labelled values, so they add up."""


class Figures(Record):
    """The statistics of one side. A figure is None if there is no data for it."""

    pass_k: dict[int, float]
    pass_k_interval: dict[int, Interval]
    pass_k_tasks: dict[int, int]
    """How many tasks have had k trials."""
    scored: int
    not_run: int
    successes: int
    mean_score: float | None
    false_sign_off: Share | None
    """Of the runs that were complete, those that were wrong."""
    right_unsigned: int
    """Successes that were not signed off."""
    precision: Share | None
    """Of the items with an accepted answer, those that are right."""
    yield_: Share | None = Field(serialization_alias="yield")
    """Of the items that have an answer, those that were accepted and right."""
    absence_precision: Share | None
    """Of the items accepted as nothing found, those that have no answer."""
    cells: CellReport | None
    stop_reasons: dict[str, int]
    spent: Spend
    per_success: Cost | None
    """All that the scored trials spent, failures included, over the number of successes."""

    @field_serializer("pass_k", when_used="json")
    def _as_published(self, pass_k: dict[int, float]) -> dict[int, float]:
        return {k: round(value, 3) for k, value in pass_k.items()}


class Comparison(Record):
    """The team's pass^1 minus the baseline's, paired by task."""

    winner: Side | None
    """None if the sample cannot tell."""
    tasks: int
    difference: float
    interval: Interval


class Evaluation(Figures, serialize_by_alias=True):
    """The team's figures, with the baseline's beside them."""

    id: str | None = None
    source: str
    team: str | None = None
    model: str | None = None
    baseline: Figures | None
    comparison: Comparison | None
    total_spent: Spend
    """What the budget has paid for: both sides, unfinished trials and simulated users."""
    notes: list[str] = Field(default_factory=list)
    missed: list[str] = Field(default_factory=list)
    """The thresholds that were not met."""
    trials: list[Trial]

    @property
    def sides(self) -> dict[Side, Figures]:
        return {"team": self, "baseline": self.baseline} if self.baseline else {"team": self}

    @property
    def is_finished(self) -> bool:
        return not any(side.not_run for side in self.sides.values())


def evaluation(trials: Sequence[Trial], **about: Any) -> Evaluation:
    ours = [trial for trial in trials if trial.side == "team"]
    theirs = [trial for trial in trials if trial.side == "baseline"]
    return Evaluation(
        **dict(_figures(ours)),
        baseline=_figures(theirs) if theirs else None,
        comparison=_comparison(ours, theirs),
        total_spent=sum((trial.spent + trial.user_spent for trial in trials), NOTHING),
        trials=list(trials),
        **about,
    )


def _figures(trials: Sequence[Trial]) -> Figures:
    tasks = _by_task(trials)
    scored = [trial for same in tasks.values() for trial in same]
    counts = [(sum(trial.succeeded for trial in same), len(same)) for same in tasks.values()]
    ks = range(1, max((n for _, n in counts), default=0) + 1)
    chances = {k: [pass_hat(c, n, k) for c, n in counts if n >= k] for k in ks}
    successes, spent = sum(c for c, _ in counts), sum((t.spent for t in scored), NOTHING)
    marks = [((t.task, item), mark) for t in scored for item, mark in t.items.items()]
    return Figures(
        pass_k={k: fmean(values) for k, values in chances.items()},
        pass_k_interval={k: interval((one, 1) for one in values) for k, values in chances.items()},
        pass_k_tasks={k: len(values) for k, values in chances.items()},
        scored=len(scored),
        not_run=len(trials) - len(scored),
        successes=successes,
        mean_score=fmean(fmean(t.score or 0 for t in same) for same in tasks.values())
        if tasks
        else None,
        false_sign_off=_share((t.task, not t.succeeded) for t in scored if t.status == "complete"),
        right_unsigned=sum(t.succeeded and t.fell_short for t in scored),
        precision=_share((item, m.right) for item, m in marks if m.accepted == "answer"),
        yield_=_share((item, m.right) for item, m in marks if m.answerable),
        absence_precision=_share((item, m.right) for item, m in marks if m.accepted == "absence"),
        cells=_cell_report([((t.task, cell.item), cell) for t in scored for cell in t.cells]),
        stop_reasons=dict(Counter(t.stop_reason for t in scored if t.stop_reason).most_common()),
        spent=spent,
        per_success=_each(spent, successes) if successes and scored[0].run else None,
    )


_Cells = Sequence[tuple[object, CellMark]]
"""Each with its cluster, which is its item."""


def _cell_report(cells: _Cells) -> CellReport | None:
    if not cells:
        return None
    columns = defaultdict(list)
    for item, cell in cells:
        columns[cell.column].append((item, cell))
    supports = Counter(cell.support for _, cell in cells if cell.support)
    return CellReport(
        **dict(_cell_figures(cells)),
        by_column={name: _cell_figures(same) for name, same in columns.items()},
        by_support={name: _cell_figures(cells, name) for name, _ in supports.most_common()},
    )


def _cell_figures(cells: _Cells, support: Support | None = None) -> CellFigures:
    accepted = [(item, c) for item, c in cells if c.is_accepted and support in (None, c.support)]
    found = [(item, c.right, 0) for item, c in accepted]
    has_yield = not support or any(c.given for _, c in accepted)
    return CellFigures(
        precision=_ratio((item, c.right, c.given) for item, c in accepted),
        yield_=_ratio([*found, *((i, 0, c.labelled) for i, c in cells)]) if has_yield else None,
        absence_precision=_share((item, not c.labelled) for item, c in accepted if not c.given),
        open=None if support else _share((item, not c.is_accepted) for item, c in cells),
    )


def _by_task(trials: Iterable[Trial]) -> dict[str, list[Trial]]:
    tasks = defaultdict(list)
    for trial in trials:
        if trial.score is not None:
            tasks[trial.task].append(trial)
    return tasks


def _share(observations: Iterable[tuple[object, bool]]) -> Share | None:
    """Each observation names the cluster that it belongs to."""
    return _ratio((cluster, holds, 1) for cluster, holds in observations)


def _ratio(observations: Iterable[tuple[object, int, int]]) -> Share | None:
    """Each observation is a cluster, a count, and what that count is out of."""
    hits, sizes = Counter[object](), Counter[object]()
    for cluster, count, of in observations:
        hits[cluster] += count
        sizes[cluster] += of
    if not (counts := [(hits[cluster], size) for cluster, size in sizes.items() if size]):
        return None
    count, of = map(sum, zip(*counts, strict=True))
    return Share(count=count, of=of, rate=count / of, interval=interval(counts))


def _each(spent: Spend, among: int) -> Cost:
    usd = spent.usd and spent.usd / among
    return Cost(tokens=spent.tokens / among, usd=usd, seconds=spent.seconds / among)


def _comparison(team: Sequence[Trial], baseline: Sequence[Trial]) -> Comparison | None:
    ours, theirs = (
        {task: fmean(trial.succeeded for trial in same) for task, same in _by_task(side).items()}
        for side in (team, baseline)
    )
    if not (leads := [rate - theirs[task] for task, rate in ours.items() if task in theirs]):
        return None
    low, high = interval(((round(lead, 9), 1) for lead in leads), least=-1)
    winner: Side | None = "team" if low > 0 else "baseline" if high < 0 else None
    return Comparison(
        winner=winner, tasks=len(leads), difference=fmean(leads), interval=(low, high)
    )


def pass_hat(successes: int, trials: int, k: int) -> float:
    """The chance that k of these trials, drawn without replacement, all succeeded."""
    return comb(successes, k) / comb(trials, k)


def interval(clusters: Iterable[Cluster], least: float = 0.0) -> Interval:
    """A 95% interval for the mean of values between `least` and 1. There must be a value.

    It is a Bayesian bootstrap over clusters, so the trials of one task count as one observation.
    One extra cluster has the worst possible value for the lower end, and the best for the upper.
    Without it, ten passes in ten tasks would look certain. For yes-or-no values this is the
    Clopper-Pearson interval, and for paired ones it excludes zero when the exact sign test would.
    """
    alike = sorted(Counter(cluster for cluster in clusters if cluster[1]).items())
    largest = max(size for (_, size), _ in alike)
    random, lows, highs = Random(SEED), [], []
    for _ in range(DRAWS):
        extra = random.expovariate(1) * largest
        total, weight = 0.0, extra
        for (value, size), times in alike:
            share = random.gammavariate(times, 1)
            total, weight = total + share * value, weight + share * size
        lows.append((total + extra * least) / weight)
        highs.append((total + extra) / weight)
    cut = int(DRAWS * TAIL)
    return round(sorted(lows)[cut], 4), round(sorted(highs)[-1 - cut], 4)


def parse_thresholds(thresholds: Thresholds, k: int) -> dict[str, float]:
    for name in thresholds.keys() - _SHARES.keys():
        if not (power := _PASS.fullmatch(name)):
            hint = suggest(name, ["pass^1", *_SHARES])
            raise UsageError(f"There is no figure {name!r} to set a threshold on. {hint}")
        if int(power[1]) > k:
            raise UsageError(f"{name} needs {power[1]} trials of a task, and there are {k}.")
    return {name: _threshold(name, value) for name, value in thresholds.items()}


def _threshold(name: str, value: float | str) -> float:
    try:
        if 0 <= float(value) <= 1:
            return float(value)
    except ValueError:
        pass
    raise UsageError(f"The threshold for {name} is a number from 0 to 1, not {value!r}.")


def apply_thresholds(evaluation: Evaluation, thresholds: Thresholds) -> Evaluation:
    bounds = parse_thresholds(thresholds, max(trial.number for trial in evaluation.trials))
    return evaluation.model_copy(update={"missed": list(_misses(evaluation, bounds))})


def _misses(evaluation: Evaluation, bounds: Mapping[str, float]) -> Iterator[str]:
    for name, bound in bounds.items():
        if power := _PASS.fullmatch(name):
            value = evaluation.pass_k.get(int(power[1]))
        else:
            of_cells, _, figure = _SHARES[name].rpartition(".")
            figures = evaluation.cells if of_cells else evaluation
            share = getattr(figures, figure) if figures else None
            value = share and share.rate
        if value is None:
            yield f"{name} has a threshold of {bound:g}, and there was nothing to measure it on."
        elif name in _CEILINGS and value > bound + _ROUNDING:
            yield f"{name} is {value:.4g}, above the threshold of {bound:g}."
        elif name not in _CEILINGS and value < bound - _ROUNDING:
            yield f"{name} is {value:.4g}, below the threshold of {bound:g}."
