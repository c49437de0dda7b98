"""A first owner that only decides who owns a ticket next. A model can do this too."""

import re

from signoff import Brief, Report


def triage(brief: Brief) -> Report:
    if "invoice" in brief.items[0].text:
        return Report(handoff="billing", reason="It is about an invoice.")
    return Report(handoff="technical", reason="It is not about money.")


def is_a_code(report: Report, brief: Brief) -> None:
    code = re.search(r"[A-Z]?\d{2,}", str(report.result))
    assert code, "Give the number that the message names."
    assert code[0] in brief.items[0].fields["message"], f"The message does not name {code[0]}."
