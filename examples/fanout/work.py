"""A check on each report, an integrator, and a root check."""

from datetime import datetime

from signoff import Brief, Draft, Report


def as_date(text: str) -> datetime:
    return datetime.strptime(text, "%d %B %Y")


def is_a_quoted_date(report: Report, brief: Brief) -> None:
    assert any(report.result in one.quote for one in report.evidence), "Quote the date."
    as_date(report.result)


def in_order(brief: Brief) -> Report:
    ends = sorted(brief.inputs, key=lambda lease: as_date(lease.result))
    lines = [f"{lease.result}: {lease.items[0]}" for lease in ends]
    return Report(result="\n".join(lines + [f"unknown: {name}" for name in brief.missing]))


def names_every_lease(draft: Draft) -> bool:
    return all(item.id in draft.answer for item in draft.items)
