"""Splits restaurant bills. A made-up project, with a bug left in for the patch tutorial."""


def with_tip(cents: int, percent: int) -> int:
    """The bill with its tip, to the nearest cent."""
    return cents + (cents * percent + 50) // 100


def split(cents: int, people: int) -> list[int]:
    """What each person pays, in cents."""
    if people < 1:
        raise ValueError("A bill needs at least one person.")
    return [cents // people] * people
