"""Each finding on a real run that shows it, and its absence from one that nearly does."""

import asyncio
import json
import shlex
from itertools import count, repeat

import pytest
from compatibility.fixtures import FIXTURES
from compatibility.scenarios import RUN
from outputs import leases

import signoff
from signoff import Item, Ledger, Team, Tool, Worker
from signoff.core.chat import Reply
from signoff.models.base import ModelError
from signoff.testing import ScriptedModel, call
from support import DONE, MET, cli, fanout, honest, items, safe, write

GOING = {"satisfied": False, "looping": False, "progress": True}
NOT_MET = {"met": False, "reason": "It does not rhyme."}
QUOTED = {"result": "2031", "evidence": [{"source": "doc1", "quote": "Lease 1 ends in 2031."}]}
IN_QUOTE = {"confirm": ["in_quote"]}
UNVERIFIED = "no_or_incomplete_verification"


def explained(team, scope=(), **options):
    return Ledger().explain(signoff.run("The goal.", scope, team=team, **options).run)


def names(explanation):
    return [finding.name for finding in explanation.findings]


def found(explanation, name):
    (finding,) = (one for one in explanation.findings if one.name == name)
    return finding


def shown(explanation, finding):
    """The events that it points at."""
    by_number = {entry.seq: entry.event for entry in Ledger().events(explanation.run)}
    return [by_number[number] for number in finding.events]


def types(explanation, finding):
    return [event.type for event in shown(explanation, finding)]


def lying(brief):
    return honest(brief) | {"evidence": [{"source": brief.items[0].id, "quote": "Made up."}]}


def citing_no_source(brief):
    return honest(brief) | {"evidence": [{"source": "elsewhere", "quote": "Lease"}]}


def broken(*_):
    raise OSError("the disk is on fire")


def checked(function, **keys):
    return safe(function, **{"checks": [lambda report, brief: True], "attempts": 1} | keys)


def alone(worker, **keys):
    return Team(topology="pipeline", workers={"poet": worker}, **keys)


def test_a_clean_run_says_so():
    said = explained(fanout(safe(honest)), items(2))
    assert (said.status, said.findings, said.next) == ("complete", [], None)
    assert said.summary.endswith("2 of 2 items accepted. The ledger shows nothing wrong.")


# Attempts


async def slow(brief):
    await asyncio.sleep(60)


@pytest.mark.parametrize(
    ("work", "keys", "name", "change"),
    [
        (lying, {}, "disobey_task_specification", "word for word"),
        (honest, {"result": {"type": "integer"}}, "disobey_task_specification", "`result`"),
        (lambda _: "2031", {}, "disobey_task_specification", "`result`"),
        (lambda _: {"result": "2031"}, {}, "disobey_task_specification", "`evidence`"),
        (lambda _: QUOTED | {"covered": []}, {}, "premature_termination", "less to do"),
        (lambda _: {"result": ""}, {}, "disobey_task_specification", "`result`"),
        (lambda _: {"status": "done"}, {}, "disobey_task_specification", "`result`"),
        (lambda _: {"handoff": "nobody"}, {}, "disobey_task_specification", "`result`"),
        (citing_no_source, {}, "disobey_task_specification", "word for word"),
        (lambda _: QUOTED | {"result": "1999"}, IN_QUOTE, "not_confirmed", "`confirm`"),
        (broken, {}, "worker_crashed", "`python`"),
        (lambda _: {"status": "failed", "reason": "No date."}, {}, "worker_gave_up", "lacks"),
        (slow, {"timeout": 0.01}, "timeout", "`timeout`"),
        (honest, {"checks": [broken]}, "check_crashed", "`checks`"),
        (honest, {"checks": [lambda *_: False]}, "check_failed", "`attempts`"),
    ],
)
def test_a_rejection_is_named_for_what_was_wrong(work, keys, name, change):
    said = explained(fanout(safe(work, attempts=1, **keys)), items(1))
    (finding,) = said.findings
    assert (finding.name, finding.cause) == (name, True)
    assert change in finding.change
    assert "reader" in finding.facts and "doc1" in finding.facts
    assert shown(said, finding)[0].verdict.feedback in finding.facts
    assert f"signoff waive {said.run} doc1 REASON" in said.next


@pytest.mark.parametrize(
    ("program", "name"),
    [("false", "worker_crashed"), ("true", "disobey_task_specification")],
)
def test_a_command_that_fails_or_prints_no_report(program, name):
    worker = Worker(command=[program], sandbox=False, effects="none", attempts=1)
    assert names(explained(fanout(worker), items(1))) == [name]


def test_an_answer_that_a_second_reader_did_not_confirm():
    team = fanout(safe(lambda _: QUOTED, confirm=["second_reader"], attempts=1))
    model = ScriptedModel(confirm=[{"result": "1999"}])
    assert names(explained(team, items(1), model=model)) == ["not_confirmed"]


def test_a_reviewer_that_gave_no_verdict():
    workers = {"reader": safe(honest, reviewer="critic", attempts=1), "critic": checked(broken)}
    assert "check_crashed" in names(explained(Team(topology="fanout", workers=workers), items(1)))


def test_a_fault_that_a_retry_fixed_is_no_cause():
    said = explained(fanout(safe(lambda b: (lying if b.attempt == 1 else honest)(b))), items(1))
    assert [(one.mast, one.cause) for one in said.findings] == [("FM-1.1", False)]
    assert said.next is None


def test_a_waived_item_is_no_cause():
    said = explained(fanout(safe(broken, attempts=1)), items(1))
    Ledger().waive(said.run, "doc1", "Not needed.")
    said = Ledger().explain(said.run)
    assert not found(said, "worker_crashed").cause
    assert names(said)[0] == "awaits_resume"


def test_many_failures_make_a_short_answer():
    said = explained(fanout(safe(lying, attempts=1)), items(150))
    (finding,) = said.findings
    assert (finding.count, len(finding.events)) == (150, 10)
    assert "and 147 more" in finding.facts
    assert len(said.model_dump_json()) < 1200


def test_a_nested_team_s_failure_is_told_once_and_where_it_happened():
    said = explained(fanout(Worker(team=fanout(safe(broken, attempts=1)))), items(1))
    (finding,) = said.findings
    assert (finding.name, finding.count, finding.cause) == ("worker_crashed", 1, True)
    assert "reader.reader" in finding.facts


def test_an_unsafe_worker_that_was_not_retried():
    said = explained(fanout(Worker(python=broken)), items(1))
    assert names(said) == ["worker_crashed", "unsafe_not_retried"]
    assert "`effects: none`" in said.findings[1].change


def test_the_same_report_again_is_a_repetition_and_another_one_is_not():
    said = explained(fanout(safe(lying)), items(1))
    assert names(said) == ["disobey_task_specification", "step_repetition"]
    assert said.findings[1].count == 2
    varied = explained(fanout(safe(lambda b: lying(b) | {"result": b.attempt})), items(1))
    assert names(varied) == ["disobey_task_specification"]


@pytest.mark.parametrize("heeds", [False, True])
def test_a_reviewer_that_is_ignored(heeds):
    def write_(brief):
        return QUOTED | {"result": f"draft {brief.attempt * heeds}"}

    critic = safe(lambda _: {"result": "retry", "reason": "Give the month."})
    workers = {"reader": safe(write_, reviewer="critic", attempts=2), "critic": critic}
    said = explained(Team(topology="fanout", workers=workers), items(1))
    assert names(said) == ["review_failed", *["ignored_other_agents_input"] * (not heeds)]


@pytest.mark.parametrize(("left", "times"), [("Which year's rates?", 1), ("No month is given.", 0)])
def test_a_question_that_was_left_in_a_report(left, times):
    said = explained(fanout(safe(lambda _: QUOTED | {"unresolved": [left]})), items(1))
    assert names(said) == ["fail_to_ask_for_clarification"] * times


# A model's tool loop


def look(word: str) -> str:
    """Look a word up."""
    if word == "bad":
        raise KeyError(word)
    return f"{word} is known."


def change(word: str) -> str:
    """Change something."""
    return "Changed."


def tool_loop(*replies, **keys):
    tools = [Tool(python=look, effects="none"), Tool(python=change, effects="idempotent")]
    team = fanout(Worker(tools=tools, attempts=1, **keys))
    return explained(team, items(1), model=ScriptedModel(work=replies))


def test_a_repeated_tool_call():
    a, b = call("look", word="a"), call("look", word="b")
    said = tool_loop(a, b, a, QUOTED)
    assert names(said) == ["step_repetition"]
    assert 'look({"word":"a"})' in said.findings[0].facts
    steps = [event.step[-6:] for event in shown(said, said.findings[0])]
    assert steps == ["call-1", "call-3"]
    assert names(tool_loop(a, call("change", word="a"), a, QUOTED)) == []


def test_a_tool_that_fails():
    assert names(tool_loop(call("look", word="bad"), QUOTED)) == ["tool_failed"]


def test_a_loop_that_never_reports():
    said = tool_loop(call("look", word="a"), call("look", word="b"), max_turns=2)
    assert names(said) == ["unaware_of_termination_conditions"]
    assert "`max_turns`" in said.findings[0].change


def test_history_that_was_dropped_differs_from_a_source_that_never_fitted():
    full = Reply(finish="overflow")
    said = tool_loop(call("look", word="a"), call("look", word="b"), full, QUOTED)
    assert names(said) == ["loss_of_conversation_history"]
    assert names(tool_loop(full)) == ["context_overflow"]


def test_replies_that_are_cut_off_or_malformed():
    assert names(tool_loop(*[Reply(finish="length")] * 3)) == ["reply_cut_off"]
    assert names(tool_loop(*["No JSON."] * 3)) == ["disobey_task_specification"]


def test_nothing_found_without_looking():
    model = ScriptedModel(work=[{"nothing_found": True}])
    worker = Worker(tools=[Tool(python=look, effects="none")], attempts=1)
    assert names(explained(alone(worker), model=model)) == ["premature_termination"]


# Verification


def poem(**keys):
    model = ScriptedModel(work=repeat({"result": "Roses."}), judge=repeat(MET), accept=repeat(MET))
    return explained(alone(Worker(**keys.pop("worker", {})), **keys), model=model)


def test_work_that_only_its_own_model_checked_is_flagged_on_a_complete_run():
    said = poem()
    assert (said.status, names(said)) == ("complete", [UNVERIFIED] * 3)
    words = ["a model's word alone", "the model that wrote it", "helped to write it"]
    assert all(word in one.facts for word, one in zip(words, said.findings, strict=True))


def test_each_change_that_it_names_removes_its_finding():
    other = ScriptedModel({"name": "other"}, judge=repeat(MET), accept=repeat(MET))
    (left,) = poem(judge_model=other).findings
    assert "a model's word alone" in left.facts
    assert poem(worker={"checks": [lambda *_: True]}, accept=[lambda _: True]).findings == []


def test_a_reviewer_on_the_writer_s_model():
    model = ScriptedModel(work=[QUOTED, {"result": "ship"}])
    team = Team(topology="fanout", workers={"reader": Worker(reviewer="two"), "two": Worker()})
    said = explained(team, items(1), model=model)
    assert "the model that wrote it" in found(said, UNVERIFIED).facts


@pytest.mark.parametrize("revised", [False, True])
def test_a_judge_that_contradicts_itself(revised):
    worker = safe(lambda brief: {"result": f"Roses {brief.attempt * revised}."})
    said = explained(alone(worker), model=ScriptedModel(judge=[NOT_MET, MET]))
    assert ("incorrect_verification" in names(said)) is not revised


def test_an_answer_that_a_judge_passed_and_code_refused():
    def refusing(worker):
        team = alone(worker, accept=[lambda _: False], attempts=1)
        return explained(team, model=ScriptedModel(judge=[MET]))

    said = refusing(safe(lambda _: {"result": "Roses."}))
    assert (names(said)[0], said.findings[0].cause) == ("premature_termination", True)
    assert types(said, found(said, "incorrect_verification")) == ["attempt_judged", "root_checked"]
    assert names(refusing(checked(lambda _: {"result": "Roses."}))) == ["premature_termination"]


# The supervisor


def step(id="s1", worker="echo"):
    return {"id": id, "worker": worker, "task": "Say it."}


def supervised(verdicts, worker="echo", facts=None, **keys):
    workers = {"echo": checked(lambda brief: {"result": brief.task}), "broken": checked(broken)}
    plan = {"steps": [step(worker=worker)], "facts": facts or {}}
    model = ScriptedModel(plan=repeat(plan), round=verdicts)
    return explained(Team(workers=workers, replans=0, **keys), model=model)


def test_a_supervisor_that_does_well_has_no_findings_though_it_guessed():
    assert supervised([DONE], facts={"guessed": ["It is 2025."]}).findings == []


def test_a_done_that_is_refused_while_work_is_open():
    said = supervised(repeat(DONE), "broken", stalls=1)
    assert names(said) == ["stalled", "worker_crashed", "premature_termination"]
    rounds = shown(said, said.findings[2])
    assert [Ledger().content(one.value)["satisfied"] for one in rounds] == [True, True]


def test_a_supervisor_that_never_says_done():
    said = supervised(repeat(GOING), facts={"guessed": ["It is 2025."]})
    assert names(said) == ["unaware_of_termination_conditions", "fail_to_ask_for_clarification"]
    assert "It is 2025." in said.findings[1].facts


def test_work_that_led_nowhere_is_a_derailment_unless_it_failed():
    idle = GOING | {"progress": False}
    assert names(supervised([idle, DONE])) == ["task_derailment"]
    assert names(supervised([idle], "broken", stalls=0)) == ["stalled", "worker_crashed"]


def test_a_supervisor_that_repeats_itself():
    assert names(supervised([GOING | {"looping": True}, DONE])) == ["step_repetition"]
    said = supervised([GOING | {"next": [step("s2")]}, DONE])
    assert types(said, found(said, "step_repetition")) == ["attempt_judged", "task_opened"]


def test_a_leader_with_no_usable_reply():
    assert names(supervised(repeat("Hmm."))) == ["disobey_task_specification"]


@pytest.mark.parametrize("rounds", [None, 1])
def test_work_that_is_handed_round(rounds):
    workers = {a: safe(lambda _, to=b: {"handoff": to}) for a, b in ("ab", "ba")}
    team = Team(topology="handoff", workers=workers, rounds=rounds)
    assert names(explained(team)) == ["step_repetition"]


def test_a_team_that_is_stopped_by_its_rounds_with_nothing_open():
    drafts = count()
    writing = {
        name: checked(lambda _: {"result": next(drafts)}, watches=[other])
        for name, other in ("ab", "ba")
    }
    board = explained(Team(topology="blackboard", workers=writing, rounds=2))
    assert names(board) == names(supervised(repeat(GOING), rounds=1))
    assert names(board) == ["unaware_of_termination_conditions"]


# Stops


def test_the_stop_comes_first_and_is_gone_after_the_change_that_it_names():
    team = fanout(safe(lambda b: (lying if b.attempt == 1 else honest)(b)), concurrency=1)
    said = explained(team, items(2), budget={"dispatches": 3})
    assert names(said) == ["budget", "disobey_task_specification"]
    assert f"signoff resume {said.run} --budget dispatches=N" in said.findings[0].change
    assert types(said, said.findings[0]) == ["run_stopped"]
    signoff.resume(said.run, team=team, budget={"dispatches": 4})
    assert names(Ledger().explain(said.run)) == ["disobey_task_specification"]


def test_a_worker_s_budget_and_the_clock():
    said = explained(fanout(safe(honest, budget={"dispatches": 1})), items(2))
    assert "that worker's `budget`" in found(said, "budget").change
    said = explained(fanout(safe(slow)), items(1), budget={"seconds": 0.05})
    assert "--budget seconds=N" in found(said, "timeout").change


def test_an_outage_is_the_cause_until_the_model_is_back():
    def down(request):
        raise ModelError("The server said 503.", fatal=True)

    team = fanout(Worker())
    said = explained(team, items(1), model=ScriptedModel(work=down))
    assert [(one.name, one.cause) for one in said.findings] == [("outage", True)]
    signoff.resume(said.run, team=team, model=ScriptedModel(work=[QUOTED]))
    assert [(one.name, one.cause) for one in Ledger().explain(said.run).findings] == [
        ("outage", False)
    ]


def test_a_question_from_open_to_denied():
    team = fanout(safe(honest, approval=True))
    said = explained(team, items(1))
    assert names(said) == ["open_question"]
    assert f"signoff answer {said.run} q1 approve|deny" in said.findings[0].change
    Ledger().answer(said.run, {"q1": "deny"})
    assert names(Ledger().explain(said.run))[0] == "awaits_resume"
    signoff.resume(said.run, team=team)
    said = Ledger().explain(said.run)
    assert [(one.name, one.cause) for one in said.findings] == [("denied", True)]
    assert types(said, said.findings[0]) == ["question_asked", "question_answered"]


@pytest.mark.parametrize(("act", "name"), [("cancel", "canceled"), ("takeover", "taken_over")])
def test_a_person_s_stop(act, name):
    said = explained(fanout(safe(honest, approval=True)), items(1))
    getattr(Ledger(), act)(said.run)
    assert names(Ledger().explain(said.run))[0] == name


def test_a_live_run_has_not_died_and_a_fork_that_nobody_drives_has():
    seen = []

    def work(brief):
        seen.append(Ledger().explain("r"))
        return honest(brief)

    explained(fanout(safe(work)), items(1), id="r")
    assert (seen[0].status, seen[0].findings) == ("running", [])
    assert names(Ledger().explain(Ledger().fork("r", at=2))) == ["interrupted"]


def test_a_run_whose_process_was_told_to_stop():
    async def work(brief):
        going.cancel()
        await slow(brief)

    async def until_interrupted():
        nonlocal going
        team = fanout(safe(work))
        going = asyncio.ensure_future(signoff.arun("The goal.", items(1), team=team, id="r"))
        await asyncio.wait([going])

    going = None
    asyncio.run(until_interrupted())
    said = Ledger().explain("r")
    assert (names(said), types(said, said.findings[0])) == (["interrupted"], ["run_stopped"])


@pytest.mark.parametrize(("on", "times"), [("doc1", 0), ("doc2", 1)])
def test_a_note_that_reached_nobody(on, times):
    async def work(brief):
        if brief.items[0].id == on:
            Ledger().note("r", "Use the 2025 rates.")
        return honest(brief)

    said = explained(fanout(safe(work), concurrency=1), items(2), id="r")
    assert names(said) == ["unread_note"] * times


def test_inputs_that_nobody_could_read_or_was_given(tmp_path):
    write("a.txt", "Lease 1 ends in 2031.")
    (tmp_path / "b.txt").write_bytes(b"\x00\x01\x02")
    said = explained(fanout(safe(honest)), ["a.txt", "b.txt"])
    assert "b.txt" in found(said, "unreadable_file").facts
    assert names(said) == ["unreadable_file"]
    assert names(explained(fanout(safe(honest), route={"doc1": "reader"}), items(2))) == [
        "unassigned_item"
    ]


def test_work_that_a_quorum_called_off():
    async def work(brief):
        return honest(brief) if brief.items[0].id == "doc1" else await slow(brief)

    assert names(explained(fanout(safe(work), quorum=1), items(2))) == ["called_off"]


def test_code_that_crashes_or_stops_the_run():
    async def raising(ctx):
        broken()

    async def stopping(ctx):
        ctx.stop("error", "No {file} may change.")

    workers = {"reader": safe(honest)}
    assert names(explained(Team(topology=raising, workers=workers))) == ["flow_crashed"]
    said = explained(Team(topology=stopping, workers=workers))
    assert "No {file} may change." in found(said, "stopped").facts
    assert names(explained(fanout(safe(honest), accept=[broken]), items(1))) == ["check_crashed"]


# Codes, not wording


def test_a_worker_with_a_space_in_its_name_gets_the_advice_for_its_own_budget():
    workers = {"lease reader": safe(honest, budget={"dispatches": 1})}
    said = explained(Team(topology="fanout", workers=workers), items(2))
    assert said.findings[0].name == "budget"
    assert "Raise `dispatches` above 1 in that worker's `budget`" in said.findings[0].change


def test_a_users_check_that_sounds_like_one_of_ours_is_still_the_users():
    def signed(report, brief):
        raise AssertionError("There is no evidence that the lease was signed.")

    said = explained(fanout(checked(honest, checks=[signed])), items(1))
    assert names(said) == ["check_failed"]


@pytest.mark.parametrize("reason", ["It timed out after lunch.", "Handed to legal.", "KeyError: 3"])
def test_a_worker_that_gives_up_in_our_words_has_only_given_up(reason):
    work = safe(lambda _: {"status": "failed", "reason": reason}, attempts=1)
    assert names(explained(fanout(work), items(1))) == ["worker_gave_up"]


def test_a_flow_that_stops_in_our_words_has_only_stopped():
    async def flow(ctx):
        ctx.stop("error", "The team no longer fits in the van.")

    assert names(explained(Team(topology=flow, workers={"reader": safe(honest)}))) == ["stopped"]


def test_a_rejection_of_format_1_is_shown_unclassified():
    (old,) = (one for one in FIXTURES if str(one) == "format-1/partial")
    ledger = Ledger(old.load_sqlite("old.db"))
    said = ledger.explain(RUN)
    assert [one.name for one in said.findings if one.cause] == ["not_accepted"]
    by_number = {entry.seq: entry.event for entry in ledger.events(RUN)}
    texts = [by_number[number].verdict.feedback for number in said.findings[0].events]
    assert any(text in said.findings[0].facts for text in texts)
    assert f"signoff waive {RUN} --ledger old.db" in said.next


def test_a_run_of_format_1_whose_gaps_are_waived_waits_for_a_resume():
    (old,) = (one for one in FIXTURES if str(one) == "format-1/partial")
    ledger = Ledger(old.load_sqlite("old.db"))
    for item in ledger.result(RUN).items:
        if item.status != "accepted":
            ledger.waive(RUN, item.id, "Not needed.")
    assert ledger.result(RUN).reason == "All that it lacked is waived, and it waits to be resumed."


# The command


def test_a_suggested_command_finds_the_run_in_its_own_ledger():
    team, ledger = fanout(safe(honest)), "my runs.db"
    signoff.run("Go.", items(2), team=team, id="r", ledger=ledger, budget={"dispatches": 1})
    (finding,) = Ledger(ledger).explain("r").findings
    assert "`signoff resume r --ledger 'my runs.db' --budget dispatches=N`" in finding.change

    signoff.run("Go.", items(1), team=fanout(safe(lying)), id="s", ledger=ledger)
    _, *waive = shlex.split(Ledger(ledger).explain("s").next.split("`")[1])
    assert cli(*waive).returncode == 0
    assert names(Ledger(ledger).explain("s"))[0] == "awaits_resume"


def test_the_command_prints_text_as_text_and_json():
    def shouting(brief):
        raise OSError("\x1b[2J[bold]fire")

    signoff.run("Go.", items(1), team=fanout(safe(shouting)), id="r", ledger="other.db")
    done = cli("explain", "r", "--ledger", "other.db")
    assert done.returncode == 0
    assert "Cause: worker crashed" in done.stdout
    assert "[bold]fire" in done.stdout and "\x1b" not in done.stdout
    assert "signoff show r --events --ledger other.db" in done.stdout
    done = cli("explain", "r", "--ledger", "other.db", "--json")
    assert json.loads(done.stdout) == Ledger("other.db").explain("r").model_dump()
    with pytest.raises(signoff.SignoffError, match="no run 'x'"):
        Ledger("other.db").explain("x")


def test_a_value_that_its_quote_does_not_show_and_an_unread_page_are_each_a_cause():
    said = Ledger().explain(leases.run().run)
    assert said.summary == "1 of 3 items accepted."
    assert [one.name for one in said.findings if one.cause] == ["unsupported", "unreadable_file"]
    assert "scan.pdf (page 2)" in found(said, "unreadable_file").facts
    assert "waive r1 --unread REASON" in found(said, "unreadable_file").change
    Ledger().waive_unread("r1", "It is blank.")
    said = Ledger().explain("r1")
    assert (said.summary, "unreadable_file" in names(said)) == ("2 of 3 items accepted.", False)


def test_an_answer_that_a_second_look_finds_was_missed():
    stated = {"found": {"result": {"kind": "stated", "quote": "ends in 2031"}}}
    model = ScriptedModel(work=[{"nothing_found": True}], search=[stated])
    said = explained(fanout(Worker(attempts=1)), items(1), model=model)
    assert names(said)[0] == "missed_value"
    assert "a second look found an answer" in said.findings[0].facts


def test_a_figure_that_no_quote_has_is_unfounded():
    report = QUOTED | {"result": "The lease, at $530 a month, ends in 2031."}
    said = explained(fanout(Worker(attempts=1)), items(1), model=ScriptedModel(work=[report]))
    assert names(said)[0] == "unfounded_figure"


def test_parts_that_give_different_values_disagree():
    def read(request):
        shown = request.messages[1].text.rpartition("<item")[2]
        if len(shown) > 2500:
            return Reply(finish="overflow")
        year = next((y for y in (2031, 2032) if f"ends in {y}" in shown), None)
        evidence = [{"source": "long", "field": "end", "quote": f"It ends in {year}."}]
        return {"result": {"end": year}, "evidence": evidence} if year else {"nothing_found": True}

    long = Item(
        id="long", text=f"It ends in 2031.\n{'The walls are white. ' * 200}\nIt ends in 2032."
    )
    model = ScriptedModel(work=read)
    result = signoff.run("When?", [long], fields=["end:integer"], model=model)
    assert names(Ledger().explain(result.run))[0] == "parts_disagree"
