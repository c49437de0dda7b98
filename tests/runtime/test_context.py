"""A user's own flow, and each thing that it can ask of its Context."""

from itertools import count

import pytest
from pydantic import BaseModel
from topologies import cases
from topologies.cases import GOAL, ending, lying, model, opened, resume, run, saying, truthful

from signoff import Context, Ledger, SignoffError, Team, Tool, Worker
from signoff.core.chat import Reply
from support import events, honest, items, safe


def team(flow, **keys):
    workers = {"a": safe(truthful, job="Read."), "liar": safe(lying), "b": safe(saying("B"))}
    return Team(topology=flow, workers=workers, **keys)


class Pick(BaseModel):
    number: int


def test_the_public_surface():
    assert {name for name in vars(Context) if not name.startswith("_")} == {
        *("goal", "task", "team", "model", "items", "inputs", "read", "project"),
        *("delegate", "gather", "start", "first", "think", "call", "ask", "record"),
        *("propose", "leave_open", "stop", "news", "stop_unless_news", "track_records"),
    }


def test_a_flow_sees_what_its_team_was_given():
    seen = []

    async def inner(ctx):
        given = [one.result for one in ctx.inputs]
        seen.append((ctx.goal, ctx.task, ctx.items, ctx.read("doc2"), given, [*ctx.team.workers]))
        await ctx.delegate("read", "a", items=ctx.items)

    async def outer(ctx):
        earlier = await ctx.delegate("earlier", "b", items=["doc1"])
        await ctx.delegate("rest", "inner", task="The rest.", items=["doc2"], inputs=[earlier])

    workers = {"b": safe(saying("B")), "inner": Worker(team=team(inner))}
    result = run(Team(topology=outer, workers=workers), items(2))
    assert seen == [(GOAL, "The rest.", ["doc2"], items(2)[1], ["B"], ["a", "liar", "b"])]
    assert (result.status, opened(result)["rest#1/read"].inputs) == ("complete", ("root/earlier",))


def test_a_team_cannot_read_an_item_that_it_was_not_given():
    async def inner(ctx):
        return ctx.read("doc1").text

    async def outer(ctx):
        await ctx.delegate("rest", "inner", items=["doc2"])

    result = run(Team(topology=outer, workers={"inner": Worker(team=team(inner))}), items(2))
    assert "'doc1' is not an item of this team" in result.items[1].reason


def test_delegate_passes_its_terms_on_and_gives_an_outcome():
    briefs, got = [], []
    words = {"task": "Read.", "reason": "Why not.", "stop_when": "Soon.", "feedback": "Hurry."}

    async def flow(ctx):
        bad = await ctx.delegate("bad", "liar", items=["doc1"])
        good = await ctx.delegate(
            "good", "a", items=["doc1"], inputs=[bad], replaces=[bad], **words
        )
        got.extend((o.worker, o.status, o.result, o.covered, bool(o.artifact)) for o in (bad, good))
        return good

    workers = {"liar": safe(lying), "a": safe(lambda brief: briefs.append(brief) or honest(brief))}
    result = run(Team(topology=flow, workers=workers), items(1))
    assert (result.status, result.answer) == ("complete", "2031")
    assert briefs[0].model_dump(include={*words, "inputs"}) == words | {"inputs": []}
    assert got == [("liar", "failed", None, [], False), ("a", "complete", "2031", ["doc1"], True)]


@pytest.mark.parametrize(
    ("terms", "why"), [({"criteria": "A poem."}, "No rhyme."), ({"result": Pick}, "type")]
)
def test_a_task_is_held_to_its_criteria_and_its_type(terms, why):
    async def flow(ctx):
        return await ctx.delegate("one", "a", items=["doc1"], **terms)

    strict = model(judge=lambda _: {"met": False, "reason": "No rhyme."})
    assert why in run(team(flow), items(1), model=strict).items[0].reason


@pytest.mark.parametrize(
    ("step", "why"),
    [
        (lambda ctx: ctx.delegate("k", "lair"), "Did you mean 'liar'?"),
        (lambda ctx: ctx.delegate("k", "a", item=["doc1"]), "no argument 'item'"),
        (lambda ctx: ctx.delegate("k", "a", items="doc1"), "items=['doc1']"),
        (lambda ctx: ctx.delegate("k", "a", items=["doc9"]), "not an item of this team"),
        (lambda ctx: ctx.delegate("k", "a", purpose="answer"), "'work' or 'advice'"),
        (lambda ctx: ctx.think("k", "Hm?", system="Be brief."), "no argument 'system'"),
        (lambda ctx: ctx.gather([], quorum=0), "1 or more"),
        (lambda ctx: ctx.first("k", {}), "no job"),
        (lambda ctx: ctx.stop("satisfied", "Trust me."), "only the ledger signs off"),
    ],
)
def test_a_mistake_in_a_flow_is_explained(step, why):
    async def flow(ctx):
        await step(ctx)

    result = run(team(flow), items(1))
    assert ending(result) == ("failed", "error")
    assert why in result.reason


def test_a_key_names_one_step():
    async def flow(ctx):
        for item in ctx.items:
            await ctx.delegate("read", "a", items=[item])

    with pytest.raises(SignoffError, match="'read' is used twice"):
        run(team(flow), items(2))


def test_a_replay_that_takes_another_branch_is_stopped():
    names = iter("ab")

    async def flow(ctx):
        await ctx.delegate("read", next(names))
        await ctx.ask("go", "Go on?")

    with pytest.raises(SignoffError, match="no longer fits"):
        resume(run(team(flow)), team(flow))


def test_think_gives_text_or_a_checked_answer():
    def even(pick):
        if pick.number % 2:
            raise ValueError("it must be even")

    async def flow(ctx):
        word = await ctx.think("word", "A word?", instructions="Be brief.")
        pick = await ctx.think("pick", "A long one?", Pick, check=even, shorter="Short?")
        return f"{word} {pick.number}"

    picks = [Reply(finish="overflow"), {"number": 1}, {"number": 2}]
    with model(text=["Two:"], pick=picks) as scripted:
        result = run(team(flow), model=scripted)
    assert (result.answer, result.checked_by) == ("Two: 2", ["code", "model"])
    assert cases.shown(scripted.requests[0]) == "Be brief.\nA word?"
    assert cases.shown(scripted.requests[2]) == "Short?"
    assert "it must be even" in cases.shown(scripted.requests[3])


def test_call_record_and_think_happen_once_and_ask_waits_for_a_person():
    numbers = count()

    async def flow(ctx):
        called = await ctx.call("add", lambda more: next(numbers) + more, more=10)
        recorded = ctx.record("clock", lambda: next(numbers))
        thought = await ctx.think("word", "A word?")
        return [called, recorded, thought, await ctx.ask("name", "Your name?")]

    result = run(team(flow), model=model(text=["Hm."]))
    assert [question.text for question in result.questions] == ["Your name?"]
    Ledger().answer(result.run, {"q1": "Ada"})
    assert resume(result, team(flow)).answer == [10, 1, "Hm.", "Ada"]


def test_a_call_that_fails_raises_in_the_flow():
    async def flow(ctx):
        try:
            await ctx.call("divide", lambda: 1 / 0)
        except RuntimeError as error:
            return str(error)

    assert "ZeroDivisionError" in run(team(flow)).answer


def test_what_a_record_read_still_gates_the_flow_after_a_resume():
    sent = []

    async def flow(ctx):
        text = ctx.record("text", lambda: ctx.read("doc1").text)
        await ctx.ask("pause", "Go on?")
        await ctx.call("send", Tool(python=lambda text: sent.append(text)), text=text)

    labelled = team(flow, input_labels=["untrusted", "private"])
    result = run(labelled, items(1))
    Ledger().answer(result.run, {"q1": "Yes."})
    assert (ending(resume(result, labelled)), sent) == (("blocked", "risk_blocked"), [])


def test_propose_gives_feedback_and_a_trial_is_not_held_against_the_flow():
    def long_enough(draft):
        assert len(draft.answer) > 3, "Longer."

    async def flow(ctx, trial):
        answer = "a"
        while feedback := await ctx.propose(answer, answer, trial=trial):
            answer += feedback[0]

    async def trying(ctx):
        await flow(ctx, trial=True)

    async def insisting(ctx):
        await flow(ctx, trial=False)

    result = run(team(trying, accept=[long_enough]))
    assert (result.status, result.answer) == ("complete", "aLLL")
    assert run(team(insisting, accept=[long_enough])).stop_reason == "root_check_failed"


def test_stop_ends_the_run_with_its_work_and_what_was_left_open():
    async def flow(ctx):
        await ctx.delegate("read", "a", items=ctx.items)
        ctx.leave_open("doubt", "The ink is faint.")
        ctx.stop("stalled", "I am lost.")

    result = resume(run(team(flow), items(1)), team(flow))
    assert (ending(result), result.reason) == (("partial", "stalled"), "I am lost.")
    assert result.unresolved == ["The ink is faint."]
    assert len(events(result, "left_open")) == 1


def test_a_flow_that_gave_up_goes_on_once_there_is_news():
    async def flow(ctx):
        before = ctx.news("before")
        ctx.stop_unless_news("help", before, "stalled", "I need a hint.")
        return [before.notes, before.budget_left["dispatches"], ctx.news("after").notes]

    result = run(team(flow), budget={"dispatches": 7})
    assert resume(result, team(flow)).stop_reason == "stalled"
    Ledger().note(result.run, "Look up.")
    assert resume(result, team(flow)).answer == [[], 7, ["Look up."]]


def test_track_records_count_attempts_at_work():
    async def flow(ctx):
        bad = await ctx.delegate("bad", "liar", items=["doc1"])
        await ctx.delegate("good", "a", items=["doc1"], replaces=[bad])
        await ctx.delegate("hint", "b", purpose="advice")
        return {name: [r.accepted, r.rejected] for name, r in ctx.track_records("so far").items()}

    assert run(team(flow), items(1)).answer == {"a": [1, 0], "liar": [0, 3], "b": [0, 0]}


@pytest.mark.parametrize("way", ["record", "call", "answer"])
def test_a_value_that_could_not_be_read_again_is_refused_and_the_run_still_opens(way):
    def huge():
        return 10**5000

    async def flow(ctx):
        if way == "call":
            return await ctx.call("number", Tool(python=huge, effects="none"))
        return ctx.record("number", huge) if way == "record" else huge()

    result = run(team(flow))
    assert result.stop_reason == "error" and "too long a number" in result.reason
    assert Ledger().details(result.run).records == {}


def test_what_a_tool_yields_is_kept_whole():
    def years():
        yield from (2031, 2032)

    async def flow(ctx):
        return await ctx.call("years", Tool(python=years, effects="none"))

    assert run(team(flow)).answer == [2031, 2032]
