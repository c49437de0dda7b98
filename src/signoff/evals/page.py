"""An eval's report as one HTML file, which runs nothing and loads nothing."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from hashlib import sha256
from html import escape
from importlib.resources import files

from signoff.evals import plots, summary
from signoff.evals.report import Evaluation, Trial
from signoff.outputs.summary import printable

MOST_TASKS = 1000
_KINDS = {"right": "right", "signed off, but wrong": "false", "wrong": "wrong", "not run": "unrun"}
_SIGNS = {"right": "✓", "false": "!", "wrong": "✕", "unrun": "·"}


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
    yield from _tasks(report)


def _notice(tone: str, heading: str, text: str) -> str:
    return f'<div class="verdict {tone}"><strong>{heading}</strong><p>{_text(text)}</p></div>'


def _figures(report: Evaluation) -> Iterator[str]:
    sides = {str(name): str(name) for name in report.sides}
    seen = {summary.outcome(trial) for trial in report.trials}
    kinds = {label: kind for label, kind in _KINDS.items() if label in seen}
    yield _figure("pass^k: all of k trials succeed", plots.pass_k(report), sides)
    yield _figure("How the trials came out", plots.outcomes(report), kinds)
    if report.baseline and report.spent.tokens:
        plot = plots.cost(report, "tokens", lambda side: side.spent.tokens)
        yield _figure("pass^1 against what it took", plot, sides)
    elif report.baseline:
        plot = plots.cost(report, "seconds", lambda side: side.spent.seconds)
        yield _figure("pass^1 against what it took", plot, sides)


def _figure(caption: str, plot: str, legend: Mapping[str, str]) -> str:
    keys = "".join(f'<span><i class="{kind}"></i>{label}</span>' for label, kind in legend.items())
    return f'<figure><figcaption>{caption}</figcaption>{plot}<p class="legend">{keys}</p></figure>'


def _tasks(report: Evaluation) -> Iterator[str]:
    tasks: dict[str, list[Trial]] = defaultdict(list)
    for trial in report.trials:
        tasks[trial.task].append(trial)
    ranked = sorted(tasks.values(), key=_need_of_a_look)[:MOST_TASKS]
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


def _need_of_a_look(trials: list[Trial]) -> tuple[int, int]:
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
