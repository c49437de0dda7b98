"""A made-up run with a cell of each kind: filled, judged, empty, redacted, open and unread."""

import signoff
from signoff import Item, Worker
from signoff.core.cells import MONEY
from signoff.core.contract import UnreadPart
from signoff.core.schemas import FLAG, NULL, TEXT, list_of, one_of, record_of
from signoff.testing import ScriptedModel
from support import fanout, finds_nothing, rereads, write

RENT, PARTIES = "The rent is $1,014.50 a month.", "It is between Orchard Ltd and Ada Finch."
SUBLET, DEPOSIT = "The Tenant may not sublet.", "The deposit is [***]."
LEASE = f"{PARTIES}\n{RENT}\n{SUBLET}\n{DEPOSIT}\n"
CAVEAT, NOTE = "The second page is unsigned.", "Before tax."

TYPES = {"rent": MONEY, "parties": list_of(TEXT), "sublet": FLAG, "deposit": MONEY, "pets": TEXT}
RIGHT = {"rent": 1014.5, "parties": ["Orchard Ltd", "Ada Finch"], "sublet": False}
QUOTES = {"rent": RENT, "parties": PARTIES, "sublet": SUBLET}
SCAN = UnreadPart(where="page 2", reason="It is a scan.")


def report(request):
    """`wrong.txt` gets a rent that its quote does not have."""
    name = next(one for one in ("good.txt", "wrong.txt", "scan.pdf") if one in prompt(request))
    result = dict.fromkeys(TYPES) | RIGHT | ({"rent": 4242} if name == "wrong.txt" else {})
    evidence = [{"source": name, "field": key, "quote": quote} for key, quote in QUOTES.items()]
    notes = [{"field": "rent", "note": NOTE}]
    caveats = {"unresolved": [CAVEAT], "notes": notes} if name == "scan.pdf" else {}
    return {"result": result, "evidence": evidence, **caveats}


def search(request):
    found = finds_nothing(request)["found"]
    return {"found": found | {"deposit": {"kind": "redacted", "quote": DEPOSIT}}}


def prompt(request):
    return "\n".join(message.text for message in request.messages)


def team():
    shape = record_of(**{name: one_of(kind, NULL) for name, kind in TYPES.items()})
    return fanout(Worker(result=shape, attempts=1))


def model():
    return ScriptedModel(work=report, reread=rereads(sublet=False, rent=1014.5), search=search)


def run(**options):
    """The first item is accepted, the second has an open cell, and the third an unread page."""
    scan = Item(id="scan.pdf", text=LEASE, unread=[SCAN])
    scope = [write("good.txt", LEASE), write("wrong.txt", LEASE), scan]
    return signoff.run("What are the terms?", scope, team=team(), model=model(), **options)
