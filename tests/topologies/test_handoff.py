import pytest
from topologies.cases import ending, opened, run, workers

from signoff import Team, Worker
from support import honest, items, safe


def to(name, **report):
    return lambda _: {"handoff": name, "reason": f"It is for {name}.", **report}


def desk(keys=None, /, **members):
    return Team(topology="handoff", workers=members, **keys or {})


def test_ownership_moves_with_its_reason_and_what_the_next_owner_needs():
    briefs = []
    last = safe(lambda brief: briefs.append(brief) or honest(brief))
    result = run(desk(a=safe(to("b", result="Clause 4")), b=safe(to("c")), c=last), items(1))
    assert (result.status, result.items[0].result) == ("complete", "2031")
    assert briefs[0].items == items(1)
    assert all(told in briefs[0].task for told in ("It is for b.", "Clause 4", "It is for c."))
    transfers = list(opened(result).values())[1:]
    assert all(f"It is for {task.worker}." in task.reason for task in transfers)


def test_each_item_has_an_owner_of_its_own():
    def triage(brief):
        return honest(brief) if brief.items[0].id == "doc1" else to("b")(brief)

    result = run(desk(a=safe(triage), b=safe(honest)), items(2))
    assert (result.status, workers(result)) == ("complete", ["a", "a", "b"])


@pytest.mark.parametrize("target", ["c", "a", "nobody", "supervisor"])
def test_work_moves_only_along_allowed_edges(target):
    result = run(desk(a=safe(to(target), handoffs=["b"]), b=safe(honest), c=safe(honest)), items(1))
    assert (result.status, workers(result)) == ("failed", ["a"])
    assert "cannot be handed" in result.items[0].reason


def test_a_return_to_the_supervisor_is_explicit():
    inner = desk(a=safe(to("supervisor")), b=safe(honest))
    result = run(Team(topology="pipeline", workers={"desk": Worker(team=inner)}))
    assert (result.status, workers(result)) == ("failed", ["desk", "desk.a"])
    assert "a gave the work back: It is for supervisor." in result.reason


def test_ping_pong_is_caught_but_one_return_is_not():
    result = run(desk(a=safe(to("b")), b=safe(to("a"))), items(1))
    assert (ending(result), workers(result)) == (("failed", "stalled"), ["a", "b", "a"])
    second_time = safe(lambda brief: honest(brief) if "for a" in brief.task else to("b")(brief))
    assert run(desk(a=second_time, b=safe(to("a"))), items(1)).status == "complete"


@pytest.mark.parametrize(("keys", "owners"), [({}, 9), ({"rounds": 2}, 3)])
def test_hops_are_capped(keys, owners):
    chain = {f"w{n}": safe(to(f"w{n + 1}")) for n in range(10)}
    result = run(desk(keys, **chain, w10=safe(honest)), items(1))
    assert (ending(result), len(workers(result))) == (("failed", "stalled"), owners)
