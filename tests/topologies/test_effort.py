"""Effort fits the question, and the planner sees what it plans for."""

import pytest
from topologies.supervising import checked, noting, plan, prompts, run, step, then

import signoff
from signoff import Item, Team, Tool, Worker
from signoff.testing import ScriptedModel, call
from support import DONE, MET, honest, items, safe, write

QUESTION = "What is the capital of Australia?"


def look_up(name: str):
    return f"{name} is in Perth."


def test_a_simple_goal_costs_one_call_to_do_and_one_to_judge():
    with ScriptedModel(work=[{"result": "Canberra"}], judge=[MET]) as model:
        result = signoff.run(QUESTION, model=model)
    assert (result.status, result.answer, result.spent.model_calls) == ("complete", "Canberra", 2)
    assert f"Task: {QUESTION}" in prompts(model, "judge")[0]
    assert result.checked_by == ["code", "model"]


def test_a_goal_of_several_sentences_is_planned_even_for_a_lone_worker():
    with ScriptedModel(plan=[plan(stop="I only looked.")]) as model:
        signoff.run("Name a capital. Then write a poem about it.", model=model)
    assert [request.purpose for request in model.requests] == ["plan"]


def test_a_lone_worker_whose_work_no_judge_has_seen_still_gets_the_root_check():
    def work(request):
        if len(request.messages) == 2:
            return call("look_up", name="Ann")
        return {"result": "Perth", "evidence": [{"source": "call-1", "quote": "Ann is in Perth."}]}

    team = Team(workers={"finder": Worker(tools=[Tool(python=look_up, effects="none")])})
    with ScriptedModel(work=work, accept=[MET]) as model:
        assert signoff.run("Where is Ann?", team=team, model=model).status == "complete"
    assert 'look_up({"name":"Ann"})' in prompts(model, "accept")[0]


def test_the_supervisor_steps_in_when_the_lone_worker_falls_short():
    work = [{"status": "partial", "result": "Canb"}, {"result": "Canberra"}]
    rounds = [then({"id": "s1", "worker": "writer"})]
    with ScriptedModel(work=work, round=rounds, judge=[MET], accept=[MET]) as model:
        result = signoff.run(
            QUESTION, team=Team(workers={"writer": Worker(attempts=1)}), model=model
        )
    assert (result.status, result.answer) == ("complete", "Canberra")


def test_a_steps_criteria_cost_no_judge_where_code_found_the_value_in_its_quote():
    first = plan(step("s1", "reader", items=["*"], criteria="A year."))
    model = ScriptedModel(plan=[first], round=[DONE])
    assert run(model, {"reader": safe(honest)}, items(3)).status == "complete"


def test_a_step_can_take_its_items_together_and_runs_once():
    briefs = []
    first = plan(step("join", items=["*"], together=True), acceptance=[])
    result = run(ScriptedModel(plan=[first], accept=[MET]), {"echo": noting(briefs)}, items(2))
    assert [[item.id for item in brief.items] for brief in briefs] == [["doc1", "doc2"]]
    assert (result.status, result.answer, result.coverage.accepted) == ("complete", "do join", 2)


def first_prompt(scope, workers, **options):
    model = ScriptedModel(plan=[plan(stop="I only looked.")])
    signoff.run("The goal.", scope, team=Team(workers=workers), model=model, **options)
    return prompts(model, "plan")[0]


def test_the_planner_sees_each_kind_of_item_and_each_workers_tools():
    scope = [Item(id=f"{n}.txt", text="A note.") for n in range(500)]
    scope.append(Item(id="sales.csv", text="day,amount\n" + "1,2\n" * 2000))
    finder = Worker(tools=[Tool(python=look_up, effects="none"), "files"])
    seen = first_prompt(scope, {"finder": finder, "writer": Worker(job="Writes.")})
    assert "sales.csv: 8,011 characters in 2,001 lines: day,amount ⏎ 1,2" in seen
    assert "481 items are not shown. In all there are 500 .txt, 1 .csv." in seen
    assert "(tools: look_up, list_files, search_files, read_file, write_file, edit_file)" in seen
    assert "writer: Writes. (tools: none)" in seen
    assert len(seen) < 3000


@pytest.mark.parametrize("public", [False, True])
def test_a_planner_that_can_send_words_to_the_web_is_not_shown_private_ones(public):
    scope = [Item(id="pay.csv", text="Ann earns 90,000.")]
    seen = first_prompt(scope, {"reader": Worker(), "surfer": Worker(tools=["web"])}, public=public)
    assert ("pay.csv: 17 characters" in seen, "90,000" in seen) == (True, public)


@pytest.mark.parametrize(
    "kit",
    [{"use": "files", "only": ["read_file"]}, {"use": "search", "url": None, "optional": True}],
)
def test_a_worker_with_nothing_to_work_with_is_off_the_roster(kit):
    workers = {"idle": Worker(tools=[kit]), "echo": checked(honest)}
    assert "idle" not in first_prompt([], workers)
    assert "idle" in first_prompt([write("a.txt", "A note.")], workers)
