"""A model's sums are not trusted: a figure must come from a file, a page, or code that ran."""

import json
import re

from signoff import Brief, Report


def has_a_source_for_each_figure(report: Report, brief: Brief) -> None:
    if report.nothing_found:
        return
    assert report.evidence, "Quote the file, the page or the output that shows the result."
    given = [brief.goal, *(one.text for one in brief.items), *(one.text for one in brief.inputs)]
    known = _figures(" ".join([*given, *(one.quote for one in report.evidence)]))
    said = report.result if isinstance(report.result, str) else json.dumps(report.result)
    for figure in re.findall(r"\d+(?:,\d{3})*(?:\.\d+)?", said):
        # Among words, a lone digit mostly counts things or numbers a list.
        assert len(figure) == 1 < len(said.split()) or float(figure.replace(",", "")) in known, (
            f"Nothing that you were given or quote has the figure {figure}. "
            "Quote it, or leave the sums to code."
        )


def shows_what_ran(report: Report, brief: Brief) -> None:
    """Code that crashed has not looked for anything, so it cannot have found nothing."""
    given = {one.id for one in brief.items} | {one.id for one in brief.inputs}
    assert any(one.source not in given for one in report.evidence) and not report.nothing_found, (
        "Get your code to run and print the answer, even if that is none. Then quote its output."
    )


def _figures(text: str) -> set[float]:
    """A comma may part two figures or the thousands of one, and a result may round a figure."""
    found = re.findall(r"\d+(?:\.\d+)?", f"{text} {text.replace(',', '')}")
    return {round(float(figure), places) for figure in found for places in (0, 1, 2, 3, 4, 15)}
