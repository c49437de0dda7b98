"""Two look-ups over made-up records. The second needs a name that only the first can give."""

ORDERS = {1041: "Tern Express", 1042: "Heron Freight", 1043: "Otter Parcels"}
PHONES = {"Tern Express": "555-0117", "Heron Freight": "555-0142", "Otter Parcels": "555-0186"}


def find_order(number: int) -> str:
    """Look up an order by its number."""
    return f"Order {number} is delivered by {ORDERS[number]}."


def find_carrier(name: str) -> str:
    """Look up a carrier by its name."""
    return f"The phone number of {name} is {PHONES[name]}."
