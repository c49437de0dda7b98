import json
from dataclasses import replace
from hashlib import sha256

from audits import table, waiting
from outputs.test_export import sheets

import signoff
from signoff import Item, Ledger
from signoff.core.contract import Region
from signoff.core.doubts import doubtful
from signoff.core.quotes import place
from signoff.testing import ScriptedModel
from support import cli, finds_nothing, rereads

TEXT = "The rent is $900."
SOURCES = [
    Item(id="plain", text=TEXT),
    Item(id="twice", text=f"{TEXT} {TEXT}"),
    Item(id="scanned", text=TEXT, regions=[Region(0, len(TEXT), "ocr")]),
    Item(id="retried", text=f"{TEXT} Retry."),
    Item(id="open", text=f"{TEXT} Never."),
    Item(id="marked", text=TEXT),
]


def run():
    retried = []

    def work(request):
        shown = " ".join(message.text for message in request.messages)
        is_wrong = "Never." in shown or ("Retry." in shown and not retried)
        retried.extend([1] * ("Retry." in shown))
        return {"result": {"rent": 5 if is_wrong else 900}, "evidence": [{"quote": TEXT}]}

    model = ScriptedModel(work=work, reread=rereads(), search=finds_nothing)
    signoff.run("Rent?", SOURCES, fields=["rent:money"], model=model)
    Ledger().mark("r1", "marked", right=True)
    return Ledger().result("r1")


def test_cells_come_in_the_order_of_their_doubts_and_checked_ones_are_left_out():
    rows = run().items
    quotes = rows[2].cells["rent"].evidence  # only a file's quotes have a place
    quotes[0] = replace(quotes[0], where=place(SOURCES[2], 0, 5))
    assert [(one.item, one.reasons) for one in doubtful(rows)] == [
        ("open", ["it is open"]),
        ("scanned", ["its quote rests on OCR"]),
        ("retried", ["an earlier attempt was rejected"]),
        ("twice", ["its quote stands in several places"]),
        ("plain", []),
    ]


def test_the_command_and_the_workbook_give_that_order():
    headings, *rows = sheets(run())["Evidence"]
    listed = json.loads(cli("show", "r1", "--doubtful", "--json").stdout)
    ranks = {row[0]: row[headings.index("review_order")] for row in rows}
    assert [ranks[one["item"]] for one in listed] == [1, 2, 3, 4, 5]
    assert ranks["marked"] == ""


def test_an_audit_draws_the_same_cells_whatever_their_doubts():
    """Only the seed and the cells' names decide, as a receipt's reader can check."""
    table(200)
    drawn = waiting(Ledger().audit("r1"))
    seed = next(
        one.event.seed for one in Ledger().events("r1") if one.event.type == "audit_started"
    )
    rents = ((f"doc{n}", "rent") for n in range(200))
    by_hash = sorted(rents, key=lambda key: sha256(json.dumps([seed, *key]).encode()).digest())
    assert drawn[:62] == by_hash[:62]
