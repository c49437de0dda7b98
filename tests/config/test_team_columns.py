"""Which workers of a team get the columns of `--field`."""

import pytest

import signoff
from signoff import Team, Worker
from signoff.api.prepare import resolve_setup
from signoff.core.errors import UsageError
from signoff.testing import ScriptedModel
from support import DONE, MET, fanout, honest, items, rereads, safe

OWN = {"type": "object", "properties": {"own": {"type": "string"}}}


def team(topology, **workers):
    return Team(topology=topology, workers=workers)


def fillers(given, items):
    members = resolve_setup({"team": given, "fields": ["end"]}, items=items).bound_team.everyone()
    return [m.account for m in members if "end" in (m.worker.result or {}).get("properties", ())]


def test_only_model_workers_that_give_a_row_get_them():
    workers = {
        "reader": Worker(reviewer="critic", calls=["helper"]),
        "inner": Worker(team=fanout(Worker())),
        "typed": Worker(result=OWN),
        "writer": Worker(format="text"),
        "function": safe(honest),
        **dict.fromkeys(["critic", "helper", "editor", "client"], Worker()),
    }
    given = Team(topology="fanout", workers=workers, integrator="editor", accept=["client"])
    assert fillers(given, 3) == ["reader", "inner.reader"]
    assert given.workers["reader"].result is None


@pytest.mark.parametrize("topology", ["pipeline", "debate", "blackboard"])
def test_where_workers_share_the_items_the_last_gets_them_and_only_for_one_item(topology):
    shared = team(topology, first=Worker(), last=Worker())
    assert fillers(shared, 1) == ["last"]
    assert fillers(fanout(Worker(team=shared)), 3) == ["reader.last"]
    for given in (shared, team("supervisor", inner=Worker(team=shared))):
        with pytest.raises(UsageError, match=r"all 3 items to one task.*fanout"):
            fillers(given, 3)


def test_a_debates_named_judge_gets_them():
    workers = {"chair": Worker(), "speaker": Worker()}
    assert fillers(Team(topology="debate", workers=workers, judge="chair"), 1) == ["chair"]


@pytest.mark.parametrize("worker", [Worker(result=OWN), Worker(format="text"), safe(honest)])
def test_a_team_with_nobody_to_fill_them_in_is_refused(worker):
    with pytest.raises(UsageError, match="No worker of this team can fill in the columns"):
        fillers(fanout(worker), 1)


def test_columns_need_items():
    with pytest.raises(UsageError, match="Name files, or give --rows"):
        fillers(fanout(Worker()), 0)


def test_a_team_fills_them_in_and_its_work_is_reused_only_for_the_same_question():
    reply = {"result": {"end": 2031}, "evidence": [{"source": "doc1", "quote": "ends in 2031"}]}
    model = ScriptedModel(work=lambda _: reply)

    def run(ask, **options):
        fields = {"end": {"type": "integer", "ask": ask}}
        given = fanout(Worker(job="You read leases."))
        return signoff.run("Terms?", items(1), team=given, fields=fields, model=model, **options)

    first = run("When does it end?")
    assert first.items[0].cells["end"].support == "copied"
    run("When does it end?", reuse=first.run)
    assert len(model.requests) == 1
    run("Which is its last year?", reuse=first.run)
    assert len(model.requests) == 2


def test_a_supervisors_step_with_no_items_is_not_asked_for_them():
    read = {"id": "read", "worker": "reader", "task": "Read it.", "items": ["*"]}
    tell = {"id": "tell", "worker": "reader", "task": "Sum up.", "needs": ["read"]}
    row = {"result": {"end": 2031}, "evidence": [{"quote": "ends in 2031"}]}
    model = ScriptedModel(
        plan=[{"steps": [read, tell]}],
        work=[row, {"result": "It ends in 2031."}],
        round=[DONE],
        reread=rereads(),
        judge=lambda _: MET,
        accept=[MET],
    )
    given = team("supervisor", reader=Worker())
    result = signoff.run("When?", items(1), team=given, fields=["end:integer"], model=model)
    assert (result.answer, result.items[0].result) == ("It ends in 2031.", {"end": 2031})
