"""The ids that an answer cites lead to quotes from the sources."""

import signoff
from signoff import Team
from support import safe, write


def quoting(brief):
    [source] = brief.items or brief.inputs
    words = source.text.splitlines()[-1]
    return {"result": words, "evidence": [{"source": source.id, "quote": words}]}


def cited_in(answer):
    async def flow(ctx):
        first = await ctx.delegate("read, once", "worker", items=ctx.items)
        await ctx.delegate("repeat", "worker", inputs=[first])
        return answer

    team = Team(topology=flow, workers={"worker": safe(quoting)})
    result = signoff.run("How much?", [write("a.txt", "A bill.\nThe fee is $100.")], team=team)
    return {
        name: [(one.source, one.quote, one.where) for one in evidence]
        for name, evidence in result.citations.items()
    }


FEE = ("a.txt", "The fee is $100.", "line 2")


def test_a_citation_has_its_source_quote_and_place():
    assert cited_in("It is $100 [root/read, once] [sic] [root/none].") == {"root/read, once": [FEE]}


def test_a_citation_of_later_work_leads_back_to_the_source():
    found = cited_in({"fee": "$100 [root/none; root/repeat]"})
    assert found == {"root/repeat": [("root/read, once", "The fee is $100.", None), FEE]}
