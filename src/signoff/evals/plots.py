"""The plots of an eval's page, as SVG. Their colours come from the page's style sheet."""

from collections.abc import Callable, Iterable, Iterator
from html import escape

from signoff.evals.report import Evaluation, Figures

WIDTH, HEIGHT = 380, 250
LEFT, RIGHT, TOP, BOTTOM = 46, 366, 14, 214
MOST_TICKS = 10


def pass_k(report: Evaluation) -> str:
    most = max(k for side in report.sides.values() for k in side.pass_k)

    def x(k: float) -> float:
        return LEFT + (RIGHT - LEFT) * (k - 0.5) / most

    ticks = range(1, most + 1, -(-most // MOST_TICKS))
    marks = [*_grid(), *(_text(x(k), BOTTOM + 18, f"k={k}") for k in ticks)]
    for place, (name, side) in enumerate(report.sides.items()):
        nudge = 10 * place - 5 * (len(report.sides) - 1)
        points = " ".join(f"{x(k) + nudge:.1f},{_y(v):.1f}" for k, v in side.pass_k.items())
        marks.append(f'<polyline class="{name}" points="{points}"/>')
        marks += [_dot(name, x(k) + nudge, side, k) for k in ticks if k in side.pass_k]
    return _svg("pass^k for each k, with 95% intervals", marks)


def cost(report: Evaluation, unit: str, amount: Callable[[Figures], float]) -> str:
    sides = {name: side for name, side in report.sides.items() if side.scored}
    each = {name: amount(side) / side.scored for name, side in sides.items()}
    end = 1.25 * max(each.values()) or 1
    marks = [*_grid(), _text((LEFT + RIGHT) / 2, BOTTOM + 33, f"{unit} for each trial")]
    marks.append(_text(LEFT, BOTTOM + 18, "0"))
    for name, side in sides.items():
        x, value = LEFT + (RIGHT - LEFT) * each[name] / end, each[name]
        label = f"{value:,.0f}" if value >= 100 else f"{value:.2g}"
        marks += [_dot(name, x, side, 1), _text(x + 10, _y(side.pass_k[1]) - 6, label, "start")]
    return _svg(f"pass^1 against {unit} for each trial", marks)


def outcomes(report: Evaluation) -> str:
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
        marks.append(_text(x, y - 8, name, "start"))
        for kind, count in ((kind, count) for kind, count in counts.items() if count):
            width = (RIGHT - LEFT + 36) * count / sum(counts.values())
            box = f'x="{x:.1f}" y="{y}" width="{width:.1f}" height="30"'
            marks.append(f'<rect class="{kind}" {box}><title>{count:,}</title></rect>')
            marks += [_text(x + width / 2, y + 46, f"{count:,}")] * (width > 7 * len(str(count)))
            x += width
    return _svg("How the trials came out", marks)


def _y(share: float) -> float:
    return BOTTOM - (BOTTOM - TOP) * share


def _grid() -> Iterator[str]:
    for share in (0, 0.25, 0.5, 0.75, 1):
        yield f'<path class="grid" d="M{LEFT} {_y(share):.1f}H{RIGHT}"/>'
        yield _text(LEFT - 8, _y(share) + 4, f"{share:.2f}", "end")


def _dot(name: str, x: float, side: Figures, k: int) -> str:
    low, high = map(_y, side.pass_k_interval[k])
    return (
        f'<path class="{name} range" d="M{x:.1f} {low:.1f}V{high:.1f}"/>'
        f'<circle class="{name}" cx="{x:.1f}" cy="{_y(side.pass_k[k]):.1f}" r="4.5">'
        f"<title>{name} pass^{k}: {side.pass_k[k]:.3f}</title></circle>"
    )


def _text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'


def _svg(label: str, marks: Iterable[str]) -> str:
    frame = f'viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{escape(label)}"'
    return f"<svg {frame}>{''.join(marks)}</svg>"
