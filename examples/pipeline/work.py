"""A second stage that builds on the first stage's accepted result, and cites it."""

import re

from signoff import Brief, Draft, Evidence, Report


def remind(brief: Brief) -> Report:
    found = brief.inputs[0]
    return Report(
        result=f"Dear tenant, a reminder about the end of your lease: {found.text}",
        evidence=[Evidence(source=found.id, quote=found.text)],
    )


def gives_a_year(draft: Draft) -> None:
    assert re.search(r"\b20\d\d\b", draft.answer), "The reminder gives no date."
