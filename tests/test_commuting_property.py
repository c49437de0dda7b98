"""People write without the lease, so their events may land anywhere among the driver's.

Whatever a person says of a run that has stopped must count the same if it had landed earlier,
at any point after the question or task that it is about.
"""

from contextlib import closing
from uuid import uuid4

from hypothesis import given, settings
from hypothesis import strategies as st

from signoff import Ledger, SignoffError, Team, Tool, Worker, resume, run
from signoff.core import result as results
from signoff.core.state import fold
from signoff.store import open_store
from signoff.store.journal import BlobCache
from support import fanout, honest, items, safe

OUTWARD = ["untrusted", "acts"]


def saying(**report):
    return safe(lambda brief: honest(brief) if brief.feedback else report)


WORKERS = {
    "honest": safe(honest),
    "failing": safe(lambda brief: {"status": "failed"}),
    "gated": safe(honest, approval=True),
    "outward": safe(honest, labels=OUTWARD),
    "asking": saying(status="blocked", reason="Which?"),
    "risky": saying(status="blocked", reason="It may fall.", risk=True),
    "nested": Worker(team=fanout(safe(honest, labels=OUTWARD))),
}


def team_of(names, flow_acts):
    async def flow(ctx):
        work = zip(ctx.items, names, strict=True)
        await ctx.gather([ctx.delegate(item, name, items=[item]) for item, name in work])
        if flow_acts:
            post = Tool(python=lambda text: None, effects="none", labels=OUTWARD)
            await ctx.call("post", post, text=ctx.read("doc1").text)

    return Team(topology=flow, workers=WORKERS)


def steer(data, ledger):
    result = ledger.result("r1")
    moves = [
        (ledger.answer, {question.id: choice})
        for question in result.questions
        for choice in question.choices or ["This."]
    ]
    moves += [(ledger.waive, item, "Not ours.") for item in result.coverage.missing]
    move, *arguments = data.draw(st.sampled_from([*moves, (ledger.note, "Mind the dates.")]))
    try:
        move("r1", *arguments)
    except SignoffError:
        return


def earliest(entries, event):
    """A person sees a question before answering it. Answers and waivers keep to their sitting."""
    return max(
        place
        for place, entry in enumerate(entries, 1)
        if entry.event.type in ("run_started", "run_resumed", event.type)
        or (
            entry.event.type == "question_asked"
            and entry.event.question == getattr(event, "question", None)
        )
    )


def outcome(entries, location):
    with closing(open_store(location)) as store:
        state = fold(entries)
        shown = results.result("r1", state, BlobCache(store)).model_dump(exclude={"spent"})
    return shown, state.awaits_resume, state.notes


@settings(max_examples=60)
@given(st.lists(st.sampled_from(list(WORKERS)), min_size=1, max_size=3), st.booleans(), st.data())
def test_a_persons_event_commutes_with_the_drivers(names, flow_acts, data):
    team, location = team_of(names, flow_acts), f"{uuid4()}.db"
    ledger = Ledger(location)
    run("When?", items(len(names)), team=team, ledger=location)
    for _ in range(3):
        before = ledger.events("r1")
        steer(data, ledger)
        for said in ledger.events("r1", len(before)):
            last = outcome([*before, said], location)
            for place in range(earliest(before, said.event), len(before)):
                assert outcome([*before[:place], said, *before[place:]], location) == last
        resume("r1", team=team, ledger=location)


def test_an_answer_counts_the_same_before_and_after_a_takeover():
    team, ledger = fanout(WORKERS["outward"]), Ledger()
    first, second = (run("When?", items(1), team=team).run for _ in range(2))
    ledger.answer(first, {"q1": "approve"})
    ledger.takeover(first)
    ledger.takeover(second)
    ledger.answer(second, {"q1": "approve"})
    assert ledger.result(first).status == ledger.result(second).status == "blocked"
