"""Whatever people mark, and whenever they resume, a signed-off answer is built on today's rows."""

from uuid import uuid4

from hypothesis import given, settings
from hypothesis import strategies as st

from signoff import Ledger, Team, Worker, resume, run
from support import fanout, honest, items, safe


def reading(brief):
    """Gives a new value each time, and never gets doc3 right."""
    if brief.items[0].id == "doc3":
        return {"status": "failed"}
    return honest(brief) | {"result": f"{brief.items[0].id}.{brief.attempt}"}


def adding(brief):
    return {"result": " ".join(sorted(one.text for one in brief.inputs))}


READERS = {
    "plain": safe(reading),
    "nested": Worker(team=Team(topology="pipeline", workers={"a": safe(reading)})),
    "deep": Worker(team=fanout(Worker(team=fanout(safe(reading))))),
}
MOVES = st.lists(
    st.tuples(
        st.sampled_from(["doc1", "doc2", "doc3"]),
        st.sampled_from(["value", "wrong", "right", "resume"]),
    ),
    max_size=6,
)


@settings(max_examples=25)
@given(st.sampled_from([*READERS]), MOVES)
def test_a_signed_off_answer_has_each_persons_value_and_none_that_was_sent_back(reader, moves):
    workers = {"reader": READERS[reader], "writer": safe(adding)}
    team, location = Team(topology="fanout", workers=workers, integrator="writer"), f"{uuid4()}.db"
    ledger, wanted, refused = Ledger(location), {}, {}
    run("When?", items(3), team=team, ledger=location)
    for number, (item, move) in enumerate([*moves, ("doc3", "value"), ("doc3", "resume")]):
        shown = next(row for row in ledger.result("r1").items if row.id == item).cells.get("result")
        if move == "resume":
            resume("r1", team=team, ledger=location)
        elif move == "value":
            ledger.mark("r1", item, value=f"given.{number}")
            wanted[item], refused[item] = f"given.{number}", None
        elif shown and shown.value:
            ledger.mark("r1", item, **({"right": True} if move == "right" else {"wrong": "No."}))
            wanted[item], refused[item] = (
                (shown.value, None) if move == "right" else (None, shown.value)
            )
        if (result := ledger.result("r1")).status == "complete":
            assert result.answer == " ".join(sorted(row.result for row in result.items))
            for row in result.items:
                assert wanted.get(row.id) in (None, row.result) and row.result != refused.get(
                    row.id
                )
    assert result.status == "complete"
