from pathlib import Path

import pytest
from pydantic import BaseModel, Field, field_validator

import signoff
from signoff import Item, Team, Worker
from signoff.api import dry_run
from signoff.api.start import PreparedRun
from signoff.core.chat import Message, Reply, Usage
from signoff.core.contract import as_text
from signoff.models import token_counts
from signoff.testing import ScriptedModel
from support import MET, fanout, finds_nothing, honest, items, rereads

PIPELINE = Team(topology="pipeline", workers={"find": Worker(), "say": Worker()})
OPENING = "This lease is between Ada Stone and Birch Ltd. The rent is $900. It ends on 4 May 2031."
FIELDS = ["parties:list", "rent:money", "end:date", "deposit:money"]
ROW = {"parties": ["Ada Stone", "Birch Ltd"], "rent": 900, "end": "2031-05-04", "deposit": None}


def leases(*lengths):
    """Made up, with this many clauses each."""
    clause = "Clause {}. The tenant keeps the garden tidy, and tells the owner of any leak at once."
    texts = ("\n\n".join([OPENING, *map(clause.format, range(length))]) for length in lengths)
    return [Item(id=f"lease{n}", text=text) for n, text in enumerate(texts)]


def counting(settings=None, **scripts):
    """A scripted model whose usage is counted as a dry run counts, so only the requests differ."""

    def with_usage(script):
        def reply(request):
            text = as_text(script(request))
            read, written = token_counts.of_request(request, model), token_counts.of_text(text)
            usage = Usage(input=read, output=written)
            return Reply(message=Message(role="assistant", text=text), usage=usage)

        return reply

    model = ScriptedModel(settings, **{name: with_usage(one) for name, one in scripts.items()})
    return model


def estimate(found, **options):
    return dry_run.estimate(PreparedRun.of("When?", found, options)).estimate


def assert_close(found, **options):
    cost, spent = estimate(found, **options), signoff.run("When?", found, **options).spent
    assert cost.model_calls == spent.model_calls
    assert cost.tokens == pytest.approx(spent.tokens, rel=0.15)


def says_lease(request):
    if "ship" in as_text(request.shape):
        return {"result": "ship", "reason": "It is right."}
    return {
        "result": "lease",
        "evidence": [{"quote": "lease"}] * ("<item" in request.messages[-1].text),
    }


@pytest.mark.parametrize(
    "team",
    [
        fanout(Worker(job="You read leases.")),
        Team(topology="fanout", workers={"a": Worker(), "b": Worker()}, integrator="b"),
        Team(topology="fanout", workers={"a": Worker(reviewer="b"), "b": Worker()}),
        fanout(Worker(team=PIPELINE)),
    ],
)
def test_it_has_the_calls_and_the_tokens_of_a_team(team):
    assert_close(
        leases(30, 40, 90), team=team, model=counting(work=says_lease, accept=lambda _: MET)
    )


def reads_the_row(request):
    return {"result": ROW, "evidence": [{"quote": OPENING}]}


def looks_in_vain(request):
    return {
        "found": {
            name: [] if name == "parties" else None for name in finds_nothing(request)["found"]
        }
    }


@pytest.mark.parametrize("length", [0, 200])
def test_it_counts_the_second_look_at_a_list_and_an_empty_cell(length):
    model = counting(work=reads_the_row, search=looks_in_vain)
    assert_close(leases(length), fields=FIELDS, model=model)


def test_it_counts_the_second_reader_of_a_yes_or_no():
    def work(_):
        return {"result": {"ends": True}, "evidence": [{"quote": "It ends on 4 May 2031."}]}

    assert_close(
        leases(50), fields=["ends:boolean"], model=counting(work=work, reread=rereads(ends=True))
    )


def test_it_counts_a_small_models_call_for_each_column_over_passages():
    answers = iter([["Ada Stone", "Birch Ltd"], "$900", "4 May 2031", "not stated"])
    model = counting(
        {"small": True},
        work=lambda _: {"result": next(answers)},
        search=lambda _: {"result": "not stated"},
    )
    assert_close(leases(400), fields=FIELDS, model=model)


def test_it_counts_the_parts_of_a_document_that_overflows_the_window():
    whole, in_parts = (
        estimate(leases(400), model={"name": "x", **s}) for s in ({}, {"window": 4000})
    )
    assert whole.model_calls == 1 and in_parts.tokens / in_parts.model_calls < 4000
    assert whole.tokens < in_parts.tokens < 2 * whole.tokens


@pytest.mark.parametrize("small", [False, True])
@pytest.mark.parametrize(
    "result",
    [
        {
            "type": "object",
            "properties": {"any": True, "no": {"type": "null"}, "ok": {"enum": [1]}},
        },
        {"type": "array", "items": {"type": "object", "properties": {"quote": {"type": "string"}}}},
        {"type": "boolean"},
    ],
)
@pytest.mark.parametrize("window", [None, 256])
def test_no_result_type_or_window_stops_it(result, small, window):
    model = {"name": "x", "small": small, "window": window}
    found = [*leases(3), Item(id="blank", text="")]
    cost = estimate(found, team=fanout(Worker(result=result)), model=model)
    assert cost.with_all_checks.tokens >= cost.tokens >= (0 if window else 100)


def test_the_figure_with_all_checks_has_a_second_reader_and_a_second_look():
    cost = estimate(leases(50), fields=["rent:money"], model="x")
    assert (cost.model_calls, cost.with_all_checks.model_calls) == (1, 3)


def test_a_sample_stands_for_many_items_of_any_size(monkeypatch):
    found = leases(*[n % 9 for n in range(150)], 60, 90)
    sampled = estimate(found, model="x")
    monkeypatch.setattr(dry_run, "SAMPLE", len(found))
    assert sampled.model_calls == pytest.approx(1.25 * len(found), rel=0.05)
    assert sampled.tokens == pytest.approx(estimate(found, model="x").tokens, rel=0.1)


def test_it_runs_none_of_the_users_code_and_writes_nothing():
    called = []

    class Terms(BaseModel):
        code: str = Field(pattern=r"^[A-Z]{9}$")
        parties: list[str]

        @field_validator("code")
        @classmethod
        def _noted(cls, value):
            called.append(value)
            return value

    def check(report, brief):
        called.append(report)

    def tool():
        """Notes that it was called."""
        called.append("tool")

    workers = {
        "model": Worker(result=Terms, checks=[check], tools=[tool]),
        "function": Worker(python=lambda brief: called.append(brief)),
    }
    with ScriptedModel() as model:
        cost = estimate(leases(1, 1), team=Team(topology="fanout", workers=workers), model=model)
    assert (cost.model_calls, called, [*Path().iterdir()]) == (2, [], [])


def test_it_says_what_it_cannot_estimate():
    cost = estimate(items(1), team=Team(workers={"finder": Worker(tools=[honest])}), model="x")
    assert [words.split(" (")[0] for words in cost.not_estimated[:2]] == [
        "the supervisor's plan and rounds",
        "finder's tool loop",
    ]
    assert "give --price" in cost.not_estimated[2]
    assert "Retries and a model's thinking" in cost.method


@pytest.mark.parametrize("team", [None, PIPELINE, Team(workers=PIPELINE.workers)])
def test_a_run_with_no_readable_file_costs_nothing(team):
    Path("a.pdf").write_text("This is no PDF.")
    options = {"model": (model := ScriptedModel()), **({"team": team} if team else {})}
    signoff.run("When?", ["a.pdf"], **options)
    assert estimate(["a.pdf"], **options).model_calls == len(model.requests) == 0
