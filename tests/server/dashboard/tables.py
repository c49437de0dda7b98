"""Made-up tables to review, filled in by a function or by a model server of the test's own."""

import json
import re
from pathlib import Path
from uuid import uuid4

from outputs import leases

import signoff
from signoff import Item
from signoff.core.schemas import NULL, TEXT, one_of, record_of
from support import completion, fanout, safe

SHAPE = record_of(tenant=one_of(TEXT, NULL), rent=one_of({"type": "number"}, NULL))
PATTERNS = {"tenant": r"The tenant is (.+)\.", "rent": r"The rent is (\d+)"}


def lease(tenant, rent):
    return f"A made-up lease.\nThe tenant is {tenant}.\nThe rent is {rent}\nThat is all."


def facts(name, text, columns):
    found = {column: re.search(PATTERNS[column], text) for column in columns}
    result = {column: int(x[1]) if column == "rent" else x[1] for column, x in found.items()}
    evidence = [{"source": name, "field": column, "quote": x[0]} for column, x in found.items()]
    return {"result": result, "evidence": evidence}


def read(brief):
    """It misquotes a rent of 13, and gives one more when it is sent back."""
    (item,) = brief.items
    report = facts(item.id, item.text, PATTERNS)
    if report["result"]["rent"] == 13:
        report["evidence"][1]["quote"] = "The rent is thirteen"
    report["result"]["rent"] += "Look again" in brief.feedback
    return report


def readers():
    return fanout(safe(read, result=SHAPE, attempts=1))


def run(desk, *files, count=0, team=None, **options):
    """Lease N has the tenant `Shop N`, and a rent of 1000 - N."""
    made = [Item(id=f"lease-{n}", text=lease(f"Shop {n}", 1000 - n)) for n in range(1, count + 1)]
    options = {"id": f"t{uuid4().hex[:8]}", "ledger": desk.ledger.location} | options
    return signoff.run("Read the leases.", [*files, *made], team=team or readers(), **options).run


def of_every_kind(desk):
    """See `leases.run`."""
    return leases.run(id=f"t{uuid4().hex[:8]}", ledger=desk.ledger.location).run


def saved(name, data):
    Path(name).write_bytes(data)
    return name


def respond(body):
    """As a model that reads a lease for the columns that it is asked for."""
    shape = json.dumps([body.get("response_format"), body.get("tools")])
    text = "\n".join(str(message["content"]) for message in body["messages"])
    name = re.search(r"[\w/.]+\.(?:txt|pdf)", text)[0]
    return completion(facts(name, text, [one for one in PATTERNS if f'"{one}"' in shape]))
