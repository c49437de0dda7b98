"""A worker that wakes whenever the slogan changes."""

from signoff import Brief, Evidence, Report


def is_short(report: Report, brief: Brief) -> None:
    assert len(report.result.split()) <= 15, "Use at most 15 words."


def sign(brief: Brief) -> Report:
    slogan = brief.inputs[0]
    return Report(
        result=f"*** {slogan.text.upper()} ***",
        evidence=[Evidence(source=slogan.id, quote=slogan.text)],
    )
