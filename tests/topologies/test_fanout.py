"""Splitting a goal, stragglers, the quorum, pools and routing."""

import asyncio
from collections import Counter

import pytest
from topologies import cases
from topologies.cases import ending, lying, model, opened, resume, run, subtasks, team_of, truthful

from signoff import Ledger, Team, Worker
from support import events, fanout, honest, items, safe


async def never():
    await asyncio.Event().wait()


def slow_on(*slow):
    async def work(brief):
        if any(name in [brief.task, *(item.id for item in brief.items)] for name in slow):
            await never()
        return truthful(brief)

    return work


def test_a_model_splits_the_goal_and_the_root_checks_the_parts_against_it():
    result = run(team_of("split", truthful))
    assert result.answer == "Done: Look at rent.\n\nDone: Look at term."
    assert "rent" in opened(result)["1"].reason
    refusing = model(
        work=lambda _: {"result": "Rent."}, accept=lambda _: {"met": False, "reason": "No."}
    )
    result = run(team_of("split", {}), model=refusing)
    assert ending(result) == ("partial", "root_check_failed")


SAME_TASK = [{"scope": scope, "worker": "a", "task": "Look."} for scope in ("rent", "term")]
STRANGER = [{"scope": "rent", "worker": "nobody", "task": "Look."}]


@pytest.mark.parametrize(
    ("refused", "why"),
    [
        (subtasks("rent", "term", "area", effort="simple"), "at most 2"),
        (subtasks(*"abcde"), "at most 4"),
        (subtasks("rent due", "Due rent."), "overlap"),
        (subtasks("Paris hotels", "Paris"), "overlap"),
        (subtasks() | {"subtasks": SAME_TASK}, "overlap"),
        (subtasks() | {"subtasks": STRANGER}, "Choose from: a"),
    ],
)
def test_a_split_that_overlaps_or_outgrows_the_question_is_refused(refused, why):
    with model(split=[refused, subtasks("rent", effort="simple")]) as scripted:
        result = run(team_of("split", truthful), model=scripted)
    assert why in scripted.requests[1].messages[-1].text
    assert (result.status, result.spent.dispatches) == ("complete", 1)


def test_a_straggler_is_timed_out():
    async def work(brief):
        await never()

    workers = {"quick": safe(honest), "slow": safe(work, timeout=0.01, attempts=1)}
    result = run(Team(topology="fanout", workers=workers), items(2))
    assert (result.status, result.coverage.missing) == ("partial", ["doc2"])
    assert "timed out" in result.items[1].reason


def copies(first, second):
    """A worker whose first copy waits for its second."""
    started, second_is_done = [], asyncio.Event()

    async def work(brief):
        started.append(brief)
        if len(started) > 1:
            second_is_done.set()
            return second(brief)
        await (second_is_done.wait() if first else never())
        return first(brief)

    return safe(work, attempts=1)


@pytest.mark.parametrize(
    ("first", "second", "status"),
    [
        (None, honest, "complete"),
        (honest, honest, "complete"),
        (honest, lying, "complete"),
        (lying, honest, "complete"),
        (lying, lying, "failed"),
    ],
)
def test_a_straggler_is_hedged_and_one_copy_counts(first, second, status):
    result = run(fanout(copies(first, second), hedge=0.01), items(1))
    assert (result.status, result.spent.dispatches) == (status, 2)
    assert len(events(result, "task_replaced")) == 1


def test_a_hedged_run_can_crash_anywhere():
    whole = run(fanout(copies(None, honest), hedge=0.01), items(1))
    for crashed, _ in cases.crashes(whole):
        result = resume(crashed, fanout(safe(honest), hedge=0.01))
        assert cases.outcome(result) == cases.outcome(whole)


@pytest.mark.parametrize("effects", ["idempotent", "unsafe"])
def test_work_with_effects_is_never_hedged(effects):
    result = run(fanout(Worker(python=honest, effects=effects), hedge=1e-9), items(2))
    assert (result.status, len(opened(result))) == ("complete", 2)


@pytest.mark.parametrize("keys", [{}, {"concurrency": 2}, {"hedge": 60}])
def test_a_quorum_ends_the_wait_and_the_result_names_what_is_missing(keys):
    team = fanout(safe(slow_on("doc1", "doc4", "doc5")), quorum=2, **keys)
    whole = run(team, items(5))
    assert (whole.status, whole.coverage.missing) == ("partial", ["doc1", "doc4", "doc5"])
    assert all("quorum of 2" in item.reason for item in whole.items if item.status == "missing")
    assert resume(whole, team).spent.dispatches == whole.spent.dispatches
    for crashed, _ in cases.crashes(whole) if "concurrency" in keys else ():
        result = resume(crashed, team)
        assert (result.status, result.coverage) == (whole.status, whole.coverage)
    for item in whole.coverage.missing:
        Ledger().waive(whole.run, item, "Two will do.")
    assert resume(whole, team).status == "complete"


def test_a_quorum_of_subtasks_names_the_one_that_it_left():
    team = team_of("split", slow_on("Look at rent.")).model_copy(update={"quorum": 1})
    result = run(team)
    assert (result.status, result.answer) == ("partial", "Done: Look at term.")
    assert "Look at rent." in result.unresolved[0]


def test_rejected_work_does_not_count_towards_a_quorum():
    workers = {"liar": safe(lying), "reader": safe(honest)}
    result = run(Team(topology="fanout", workers=workers, quorum=2, concurrency=1), items(5))
    assert result.coverage.missing == ["doc1", "doc3", "doc5"]


@pytest.mark.parametrize(("quorum", "status"), [(1, "partial"), (2, "blocked")])
def test_a_question_is_dropped_only_if_the_quorum_is_reached_without_it(quorum, status):
    workers = {"a": safe(lambda _: {"status": "blocked", "reason": "Why?"}), "b": safe(honest)}
    result = run(Team(topology="fanout", workers=workers, quorum=quorum, concurrency=1), items(2))
    assert (result.status, len(result.questions)) == (status, quorum - 1)


def test_a_quorum_leaves_no_task_of_a_nested_team_running():
    team = fanout(Worker(team=fanout(safe(slow_on("doc1")))), quorum=1)
    result = run(team, items(2))
    assert result.coverage.missing == ["doc1"]
    assert {end.task for end in events(result, "task_ended")} == {"root/1", "root/1#1/1"}


def test_instances_of_a_worker_share_a_queue_by_load():
    running, most, done, others_are_done = set(), [], [], asyncio.Event()

    async def work(brief):
        item = brief.items[0].id
        running.add(item)
        most.append(len(running))
        await (others_are_done.wait() if item == "doc1" else asyncio.sleep(0))
        running.remove(item)
        done.append(item)
        if len(done) == 5:
            others_are_done.set()
        return honest(brief)

    assert run(fanout(safe(work, instances=2)), items(6)).status == "complete"
    assert (max(most), done[-1]) == (2, "doc1")


def routed(route):
    return Team(topology="fanout", workers={"a": safe(honest), "b": safe(honest)}, route=route)


@pytest.mark.parametrize(
    "route",
    [{"doc[12]": "b", "*3": "a"}, lambda item: {"1": "b", "2": "b", "3": "a"}.get(item.text[6])],
)
def test_a_route_picks_the_worker_with_no_model_and_loses_no_item(route):
    result = run(routed(route), items(4))
    assert (cases.workers(result), result.spent.model_calls) == (["b", "b", "a"], 0)
    assert (result.status, result.coverage.missing) == ("partial", ["doc4"])


def test_a_route_is_asked_once_and_a_wrong_one_can_be_mended():
    result = run(routed(lambda item: "a" if item.id == "doc1" else "bb"), items(2))
    assert result.stop_reason == "error"
    assert "doc2 to 'bb'" in result.reason
    result = resume(result, routed(lambda item: "b"))
    assert (result.status, cases.workers(result)) == ("complete", ["a", "b"])


def test_a_rejected_attempt_escalates_to_the_stronger_model():
    def careless(request):
        if "Lease 2" in cases.shown(request):
            return {"result": "1999", "evidence": [{"source": "doc2", "quote": "in 1999"}]}
        return cases.reading(request)

    worker = Worker(
        model=model({"name": "cheap"}, work=careless), escalate=model({"name": "strong"})
    )
    result = run(fanout(worker), items(2))
    assert [(item.result, item.attempts) for item in result.items] == [("2031", 1), ("2032", 2)]
    used = Counter(step.model for step in events(result, "step_started") if step.model)
    assert used == {"cheap": 2, "strong": 1}
