"""Made-up orders and carriers."""

import re

from signoff import Brief, Report

ORDERS = {"1041": "Tern Express", "1042": "Heron Freight", "1043": "Otter Parcels"}
PHONES = {"Tern Express": "555-0117", "Heron Freight": "555-0142", "Otter Parcels": "555-0186"}


def find_order(brief: Brief) -> Report:
    """The orders that its task names, or else those that the goal names."""
    for text in (brief.task, brief.goal):
        if numbers := [number for number in re.findall(r"\d+", text) if number in ORDERS]:
            return Report(result=" ".join(f"{ORDERS[n]} delivers order {n}." for n in numbers))
    return Report(status="failed", reason="No order has that number.")


def find_carrier(name: str) -> str:
    """Look up a carrier by its name."""
    return f"The phone number of {name} is {PHONES[name]}."


def names_an_order(report: Report, brief: Brief) -> bool:
    return any(number in report.result for number in ORDERS)
