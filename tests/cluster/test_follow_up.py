from cluster.rig import needs_servers

import signoff
from signoff import Team, Worker
from signoff.testing import ScriptedModel, call
from support import MET, fanout, honest, items, safe


@needs_servers
def test_a_worker_process_queries_the_table_of_a_deleted_run(rig):
    def work(request):
        if request.messages[-1].role != "tool":
            return call("query_table", sql="SELECT max(result) AS last FROM items")
        return {"result": "2033", "evidence": [{"source": "call-1", "quote": "last: 2033"}]}

    model = ScriptedModel(work=work, accept=lambda _: MET)
    team = Team(topology="pipeline", workers={"analyst": Worker()}, model=model)
    rig.threads(team, 2)
    first = signoff.run("When?", items(3), team=fanout(safe(honest)), ledger=rig.url)
    options = rig.options | {"team": team}
    held = signoff.run("Which is last?", after=first.run, budget={"dispatches": 0}, **options)
    rig.ledger.delete(first.run)
    result = signoff.resume(held.run, budget={"dispatches": 1}, **options)
    assert (result.status, result.answer, result.covers[0].items) == ("complete", "2033", 3)
    assert rig.events(result.run, "errand_taken")
