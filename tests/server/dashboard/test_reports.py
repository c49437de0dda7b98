"""Costs, which must add up, in one run and over all of them."""

from server.dashboard.desks import team_file

from signoff import Team, Worker
from signoff.testing import ScriptedModel
from support import MET, fanout, honest, rereads, safe


def nested(desk):
    """Its own flow calls a model, and so do the team within it and that team's worker."""

    def flow_for(worker):
        async def flow(ctx):
            await ctx.think("weigh", "Who is next?")
            return (await ctx.delegate("ask", worker, task="Name a carrier.")).result

        return flow

    inner = Team(topology=flow_for("reader"), workers={"reader": Worker(job="Reads.")})
    team = Team(topology=flow_for("desk"), workers={"desk": Worker(job="A team.", team=inner)})
    replies = {"text": lambda _: "The first.", "work": lambda _: {"result": "Swift"}}
    model = ScriptedModel(judge=lambda _: MET, accept=lambda _: MET, reread=rereads(), **replies)
    return desk.run(goal="Name a carrier.", team=team, model=model)


def tokens(rows, key="spent"):
    return sum(row[key]["tokens"] for row in rows)


def test_each_call_of_a_run_is_in_one_row(bare):
    run = nested(bare)
    whole, rows = bare.get(f"/runs/{run}"), bare.rows(f"/runs/{run}/costs")
    assert whole["state"] == "complete", whole["reason"]
    assert {row["role"] for row in rows} == {"topology", "team", "worker", "root_check"}
    assert all(row["spent"]["tokens"] for row in rows)
    assert tokens(rows) == tokens(bare.rows("/workers")) == whole["spent"]["tokens"]
    in_tasks = [row for row in rows if row["role"] in ("team", "worker")]
    assert tokens(bare.rows("/costs"), "own") == tokens(in_tasks)


def test_a_supervisors_own_calls_have_a_row(desk, refund):
    rows = desk.rows(f"/runs/{refund}/costs")
    (own,) = [row for row in rows if row["role"] == "topology"]
    assert (own["name"], own["spent"]["tokens"] > 0) == ("supervisor", True)
    assert tokens(rows) == desk.get(f"/runs/{refund}")["spent"]["tokens"]


def test_what_a_fork_copied_is_counted_once(bare):
    run = bare.refund()
    before = bare.rows("/workers"), bare.rows("/costs")
    bare.ledger.fork(run, at=len(bare.ledger.events(run)) - 1)
    assert tokens(bare.rows("/workers")) == tokens(before[0])
    assert sum(row["accepted"] for row in bare.rows("/workers")) == 1
    assert [row["run"] for row in bare.rows("/costs") if row["state"] == "complete"] == [run]


def test_teams_that_share_a_name_are_kept_apart(bare, tmp_path):
    for folder in ("north", "north", "south"):
        bare.run("ends in 2031", team=team_file(tmp_path / folder))
    for job in ("Reads.", "Reads.", "Counts."):
        bare.run("ends in 2031", team=fanout(safe(honest, job=job)))
    found = sorted((row["team"], row["runs"]) for row in bare.rows("/workers"))
    assert found == [("fanout", 1), ("fanout", 2), ("shop", 1), ("shop", 2)]
