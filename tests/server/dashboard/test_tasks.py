"""Tasks, calls, plans, the timeline, and the figures across runs."""

import json
from urllib.parse import quote

import pytest
from outputs import leases
from server.dashboard.desks import BIG, MARKUP, team_file
from server.dashboard.shop import read

import signoff
from signoff import Team
from signoff.core import events as e
from signoff.evals import evaluate
from signoff.store import open_store
from signoff.store.base import Row
from signoff.testing import ScriptedModel
from support import MET, fanout, honest, safe, write


def task(desk, run, name):
    return desk.get(f"/runs/{run}/tasks/{quote(name, safe='')}")


def test_each_attempt_has_its_verdict_and_its_quote_in_the_source(desk, tmp_path):
    write("lease.txt", f"slip {'x' * 500}\nThe café lease\n  ends\tin\u00a0 2031")
    run = signoff.run("When?", ["lease.txt"], team=team_file(tmp_path), ledger=desk.ledger.location)
    shown = task(desk, run.run, "root/1")
    assert (shown["reason"], shown["items"]) == ("It is in the scope.", ["lease.txt"])
    wrong, right = shown["attempts"]
    assert [one["verdict"]["accepted"] for one in (wrong, right)] == [False, True]
    assert (wrong["passages"][0]["match"], wrong["passages"][0]["before"][:6]) == (None, "slip x")
    (passage,) = right["passages"]
    assert (passage["match"], passage["where"]) == ("ends\tin\u00a0 2031", "line 3")
    assert passage["before"].startswith("…x") and passage["before"].endswith("lease\n  ")
    assert desk.refusal("GET", f"/runs/{run.run}/tasks/root/9")[0] == 404


def test_nested_tasks_come_under_their_parents(desk):
    inner = signoff.Worker(team=fanout(safe(honest)))
    run = desk.run(
        "ends in 2031", "ends in 2032", team=Team(topology="fanout", workers={"a": inner})
    )
    rows = desk.rows(f"/runs/{run}/tasks")
    assert [(row["id"], row["depth"]) for row in rows] == [
        ("root/1", 0),
        ("root/1#1/1", 1),
        ("root/2", 0),
        ("root/2#1/1", 1),
    ]
    assert task(desk, run, "root/2")["children"] == ["root/2#1/1"]
    assert task(desk, run, "root/2#1/1")["attempts"][0]["passages"][0]["match"] == "ends in 2032"


def test_a_tasks_calls_are_shown_with_what_was_said(desk, refund):
    (done,) = desk.rows(f"/runs/{refund}/tasks", accepted=True)
    first, tool, second = desk.rows(f"/runs/{refund}/calls", task=done["id"])[:3]
    assert first["reply"]["text"] == 'look_up({"order":1042})'
    assert (tool["kind"], tool["request"][0]["text"]) == ("tool", '{"order":1042}')
    assert [said["role"] for said in second["request"]] == ["assistant", "tool"]
    (passage,) = task(desk, refund, done["id"])["attempts"][0]["passages"]
    assert (passage["source"], passage["match"]) == (tool["id"], "with\n  Swift Freight")
    own = desk.rows(f"/runs/{refund}/calls")
    assert [call["name"] for call in own] == ["plan", "round", "plan"]


def test_each_revision_of_the_plan_has_its_rounds(desk, refund):
    first, second = desk.rows(f"/runs/{refund}/plans")
    assert (first["number"], first["facts"]["given"], second["number"]) == (1, [MARKUP], 2)
    (answers,) = first["rounds"]
    assert [answers[name] for name in ("satisfied", "looping", "progress")] == [False, True, False]
    assert [(step["worker"], step["task"]) for step in answers["next"]] == [
        ("clerk", "Find the carrier.")
    ]
    assert ([step["id"] for step in second["steps"]], second["rounds"]) == (["s1", "s2"], [])
    states = {name: one["state"] for name, one in second["progress"].items()}
    assert ([*first["progress"]], states) == (["s1"], {"s1": "complete", "s2": "blocked"})


def test_a_step_counts_its_own_tasks_and_not_those_of_an_old_step_with_its_id(desk):
    def plan(task):
        return {"steps": [{"id": "s/1", "worker": "a", "task": task, "items": ["*"]}]}

    model = ScriptedModel(
        plan=[plan("Read."), plan("Read again.")],
        round=lambda _: {"satisfied": False, "looping": True, "progress": False},
        judge=lambda _: MET,
    )
    team = Team(stalls=0, replans=1, workers={"a": safe(read)})
    run = desk.run("ends in 2031", "invent it", team=team, model=model)
    opened = [x.seq for x in desk.ledger.events(run) if isinstance(x.event, e.TaskOpened)]
    assert desk.rows(f"/runs/{run}/plans", at=opened[2] - 1)[1]["progress"] == {}
    assert desk.rows(f"/runs/{run}/plans")[1]["progress"]["s/1"]["tasks"] == 1
    judged = [x.seq for x in desk.ledger.events(run) if isinstance(x.event, e.AttemptJudged)]
    first_ended = max(seq for seq in judged if seq < opened[2])
    shown = desk.rows(f"/runs/{run}/plans", at=first_ended)[0]["progress"]["s/1"]
    assert (shown["tasks"], shown["accepted"], shown["state"]) == (2, 1, "failed")
    assert task(desk, run, shown["task"])["items"] == ["doc2"]


def test_an_approval_shows_the_exact_arguments(desk, refund):
    (question,) = desk.rows(f"/runs/{refund}/questions")
    assert (question["choices"], question["worker"]) == (["approve", "deny"], "cashier")
    arguments = {"order": BIG, "note": f"{MARKUP}\u202e"}
    assert question["action"] == {"name": "refund", "arguments": arguments}
    assert question["text"] == "Allow refund?"


def test_a_task_has_its_own_questions_and_those_below_it(desk):
    inner = signoff.Worker(team=fanout(safe(read)))
    team = Team(topology="fanout", workers={"a": inner})
    run = desk.run("ask Which year?", "ask Which shop?", team=team)
    for name in ("root/2", "root/2#1/1"):
        (question,) = desk.rows(f"/runs/{run}/questions", task=name)
        assert "Which shop?" in question["text"]


def test_a_task_is_waived_with_its_item(desk):
    run = desk.run("invent it", "invent more")
    desk.ledger.waive(run, "doc1", "It was sold.")
    assert [row["waived"] for row in desk.rows(f"/runs/{run}/tasks")] == [True, False]
    assert [task(desk, run, f"root/{n}")["waiver"] for n in (1, 2)] == ["It was sold.", None]


def test_words_that_only_look_like_a_call_are_not_shown_as_one(desk):
    def pretend(_):
        return {"status": "blocked", "risk": True, "reason": 'Allow read({"file":"a"})?'}

    run = desk.run("ends in 2031", team=fanout(safe(pretend)))
    (question,) = desk.rows(f"/runs/{run}/questions")
    assert (question["kind"], question["risk"], question["action"]) == ("approval", True, None)


def retimed(desk, run, spans):
    """A ledger's times cannot be chosen, so this is a copy with each task's attempt at its own."""
    entries, timed = desk.ledger.events(run), []
    for entry in entries[1:]:
        match entry.event:
            case e.TaskOpened():
                timed.append((0, entry))
            case e.StepStarted(step=name):
                timed.append((spans[name[:-2]][0], entry))
            case e.StepFinished(step=name) | e.AttemptJudged(task=name):
                timed.append((spans[name.removesuffix("#1")][1], entry))
    rows = [Row(at, e.dump(x.event)) for at, x in sorted(timed, key=lambda t: (t[0], t[1].seq))]
    store = open_store(desk.ledger.location)
    lease = store.start(f"{run}-timed", Row(0.0, e.dump(entries[0].event)), {})
    store.append(lease.run, [Row(float(row.at), row.body) for row in rows], {}, lease.epoch)
    lease.release()
    store.close()
    return lease.run


def test_the_timeline_finds_the_straggler_and_the_critical_path(desk):
    spans = {"root/1": (0, 1), "root/2": (0, 2), "root/3": (1.5, 9), "root/4": (2.5, 4)}
    run = retimed(desk, desk.run(*["ends in 2031"] * 4), spans)
    shown = desk.get(f"/runs/{run}/timeline")
    (lane,) = shown["lanes"]
    assert {bar["task"]: (bar["start"], bar["end"]) for bar in lane["bars"]} == spans
    assert [bar["task"] for bar in lane["bars"] if bar["straggler"]] == ["root/3"]
    assert [bar["task"] for bar in lane["bars"] if bar["critical"]] == ["root/1", "root/3"]
    assert (shown["seconds"], shown["critical_seconds"], lane["median"]) == (9, 8.5, 1.75)
    assert (lane["load"][0], lane["load"][-1]) == (2, 1)
    assert sum(lane["load"]) * 9 / len(lane["load"]) == pytest.approx(12, abs=0.01)


def test_a_bar_says_what_its_task_is_and_one_cut_short_has_no_median(desk, refund):
    lanes = {lane["worker"]: lane for lane in desk.get(f"/runs/{refund}/timeline")["lanes"]}
    (bar,) = lanes["cashier"]["bars"]
    assert (bar["title"], bar["outcome"]) == ("Refund it.", "interrupted")
    assert lanes["cashier"]["median"] is None


def test_workers_and_costs_are_summed_over_runs(bare):
    runs = [bare.run("ends in 2031", "slip in 2032"), bare.run("invent it"), bare.refund()]
    workers = {row["worker"]: row for row in bare.rows("/workers")}
    reader = workers["reader"]
    assert [reader[name] for name in ("runs", "tasks", "accepted", "rejected")] == [2, 3, 2, 3]
    busy = sum(bare.ledger.details(run).by_worker["reader"].seconds for run in runs[:2])
    assert reader["spent"]["seconds"] == pytest.approx(busy) and busy < reader["run_seconds"]
    costs = bare.rows("/costs")
    assert (len(costs), costs[0]["run"], costs[0]["worker"]) == (5, runs[2], "clerk")
    assert costs[0]["spent"]["tokens"] == workers["clerk"]["spent"]["tokens"] > 0


def test_trials_that_fell_short_or_asked_are_not_for_a_person_to_steer(bare):
    replies = iter([{"status": "failed"}, {"status": "blocked", "reason": "Which lease?"}])
    team = fanout(safe(lambda _: next(replies), attempts=1))
    task = {"goal": "When?", "text": "It ends in 2031.", "expected": "2031"}
    evaluate([task], team=team, ledger=bare.ledger.location, k=2, id="e")
    listed = [(run["status"], run["eval"], run["needs"]) for run in bare.rows("/runs")]
    assert listed == [("blocked", "e", None), ("failed", "e", None)]
    assert "--id e" in bare.refusal("POST", "/runs/e.team.1.1/resume", json={})[1]


def test_an_eval_is_reported_and_a_damaged_one_breaks_no_list(bare, tmp_path):
    write("a.txt", "ends in 2031")
    line = {"id": "a", "goal": "When?", "files": ["a.txt"], "expected": "2031"}
    write("tasks.jsonl", json.dumps(line))
    report = evaluate("tasks.jsonl", team=team_file(tmp_path), ledger=bare.ledger.location, k=1)
    write(tmp_path / "ledger-evals" / "torn" / "plan.json", "{")
    shown = bare.get(f"/evals/{report.id}")
    assert shown["report"] == report.model_dump(mode="json")
    assert shown["figures"]["successes"] == ["1 of 1"]
    torn, listed = bare.rows("/evals")
    assert (listed, torn["report"], "damaged" in torn["warnings"][0]) == (shown, None, True)
    assert bare.refusal("GET", "/evals/none")[0] == 404


def test_a_quote_is_shown_at_the_place_where_the_verifier_aligned_it(desk):
    def read(brief):
        true = {"source": "a.txt", "quote": "Tenant's fee", "where": "line 3"}
        false = [{"source": "a.txt", "quote": "Made up."}] * (brief.attempt == 1)
        return {"result": "fee", "evidence": [true, *false]}

    path = write("a.txt", "Tenant\u2019s fee\nRent\nTenant\u2019s  fee is due")
    run = signoff.run("Fee?", [path], team=fanout(safe(read)), ledger=desk.ledger.location).run
    first, second = desk.get(f"/runs/{run}/tasks/root%2F1")["attempts"]
    assert [one["match"] for one in first["passages"]] == [None, "Tenant\u2019s  fee"]
    (passage,) = second["passages"]
    assert (passage["where"], passage["after"]) == ("line 3", " is due")
    assert desk.rows(f"/runs/{run}/items")[0]["evidence"][0]["where"] == "line 3"


def test_an_item_with_an_unread_part_is_missing_until_the_part_is_waived(desk):
    run = leases.run(ledger=desk.ledger.location).run
    assert desk.get(f"/runs/{run}")["items"]["missing"] == 2
    (scan,) = desk.rows(f"/runs/{run}/items", search="scan")
    assert (scan["standing"], scan["cells"]["pets"]["status"]) == ("missing", "open")
    now = desk.post(f"/runs/{run}/waivers", subject=scan["unread"][0]["name"], reason="Blank.")
    (scan,) = desk.rows(f"/runs/{run}/items", search="scan")
    assert (now["items"]["missing"], scan["unread"][0]["waiver"]) == (1, "Blank.")


def test_an_item_stands_as_its_marks_leave_it(desk):
    run = desk.run("ends in 2031", "ends in 2032")
    desk.ledger.mark(run, "doc2", wrong="It was extended.")
    rows = desk.rows(f"/runs/{run}/items")
    assert [(row["id"], row["standing"]) for row in rows] == [
        ("doc2", "missing"),
        ("doc1", "accepted"),
    ]
