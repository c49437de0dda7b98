"""An answer that a model wrote from sources has no figure from nowhere, and keeps its citations."""

import re

import pytest

import signoff
from signoff import Item, Team, Worker
from signoff.testing import ScriptedModel
from support import MET, events, safe

BILLS = [Item(id="a", text="The fee is $100."), Item(id="b", text="The deposit is $250.")]


def reader(brief):
    [item] = brief.items
    return {"result": item.text, "evidence": [{"source": item.id, "quote": item.text}]}


def editor(*replies):
    """A and B in a reply stand for the ids of the first and the second input."""
    rest = iter(replies)

    def work(request):
        first, second = re.findall(r'<input id="(.*?)"', request.messages[1].text)[:2]
        reply = next(rest, replies[-1])
        reply = {"result": reply} if isinstance(reply, str) else reply
        text = reply["result"].replace("[A", f"[{first}").replace("B]", f"{second}]")
        return reply | {"result": text}

    return ScriptedModel(work=work, accept=lambda _: MET)


def integrated(model, items=BILLS, integrator=None, topology="fanout"):
    workers = {"reader": safe(reader), "editor": integrator or Worker(job="You join findings.")}
    team = Team(topology=topology, workers=workers, integrator="editor")
    return signoff.run("What is due by 30 September?", items, team=team, model=model)


def rejections(result, kind="attempt_judged"):
    return [event.verdict for event in events(result, kind) if not event.verdict.accepted]


@pytest.mark.parametrize(
    "reply",
    [
        "By 30 September: $100 [A] + $250 [B] = $350.",
        "There are 2 bills: $100 and $250 [A, B].",
        {"result": "It is $350 in all [A] [B].", "formulas": ["100 + 250 = 350"]},
    ],
)
def test_a_right_answer_is_accepted_at_once(reply):
    result = integrated(editor(reply))
    assert (result.status, rejections(result)) == ("complete", [])


@pytest.mark.parametrize(
    ("reply", "code", "feedback"),
    [
        ("$100 + $250 = $530 [A] [B]", "unfounded_figure", "it comes to 350."),
        ("It is $350 in all [A] [B].", "unfounded_figure", "$350 is not in the evidence"),
        ("The fee is $250 [A]. The deposit is $100 [B].", "unfounded_figure", "cite the input"),
        ("The fee is $100 [root/ghost].", "false_quote", "cites [root/ghost]"),
    ],
)
def test_a_wrong_answer_goes_back_with_what_is_wrong(reply, code, feedback):
    result = integrated(editor(reply, "$100 [A] + $250 [B] = $350"))
    [verdict] = rejections(result)
    assert (verdict.code, feedback in verdict.feedback) == (code, True)
    assert (result.status, result.answer.endswith("= $350")) == ("complete", True)


def test_a_wrong_sum_that_stays_is_never_signed_off():
    result = integrated(editor("$100 + $250 = $530 [A] [B]"))
    assert result.status == "partial"
    assert "530" not in result.answer


def test_results_that_agree_may_be_counted():
    many = [Item(id=chr(97 + n), text="Paid." if n < 14 else "Open.") for n in range(23)]
    assert integrated(editor("Of 23, 14 are paid [A] and 9 open [B]."), many).status == "complete"
    assert integrated(editor("Of 23, 15 are paid [A] and 8 open [B]."), many).status == "partial"


def test_an_item_whose_id_is_a_date_may_be_named():
    days = [Item(id="2024-05-01", text="Paid."), Item(id="2024-05-02", text="Open.")]
    assert integrated(editor("1 May 2024 is paid [A], and not [B]."), days).status == "complete"


def test_an_integrator_that_is_a_function_may_work_out_any_figure():
    result = integrated(ScriptedModel(), integrator=safe(lambda brief: {"result": "It is $350."}))
    assert (result.status, result.answer) == ("complete", "It is $350.")


def test_an_answer_from_memory_is_not_held_to_sources():
    async def recall(ctx):
        await ctx.delegate("a", "scout")

    replies = [{"result": "Oslo is old."}, {"result": "Oslo is old. It was founded in 1040."}]
    model = ScriptedModel(work=replies, judge=[MET], accept=[MET])
    workers = {"scout": Worker(job="You recall."), "editor": Worker(job="You join findings.")}
    team = Team(topology=recall, workers=workers, integrator="editor")
    assert signoff.run("Tell me of Oslo.", team=team, model=model).status == "complete"


def written_by_a_flow(*replies, prompt="Add them up.", ending=""):
    async def flow(ctx):
        await ctx.gather(ctx.delegate(item, "reader", items=[item]) for item in ctx.items)
        feedback = ""
        for number in range(len(replies)):
            answer = await ctx.think(f"write {number}", f"{prompt} {feedback}") + ending
            if not (feedback := await ctx.propose(f"done {number}", answer)):
                break
        return answer

    model = ScriptedModel(text=replies, accept=lambda _: MET)
    team = Team(topology=flow, workers={"reader": safe(reader)})
    return signoff.run("What is due?", BILLS, team=team, model=model)


def test_a_flows_answer_is_refused_for_a_figure_that_its_model_made_up():
    result = written_by_a_flow("It is $530.", "$100 + $250 = $350")
    assert [one.code for one in rejections(result, "root_checked")] == ["unfounded_figure"]
    assert (result.status, result.answer) == ("complete", "$100 + $250 = $350")


def test_feedback_that_names_a_figure_is_no_ground_for_it():
    assert written_by_a_flow("It is $530.", "It is $530!").stop_reason == "root_check_failed"


@pytest.mark.parametrize("own", [{"prompt": "Code got $777."}, {"ending": " It took 777 ms."}])
def test_a_figure_from_the_flows_own_code_passes(own):
    reply = "It is $777." if "prompt" in own else "It is $100."
    assert written_by_a_flow(reply, **own).status == "complete"
