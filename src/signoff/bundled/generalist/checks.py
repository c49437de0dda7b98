"""Code that crashed has not looked for anything, so it cannot have found nothing."""

from signoff import Brief, Report


def shows_what_ran(report: Report, brief: Brief) -> None:
    given = {one.id for one in brief.items} | {one.id for one in brief.inputs}
    assert any(one.source not in given for one in report.evidence) and not report.nothing_found, (
        "Get your code to run and print the answer, even if that is none. Then quote its output."
    )
