import signoff
from signoff import Ledger
from signoff.testing import ScriptedModel
from support import write

LEASE = "Orchard pays $900 in Leeds."


def test_carried_cells_stay_exactly_as_they_were_whatever_the_new_reply_quotes():
    def run(fields, *replies, **options):
        work = [{"result": row, "evidence": [{"quote": quote}]} for row, quote in replies]
        model = ScriptedModel(work=work)
        return signoff.run("Terms?", write("a.txt", LEASE), fields=fields, model=model, **options)

    run(["rent:money", "tenant"], ({"rent": 900, "tenant": "Orchard"}, LEASE))
    Ledger().mark("r1", "a.txt", field="rent", value=950)
    before = Ledger().result("r1").items[0].cells
    replies = ({"city": "York"}, "Orchard is in York"), ({"city": "Leeds"}, "in Leeds")
    after = run(["rent:money", "tenant", "city"], *replies, reuse="r1").items[0].cells
    assert (after.pop("city").value, after) == ("Leeds", before)
