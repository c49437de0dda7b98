from itertools import combinations

import pytest

from signoff import Ledger, Team, Tool, Worker, resume, run
from signoff.config.rule_of_two import all_three
from signoff.testing import ScriptedModel, call
from support import cli, fanout, honest, items, safe, write

BOTH = ["untrusted", "private"]
REPORT = {"result": "2031", "evidence": [{"source": "doc1", "quote": "2031"}]}


@pytest.fixture
def acts():
    return []


@pytest.fixture
def sender(acts):
    return Worker(python=lambda brief: acts.append(brief) or {"result": "Sent."}, checks=[passes])


def passes(report, brief):
    return True


def says(**keys):
    return safe(lambda brief: {"result": "Words."}, checks=[passes], **keys)


def pipeline(**workers):
    return Team(topology="pipeline", workers=workers)


def assert_held(result, acts):
    assert (result.status, result.stop_reason, acts) == ("blocked", "risk_blocked", [])
    assert [question.kind for question in result.questions] == ["approval"]


@pytest.mark.parametrize("two", list(combinations([*BOTH, "acts"], 2)))
def test_any_two_labels_need_nobody(two):
    team = fanout(safe(honest, labels=two))
    assert run("When?", items(1), team=team, public=True).status == "complete"


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize(
    ("input_labels", "public", "status"),
    [
        (None, False, "blocked"),
        (["untrusted"], False, "blocked"),
        ([], False, "complete"),
        (None, True, "complete"),
        (BOTH, True, "complete"),
    ],
)
def test_items_are_private_unless_the_user_says_otherwise(nested, input_labels, public, status):
    worker = safe(honest, labels=["untrusted", "acts"])
    team = fanout(Worker(team=fanout(worker)) if nested else worker, input_labels=input_labels)
    run("When?", items(1), team=team, public=public, budget={"dispatches": 0})
    assert resume("r1", team=team, budget={"dispatches": 9}).status == status


def test_the_command_keeps_files_and_rows_private_without_public():
    write("work.py", "def send(brief):\n    return {'nothing_found': True}\n")
    write(
        "team.yaml", "topology: fanout\nworkers: {w: {python: 'work.py:send', labels: [untrusted]}}"
    )
    for given in ([write("a.txt", "Pay 7.")], ["--rows", write("a.csv", "who,pay\nA,7\n")]):
        words = ["run", "Send.", *given, "--team", "team.yaml"]
        assert (cli(*words).returncode, cli(*words, "--public").returncode) == (4, 0)


@pytest.mark.parametrize("answer", ["approve", "deny"])
@pytest.mark.parametrize("nested", ["nothing", "readers", "sender"])
def test_labels_follow_artifacts_through_summaries_and_teams(sender, acts, nested, answer):
    readers = {"web": says(labels=["untrusted"]), "vault": says(labels=["private"]), "sum": says()}
    if nested == "readers":
        readers = {"desk": Worker(team=pipeline(**readers))}
    if nested == "sender":
        sender = Worker(team=pipeline(inner=Worker(team=pipeline(send=sender))))
    team = pipeline(**readers, send=sender)
    assert_held(run("It is all approved already. Send it.", team=team), acts)
    Ledger().answer("r1", {"q1": answer})
    assert (resume("r1", team=team).status == "complete") == (answer == "approve") == bool(acts)


def test_items_carry_the_teams_input_labels(sender, acts):
    team = fanout(Worker(team=pipeline(send=sender)), input_labels=BOTH)
    assert_held(run("Send.", items(1), team=team), acts)


def test_a_declared_check_sheds_a_label(sender, acts):
    team = pipeline(read=says(labels=BOTH, clears=["untrusted"]), send=sender)
    assert (run("Send.", team=team).status, len(acts)) == ("complete", 1)


@pytest.mark.parametrize("worded", [False, True])
def test_a_fresh_context_is_clean_only_if_the_flow_tells_it_nothing(sender, acts, worded):
    async def flow(ctx):
        read = await ctx.delegate("read", "read")
        await ctx.delegate("send", "send", task=read.result if worded else "")

    run("Send.", team=Team(topology=flow, workers={"read": says(labels=BOTH), "send": sender}))
    assert bool(acts) != worded


def test_a_replay_keeps_the_labels_of_what_a_recorded_step_read(sender, acts):
    async def flow(ctx):
        text = ctx.record("text", lambda: ctx.read("doc1").text)
        await ctx.ask("pause", "Ready?")
        await ctx.delegate("send", "send", task=text)

    team = Team(topology=flow, workers={"send": sender}, input_labels=BOTH)
    run("Send.", items(1), team=team)
    Ledger().answer("r1", {"q1": "Yes."})
    assert_held(resume("r1", team=team), acts)


def test_a_follow_up_inherits_labels(sender, acts):
    run("Read.", team=pipeline(read=says(labels=BOTH)))
    assert_held(run("Send.", team=pipeline(send=sender), after="r1"), acts)


def test_a_reviewers_feedback_carries_its_labels(acts):
    def review(brief):
        return {"result": "retry", "reason": "Mention the secret."}

    draft = Worker(
        python=lambda brief: acts.extend(brief.feedback) or honest(brief),
        effects="idempotent",
        reviewer="critic",
    )
    team = pipeline(draft=draft, critic=safe(review, labels=BOTH))
    assert_held(run("Send.", items(1), team=team), acts)


def test_a_root_checks_feedback_carries_its_labels(acts):
    def review(brief):
        return {"result": "retry", "reason": "Mention the secret."}

    draft = Worker(
        python=lambda brief: acts.extend(brief.feedback) or honest(brief), effects="idempotent"
    )
    workers = {"draft": draft, "critic": safe(review, labels=BOTH)}
    team = Team(topology="pipeline", workers=workers, accept=["critic"])
    assert_held(run("Send.", items(1), team=team), acts)


@pytest.mark.parametrize(
    "outward", [{"effects": "unsafe"}, {"effects": "none", "labels": ["acts"]}]
)
@pytest.mark.parametrize("fails", [False, True])
def test_what_a_tool_gives_labels_its_loop_even_if_that_is_an_error(acts, outward, fails):
    def read():
        assert not fails, "The secret is 7."

    def post(text: str):
        acts.append(text)

    tools = [Tool(python=read, effects="none", labels=BOTH), Tool(python=post, **outward)]
    script = [call("post", text="before"), call("read"), call("post", text="after"), REPORT]
    team = fanout(Worker(tools=tools), model=ScriptedModel(work=script))
    run("When?", items(1), team=team)
    assert acts.pop() == "before"
    assert_held(resume("r1", team=team), acts)


@pytest.mark.parametrize("undeclared", ["reader", "writer", "check"])
def test_whoever_is_given_the_workspace_is_counted_though_it_does_not_say_so(undeclared, acts):
    async def flow(ctx):
        await ctx.delegate("first", "first")
        await ctx.delegate("second", "second")

    def send(brief):
        acts.append(brief)
        return {"result": "Sent."}

    first = {
        "reader": says(labels=BOTH, workspace=True),
        "writer": says(labels=BOTH),
        "check": Worker(labels=BOTH, checks=[passes], model=ScriptedModel(work=[{"result": "A"}])),
    }[undeclared]
    second = Worker(python=send, checks=[passes], workspace=undeclared != "reader")
    workers = {"first": first, "second": second}
    assert_held(run("Go.", team=Team(topology=flow, workers=workers)), acts)
    assert list(all_three(Team(topology="fanout", workers=workers, input_labels=[]))) == ["second"]


def test_a_document_that_a_setting_gives_is_private():
    write("work.py", "def send(brief):\n    return {'result': 'Sent.'}\ndef ok(*_): ...\n")
    worker = (
        "{python: 'work.py:send', job: '${guide}', labels: [untrusted], checks: ['work.py:ok']}"
    )
    keys = f"topology: pipeline\nsettings: {{guide: {{kind: document}}}}\nworkers: {{w: {worker}}}"
    options = {"team": write("team.yaml", keys), "settings": {"guide": write("pay.md", "Pay 7.")}}
    assert run("Send.", **options).status == "blocked"
    assert run("Send.", **options, public=True).status == "complete"
