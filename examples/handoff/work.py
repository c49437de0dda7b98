"""A first owner that only decides who owns a ticket next. A model can do this too."""

from signoff import Brief, Report


def triage(brief: Brief) -> Report:
    if "invoice" in brief.items[0].text:
        return Report(handoff="billing", reason="It is about an invoice.")
    return Report(handoff="technical", reason="It is not about money.")
