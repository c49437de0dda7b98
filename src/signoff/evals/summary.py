"""The text of an eval's report, shared by the terminal and the HTML page."""

from collections.abc import Callable

from signoff.core.errors import counted
from signoff.evals.report import CellFigures, Evaluation, Figures, Interval, Share, Trial

NONE = "n/a"
MOST_KS = 10
CAVEAT = "Ranges are 95% intervals. The trials of one task, or of one item, count as one sample."

CELL_HEADINGS = ("", "accepted values right", "labelled values found", "truly empty", "open")

Row = tuple[str, list[str]]


def facts(report: Evaluation) -> dict[str, str]:
    tasks = len({trial.task for trial in report.trials})
    known = {
        "Eval": report.id,
        "Tasks": f"{tasks:,} from {report.source}",
        "Team": report.team,
        "Model": report.model,
        "Spent": report.id and _spend(report),
    }
    return {label: text for label, text in known.items() if text}


def _spend(report: Evaluation) -> str:
    spent = report.total_spent
    tokens = f"{spent.tokens:,} tokens{' (estimated)' * spent.estimated}"
    return ", ".join([tokens, *[_dollars(spent.usd or 0)] * bool(spent.usd), _time(spent.seconds)])


def _dollars(usd: float) -> str:
    return f"${usd:,.{6 if usd < 0.01 else 4}f}"


def _time(seconds: float) -> str:
    return f"{seconds:,.{2 if seconds < 1 else 1}f} s"


def rows(report: Evaluation) -> list[Row]:
    """A cell for each side. A figure that neither has is left out."""
    sides = list(report.sides.values())

    def row(label: str, cell: Callable[[Figures], object]) -> list[Row]:
        cells = [str(cell(side) or NONE) for side in sides]
        return [(label, cells)] if set(cells) != {NONE} else []

    ks = sorted({k for side in sides for k in side.pass_k})
    partial = any(0 < (trial.score or 0) < 1 for trial in report.trials)
    return [
        *(
            (f"pass^{k}", [_pass(side, k) for side in sides])
            for k in ks[:MOST_KS] + ks[MOST_KS:][-1:]
        ),
        *row(
            "mean score", lambda s: partial and s.mean_score is not None and f"{s.mean_score:.3f}"
        ),
        *row("successes", lambda s: f"{s.successes:,} of {s.scored:,}"),
        *row("not run", lambda s: not report.is_finished and f"{s.not_run:,}"),
        *row("false sign-off rate", lambda s: _share(s.false_sign_off)),
        *row("right, not signed off", lambda s: s.stop_reasons and f"{s.right_unsigned:,}"),
        *row("precision of answers", lambda s: _share(s.precision)),
        *row("yield", lambda s: _share(s.yield_)),
        *row("precision of absences", lambda s: _share(s.absence_precision)),
        *row("tokens per success", lambda s: (c := s.per_success) and f"{c.tokens:,.0f}"),
        *row("cost per success", lambda s: (c := s.per_success) and c.usd and _dollars(c.usd)),
        *row("time per success", lambda s: (c := s.per_success) and _time(c.seconds)),
        *row("stop reasons", lambda s: "\n".join(f"{k} {n:,}" for k, n in s.stop_reasons.items())),
    ]


def cell_rows(report: Evaluation) -> list[Row]:
    """The figures of all cells, then of each column and each kind of support."""
    if not (cells := report.cells):
        return []
    columns = cells.by_column if len(cells.by_column) > 1 else {}
    theirs = report.baseline and report.baseline.cells
    groups: list[tuple[str, CellFigures]] = [
        ("all cells", cells),
        *((f"column {name}", one) for name, one in columns.items()),
        *((f"support {name}", one) for name, one in cells.by_support.items()),
        *([("baseline, all cells", theirs)] if theirs else []),
    ]
    return [
        (label, [*map(_count, (one.precision, one.yield_, one.absence_precision, one.open))])
        for label, one in groups
    ]


def _count(share: Share | None) -> str:
    return f"{share.rate:.0%}, {share.count:,} of {share.of:,}" if share else ""


def _pass(side: Figures, k: int) -> str:
    if k not in side.pass_k:
        return NONE
    tasks = side.pass_k_tasks[k]
    fewer = f", {tasks:,} of the tasks" * (tasks < side.pass_k_tasks[1])
    return f"{side.pass_k[k]:.3f} {_range(side.pass_k_interval[k])}{fewer}"


def _share(share: Share | None) -> str | None:
    if share is None:
        return None
    return f"{share.rate:.3f} {_range(share.interval)}, {share.count:,} of {share.of:,}"


def _range(interval: Interval) -> str:
    return f"({interval[0]:.2f} to {interval[1]:.2f})"


def verdict(report: Evaluation) -> tuple[str, str] | None:
    """Who won, and then by how much and at what cost."""
    if not (report.baseline and (found := report.comparison)):
        return None
    heading = {
        "team": "The team beat one agent.",
        "baseline": "One agent beat the team.",
        None: "This sample cannot tell the team from one agent.",
    }[found.winner]
    low, high = (f"{100 * end:+.1f}" for end in found.interval)
    said = (
        f"Over {counted(found.tasks, 'task')}, the team's pass^1 differs by "
        f"{100 * found.difference:+.1f} points (95% interval {low} to {high})."
    )
    return heading, f"{said} {_price(report, report.baseline)}".strip()


def _price(team: Figures, baseline: Figures) -> str:
    ratios = [
        f"{(ours / team.scored) / (theirs / baseline.scored):,.1f} times the {what}"
        for name, what in (("tokens", "tokens"), ("usd", "cost"), ("seconds", "time"))
        if (ours := getattr(team.spent, name)) and (theirs := getattr(baseline.spent, name))
    ]
    return f"For each trial it took {', '.join(ratios)}." if ratios else ""


def warnings(report: Evaluation) -> list[str]:
    unrun = [trial for trial in report.trials if trial.score is None]
    count = f"Not run, and in no figure: {len(unrun):,} of {len(report.trials):,} trials."
    reasons = list(dict.fromkeys(trial.reason for trial in unrun if trial.reason))[:3]
    return [*([" ".join([count, *reasons])] if unrun else []), *report.notes]


def outcome(trial: Trial) -> str:
    if trial.score is None:
        return "not run"
    if trial.succeeded:
        return "right"
    return "signed off, but wrong" if trial.is_false_sign_off else "wrong"
