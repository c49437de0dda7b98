"""Renders an eval's report as one HTML file, with SVG plots, no scripts and nothing to load."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from hashlib import sha256
from html import escape
from importlib.resources import files

from signoff.evals import summary
from signoff.evals.report import Evaluation, Figures, Trial
from signoff.outputs.summary import printable

MOST_TASKS = 1000
_KINDS = {"right": "right", "signed off, but wrong": "false", "wrong": "wrong", "not run": "unrun"}
_SIGNS = {"right": "✓", "false": "!", "wrong": "✕", "unrun": "·"}

WIDTH, HEIGHT = 380, 250
LEFT, RIGHT, TOP, BOTTOM = 46, 366, 14, 214
MOST_TICKS = 10


def render(report: Evaluation) -> bytes:
    sheets = (files(f"signoff.{package}") / "page.css" for package in ("outputs", "evals"))
    style = "".join(sheet.read_text("utf-8") for sheet in sheets)
    only_ours = f"'sha256-{b64encode(sha256(style.encode()).digest()).decode()}'"
    policy = f"default-src 'none'; style-src {only_ours}; base-uri 'none'; form-action 'none'"
    title = _text(f"{report.team} on {report.source}" if report.team else report.source)
    lines = [
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>Eval: {title}</title>\n<style>{style}</style>\n</head>\n<body>",
        f"<h1>Eval: {title}</h1>",
        *_blocks(report),
        f"<footer>{summary.CAVEAT}</footer>\n</body>\n</html>\n",
    ]
    return "\n".join(lines).encode()


def _blocks(report: Evaluation) -> Iterator[str]:
    if report.comparison and (said := summary.verdict(report)):
        tone = {"team": "complete", "baseline": "failed", None: ""}[report.comparison.winner]
        yield _notice(tone, *said)
    if report.missed:
        yield _notice("failed", "A threshold was missed.", " ".join(report.missed))
    yield from (_notice("", "Take care.", line) for line in summary.warnings(report))
    facts = summary.facts(report).items()
    yield f"<dl>{''.join(f'<div><dt>{k}</dt><dd>{_text(v)}</dd></div>' for k, v in facts)}</dl>"
    if report.scored:
        yield f'<div class="plots">{"".join(_figures(report))}</div>'
    yield "<h2>Figures</h2>"
    rows = ([label, *map(_text, cells)] for label, cells in summary.rows(report))
    yield _table("figures", ["", *report.sides], rows)
    if cells := [[*map(_text, [label, *rest])] for label, rest in summary.cell_rows(report)]:
        yield "<h2>Cells</h2>"
        yield _table("figures", summary.CELL_HEADINGS, cells)
    yield from _tasks(report)


def _notice(tone: str, heading: str, text: str) -> str:
    return f'<div class="verdict {tone}"><strong>{heading}</strong><p>{_text(text)}</p></div>'


def _figures(report: Evaluation) -> Iterator[str]:
    sides = {str(name): str(name) for name in report.sides}
    seen = {summary.outcome(trial) for trial in report.trials}
    kinds = {label: kind for label, kind in _KINDS.items() if label in seen}
    yield _figure("pass^k: all of k trials succeed", _plot_pass_k(report), sides)
    yield _figure("How the trials came out", _plot_outcomes(report), kinds)
    if report.baseline and report.spent.tokens:
        plot = _plot_cost(report, "tokens", lambda side: side.spent.tokens)
        yield _figure("pass^1 against what it took", plot, sides)
    elif report.baseline:
        plot = _plot_cost(report, "seconds", lambda side: side.spent.seconds)
        yield _figure("pass^1 against what it took", plot, sides)


def _figure(caption: str, plot: str, legend: Mapping[str, str]) -> str:
    keys = "".join(f'<span><i class="{kind}"></i>{label}</span>' for label, kind in legend.items())
    return f'<figure><figcaption>{caption}</figcaption>{plot}<p class="legend">{keys}</p></figure>'


def _tasks(report: Evaluation) -> Iterator[str]:
    tasks: dict[str, list[Trial]] = defaultdict(list)
    for trial in report.trials:
        tasks[trial.task].append(trial)
    ranked = sorted(tasks.values(), key=_worst_first)[:MOST_TASKS]
    rows = [
        [
            _text(same[0].task),
            *("".join(_sign(t) for t in same if t.side == side) for side in report.sides),
            *[_text(_why(same))] * bool(report.id),
        ]
        for same in ranked
    ]
    yield "<h2>Tasks, the worst first</h2>"
    yield _table("tasks", ["task", *report.sides, *["what went wrong"] * bool(report.id)], rows)
    if len(tasks) > MOST_TASKS:
        yield f"<p>These are {MOST_TASKS:,} of {len(tasks):,} tasks. The JSON report has all.</p>"


def _worst_first(trials: list[Trial]) -> tuple[int, int]:
    ours = [trial for trial in trials if trial.side == "team" and trial.score is not None]
    return -sum(t.is_false_sign_off for t in ours), -sum(not t.succeeded for t in ours)


def _why(trials: list[Trial]) -> str:
    first = {trial.side: trial for trial in reversed(trials) if trial.reason}
    return "\n".join(f"{one.run}: {one.reason}" for _, one in sorted(first.items(), reverse=True))


def _sign(trial: Trial) -> str:
    outcome = summary.outcome(trial)
    kind, title = _KINDS[outcome], _text(f"{trial.run or f'Trial {trial.number}'}: {outcome}")
    return f'<b class="{kind}" title="{title}">{_SIGNS[kind]}</b>'


def _table(kind: str, headings: Iterable[str], rows: Iterable[list[str]]) -> str:
    head = "".join(f"<th>{heading}</th>" for heading in headings)
    body = "\n".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    return f'<div class="items {kind}">{table}</div>'


def _text(text: str) -> str:
    return escape(printable(text))


def _plot_pass_k(report: Evaluation) -> str:
    most = max(k for side in report.sides.values() for k in side.pass_k)

    def x(k: float) -> float:
        return LEFT + (RIGHT - LEFT) * (k - 0.5) / most

    ticks = range(1, most + 1, -(-most // MOST_TICKS))
    marks = [*_grid(), *(_label(x(k), BOTTOM + 18, f"k={k}") for k in ticks)]
    for place, (name, side) in enumerate(report.sides.items()):
        nudge = 10 * place - 5 * (len(report.sides) - 1)
        points = " ".join(f"{x(k) + nudge:.1f},{_y(v):.1f}" for k, v in side.pass_k.items())
        marks.append(f'<polyline class="{name}" points="{points}"/>')
        marks += [_dot(name, x(k) + nudge, side, k) for k in ticks if k in side.pass_k]
    return _svg("pass^k for each k, with 95% intervals", marks)


def _plot_cost(report: Evaluation, unit: str, amount: Callable[[Figures], float]) -> str:
    sides = {name: side for name, side in report.sides.items() if side.scored}
    each = {name: amount(side) / side.scored for name, side in sides.items()}
    end = 1.25 * max(each.values()) or 1
    marks = [*_grid(), _label((LEFT + RIGHT) / 2, BOTTOM + 33, f"{unit} for each trial")]
    marks.append(_label(LEFT, BOTTOM + 18, "0"))
    for name, side in sides.items():
        x, value = LEFT + (RIGHT - LEFT) * each[name] / end, each[name]
        label = f"{value:,.0f}" if value >= 100 else f"{value:.2g}"
        marks += [_dot(name, x, side, 1), _label(x + 10, _y(side.pass_k[1]) - 6, label, "start")]
    return _svg(f"pass^1 against {unit} for each trial", marks)


def _plot_outcomes(report: Evaluation) -> str:
    """A bar for each side, which is split by what was signed off and what was right."""
    marks = []
    for place, (name, side) in enumerate(report.sides.items()):
        false = side.false_sign_off.count if side.false_sign_off else 0
        counts = {
            "right": side.successes,
            "false": false,
            "wrong": side.scored - side.successes - false,
            "unrun": side.not_run,
        }
        x, y = float(LEFT - 36), TOP + 50 + 88 * place + 44 * (2 - len(report.sides))
        marks.append(_label(x, y - 8, name, "start"))
        for kind, count in ((kind, count) for kind, count in counts.items() if count):
            width = (RIGHT - LEFT + 36) * count / sum(counts.values())
            box = f'x="{x:.1f}" y="{y}" width="{width:.1f}" height="30"'
            marks.append(f'<rect class="{kind}" {box}><title>{count:,}</title></rect>')
            marks += [_label(x + width / 2, y + 46, f"{count:,}")] * (width > 7 * len(str(count)))
            x += width
    return _svg("How the trials came out", marks)


def _y(share: float) -> float:
    return BOTTOM - (BOTTOM - TOP) * share


def _grid() -> Iterator[str]:
    for share in (0, 0.25, 0.5, 0.75, 1):
        yield f'<path class="grid" d="M{LEFT} {_y(share):.1f}H{RIGHT}"/>'
        yield _label(LEFT - 8, _y(share) + 4, f"{share:.2f}", "end")


def _dot(name: str, x: float, side: Figures, k: int) -> str:
    low, high = map(_y, side.pass_k_interval[k])
    return (
        f'<path class="{name} range" d="M{x:.1f} {low:.1f}V{high:.1f}"/>'
        f'<circle class="{name}" cx="{x:.1f}" cy="{_y(side.pass_k[k]):.1f}" r="4.5">'
        f"<title>{name} pass^{k}: {side.pass_k[k]:.3f}</title></circle>"
    )


def _label(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'


def _svg(label: str, marks: Iterable[str]) -> str:
    frame = f'viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{escape(label)}"'
    return f"<svg {frame}>{''.join(marks)}</svg>"
