"""A made-up table with known errors, and a person who audits it."""

from contextlib import closing

import signoff
from signoff import Item, Ledger
from signoff.api import marks
from signoff.api.marks import Marking
from signoff.store import open_store
from support import fanout, safe

SHAPE = {
    "type": "object",
    "properties": {
        "rent": {"type": "integer", "description": "The monthly rent."},
        "pet": {"type": ["string", "null"]},
    },
}


def leases(count, bad=0):
    """The first `bad` have a deposit, which the reader takes for the rent. None has a pet."""
    return [
        Item(id=f"doc{n}", text=f"Rent {1000 + n}." + " Deposit 7." * (n < bad))
        for n in range(count)
    ]


def truth(item, field):
    return 1000 + int(item.removeprefix("doc")) if field == "rent" else None


def read(brief):
    """It gets a rent right once it has been sent back."""
    item = brief.items[0]
    rent = 7 if "Deposit" in item.text and not brief.feedback else truth(item.id, "rent")
    quotes = [{"source": item.id, "quote": item.text}]
    return {"result": {"rent": rent, "pet": None}, "evidence": quotes}


def team(**keys):
    return fanout(safe(read, result=SHAPE), **keys)


def table(count, bad=0, **options):
    return signoff.run("Terms?", leases(count, bad), **{"team": team(), **options})


def check(cells, run="r1", *, send_back=False):
    """Mark these cells truthfully."""
    values = {row.id: row.cells for row in Ledger().result(run).items}
    markings = [
        Marking(item, field, "right")
        if values[item][field].value == truth(item, field)
        else Marking(item, field, "wrong" if send_back else "value", truth(item, field), "No.")
        for item, field in cells
    ]
    with closing(open_store(Ledger().location)) as store:
        marks.record(store, run, markings, "Sam")
    return Ledger().result(run)


def waiting(result):
    return [(one.item, one.field) for one in result.audit.waiting]


def audited(run="r1", *, send_back=False, **terms):
    """Audit the run to the end."""
    result = Ledger().audit(run, **terms)
    while result.audit.waiting:
        result = check(waiting(result), run, send_back=send_back)
    return result
