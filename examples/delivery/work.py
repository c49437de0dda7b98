"""Two tools and a check, over made-up records."""

import os
import signal

from signoff import Brief, Report

ORDERS = {1042: "Heron Freight"}
PHONES = {"Heron Freight": ("555-0142", "555-0177")}
DISCONNECTED = "555-0142"


def find_order(number: int) -> str:
    """Look up an order by its number."""
    print(f"TOOL find_order({number})", flush=True)
    return f"Order {number} is delivered by {ORDERS[number]}."


def find_carrier(name: str) -> str:
    """Look up a carrier by its name."""
    print(f"TOOL find_carrier({name})", flush=True)
    if os.environ.get("CRASH"):
        os.kill(os.getpid(), signal.SIGKILL)
    main, backup = PHONES[name]
    return f"The phone number of {name} is {main}. Its backup number is {backup}."


def is_in_service(report: Report, brief: Brief) -> None:
    assert DISCONNECTED not in report.result, "That line is disconnected. Give the backup number."
