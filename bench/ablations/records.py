"""Made-up orders and carriers. Each order names two, so a reader can take the wrong one."""

import re

from signoff import Brief, Report

ORDERS = {
    "1041": ("Otter Parcels", "Tern Express"),
    "1042": ("Vole Couriers", "Heron Freight"),
    "1043": ("Tern Express", "Otter Parcels"),
    "1044": ("Heron Freight", "Vole Couriers"),
}
PHONES = {
    "Tern Express": "555-0117",
    "Heron Freight": "555-0142",
    "Otter Parcels": "555-0186",
    "Vole Couriers": "555-0163",
}


def find_order(brief: Brief) -> Report:
    """The order that its task names, or else the one that the goal names."""
    for number in re.findall(r"\d+", f"{brief.task} {brief.goal}"):
        if number in ORDERS:
            collects, delivers = ORDERS[number]
            return Report(
                result=f"{collects} collects order {number}. {delivers} delivers order {number}."
            )
    return Report(status="failed", reason="No order has that number.")


def find_carrier(name: str) -> str:
    """Look up a carrier by its name."""
    return f"The phone number of {name} is {PHONES[name]}."


def names_an_order(report: Report, brief: Brief) -> bool:
    return any(number in report.result for number in ORDERS)
