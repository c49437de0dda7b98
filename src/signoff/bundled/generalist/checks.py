"""Code that crashed has not looked for anything, so it cannot have found nothing."""

from signoff import Brief, Report


def shows_what_ran(report: Report, brief: Brief) -> None:
    """A task with no items may be one that only combines its inputs."""
    cited, inputs = {one.source for one in report.evidence}, {one.id for one in brief.inputs}
    has_run = cited - inputs - {one.id for one in brief.items}
    only_combines = cited & inputs and not brief.items
    assert (has_run or only_combines) and not report.nothing_found, (
        "Quote the inputs that you combine, or the output of your code."
        if inputs and not brief.items
        else "Get your code to run and print the answer, even if that is none. Quote its output."
    )
