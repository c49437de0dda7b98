"""Each server's way of saying no, in its own words, and what a run does about it."""

import re

import pytest

from signoff import Item, Team, Worker, resume, run
from signoff.models.provider_errors import WORDINGS
from signoff.runtime import model_calls
from support import completion, fanout, items, model_server

GOOD = completion({"result": "2031", "evidence": [{"quote": "ends in 2031"}]})
MAXIMUM = "This model's maximum context length is 4096 tokens"

WINDOW = [
    f"'max_tokens' or 'max_completion_tokens' is too large: 4096. {MAXIMUM} and your request has "
    "500 input tokens (4096 > 4096 - 500).",
    f"{MAXIMUM}. However, you requested 4596 tokens (500 in the messages, 4096 in the completion).",
    "Requested token count exceeds the model's maximum context length of 4096 tokens. You "
    "requested a total of 4596 tokens: 500 tokens from the input messages and 4096 tokens for the "
    "completion.",
    f"{MAXIMUM}. However, you requested 4096 output tokens and your prompt contains at least 1 "
    "input tokens, for a total of at least 4097 tokens.",
    "max_tokens=4096 cannot be greater than max_model_len=max_total_tokens=4000.",
    "input length and `max_tokens` exceed context limit: 500 + 4096 > 4096",
    "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096. Given: 500 "
    "`inputs` tokens and 4096 `max_new_tokens`",
]
REPLY_LIMIT = [
    "max_tokens is too large: 4096. This model supports at most 2048 completion tokens.",
    "Invalid max_tokens value, the valid range of max_tokens is [1, 2048]",
    "InternalError.Algo.InvalidParameter: Range of max_tokens should be [1, 2048]",
    "`max_tokens` must be less than or equal to `2048`, the maximum value for `max_tokens` is less "
    "than the `context_window` for this model",
    "max_tokens: 4096 > 2048, which is the maximum allowed number of output tokens for claude",
    "The maximum tokens you requested exceeds the model limit of 2048.",
    "The maximum tokens you requested exceed the model limit of 2048.",
    "Input validation error: `max_new_tokens` must be <= 2048. Given: 4096",
    "Unable to submit request because it has a maxOutputTokens value of 4096 but the supported "
    "range is from 1 (inclusive) to 2049 (exclusive).",
]
OVERFLOW = [
    "prompt is too long: 213462 tokens > 200000 maximum",
    "Input is too long for requested model.",
    "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).",
    "This model's maximum prompt length is 131072 but the request contains 537812 tokens.",
    "Invalid request: Your request exceeded model token limit: 262144",
    "Range of input length should be [1, 30720]",
    "prompt token count of 130000 exceeds the limit of 128000",
    "Input validation error: `inputs` must have less than 1024 tokens. Given: 2000",
    "The decoder prompt (length 5000) is longer than the maximum model length of 4096.",
    "The number of tokens to keep from the initial prompt is greater than the context length",
]
NEW_FIELD = (
    "Unsupported parameter: 'max_tokens' is not supported with this model. "
    "Use 'max_completion_tokens' instead."
)
TOLD = {
    "Output blocked by content filtering policy": "refused the request",
    "tools.0.custom.input_schema: JSON schema is invalid.": "--model-mode text",
    "The specified schema produces a constraint that has too many states for serving.": "mode text",
    "Schemas contains too many parameters with union types (19 parameters).": "mode text",
    "Failed to initialize samplers: failed to parse grammar": "--model-mode text",
    "This response_format type is unavailable now": "--model-mode text",
    "registry.ollama.ai/library/gemma3:4b does not support tools": "--model-mode schema",
    '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser': "mode schema",
    "tools param requires --jinja flag": "--model-mode schema",
    "No endpoints found that support tool use.": "--model-mode schema",
}
OVER_THE_RATE = "Request too large for gpt-6 in organization o on tokens per min (TPM)."
NO_IMAGES = "image input is not supported - hint: you may need to provide the mmproj"


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(model_calls, "FIRST_BACKOFF", 0.001)


def error(status, message, **fields):
    return status, {"error": {"message": message, **fields}}, {}


def read(*replies, scope=None, **settings):
    """The server gives these replies, and then good ones."""
    left = list(replies)
    with model_server(lambda _: left.pop(0) if left else GOOD) as server:
        team = fanout(Worker(), concurrency=1)
        result = run("When?", scope or items(1), team=team, model=server.model(**settings))
    return result, server.requests


def test_each_row_of_wordings_is_the_first_to_match_one_of_these_messages():
    def first(message):
        return next(row for row in WORDINGS if re.search(row.pattern, message, re.IGNORECASE))

    messages = [*WINDOW, *REPLY_LIMIT, *OVERFLOW, NEW_FIELD, *TOLD, OVER_THE_RATE, NO_IMAGES]
    assert set(map(first, messages)) == set(WORDINGS)


@pytest.mark.parametrize("message", WINDOW + REPLY_LIMIT)
def test_a_limit_that_is_too_high_is_lowered_at_no_cost(message):
    result, (first, second) = read(error(400, message), retries=0)
    assert (result.status, result.spent.tokens) == ("complete", 120)
    assert second["messages"] == first["messages"] and second["max_tokens"] < 3700


@pytest.mark.parametrize(
    "reply",
    [
        *(error(400, message) for message in OVERFLOW),
        (400, {"code": "Client specified an invalid argument", "error": OVERFLOW[3]}, {}),
        (400, [{"error": {"code": 400, "message": OVERFLOW[2]}}], {}),
        (400, {"message": OVERFLOW[1]}, {}),
        error(400, "Provider returned error", metadata={"raw": OVERFLOW[0]}),
        error(413, "Too much."),
        error(429, OVER_THE_RATE),
        error(200, OVERFLOW[0], code=400),
        error(200, "No.", code="context_length_exceeded"),
    ],
)
def test_a_source_that_overflows_is_read_in_halves(reply):
    text = "The lease ends in 2031. " * 100
    result, (first, *halves) = read(reply, scope=[Item(id="a", text=text)], retries=0)
    assert (result.status, len(halves)) == ("complete", 2)
    assert all(len(str(half)) < len(str(first)) for half in halves)


@pytest.mark.parametrize(
    "reply",
    [
        error(400, NEW_FIELD),
        error(400, "No.", code="unsupported_parameter", param="max_tokens"),
    ],
)
def test_a_server_that_refuses_max_tokens_gets_the_newer_field_from_then_on(reply):
    result, (_, *later) = read(reply, scope=[*items(1), Item(id="b", text=items(1)[0].text)])
    assert (result.status, result.spent.tokens) == ("complete", 240)
    assert [(one.get("max_tokens"), one["max_completion_tokens"]) for one in later] == [
        (None, 4096)
    ] * 2


@pytest.mark.parametrize(("message", "told"), TOLD.items())
def test_what_a_server_does_not_support_is_not_retried_and_the_fix_is_named(message, told):
    result, requests = read(error(400, message))
    assert told in result.reason and len(requests) == 1


@pytest.mark.parametrize(
    "reply",
    [
        error(429, "Rate limit reached for json_schema requests with a tool."),
        error(503, "The grammar compiler is restarting."),
        error(500, "Context size has been exceeded."),
        error(200, "Upstream is rate limited.", code=429),
        error(200, "Provider disconnected.", code=502),
        error(200, "Something went wrong."),
        (200, {"error": "Something went wrong."}, {}),
    ],
)
def test_a_passing_fault_is_retried_whatever_its_words_and_its_status(reply):
    result, (first, second) = read(reply)
    assert result.status == "complete" and first == second


def test_an_error_inside_a_200_is_named_and_costs_nothing():
    result, requests = read(error(200, "Insufficient credits.", code=402))
    assert "Insufficient credits." in result.reason
    assert (len(requests), result.spent.tokens) == (1, 0)


@pytest.mark.parametrize("finish", ["error", "abort", "insufficient_system_resource", "stop"])
def test_a_reply_that_broke_off_is_not_used(finish):
    broken = completion({"result": "Lease", "evidence": [{"quote": "Lease"}]}, finish=finish)
    if finish == "stop":
        broken["choices"][0]["error"] = {"code": 502, "message": "Provider disconnected."}
    result, _ = read(broken)
    assert result.items[0].result == "2031" and result.spent.tokens >= 240


def test_a_403_for_one_request_does_not_stop_the_others():
    found = completion({"result": "Lease", "evidence": [{"quote": "Lease"}]})
    result, _ = read(error(403, "Blocked by a guardrail."), *[found] * 4, scope=items(5))
    assert result.coverage.missing == ["doc1"]


def test_a_403_for_every_request_stops_the_run():
    result, requests = read(*[error(403, "No access.")] * 20, scope=items(20))
    assert (result.stop_reason, len(requests)) == ("error", 3)


def test_a_fallback_gets_what_the_first_model_refused():
    result, _ = read(completion("I cannot", finish="content_filter"), fallback=["spare"])
    assert (result.status, result.spent.tokens) == ("complete", 240)


def test_a_flow_whose_model_refuses_can_be_resumed_with_another():
    async def flow(ctx):
        return await ctx.think("letter", "Write the letter.")

    def respond(body):
        is_first = body["model"] == "served"
        return completion("Dear" if is_first else "Done.", finish="refusal" if is_first else "stop")

    team = Team(topology=flow, workers={"idle": Worker(python=print)}, accept=[lambda draft: True])
    with model_server(respond) as server:
        stopped = run("Write.", team=team, model=server.model())
        assert stopped.answer is None and "refused" in stopped.reason
        assert resume(stopped.run, team=team, model="other").answer == "Done."


def finished_by(reason):
    return completion({"result": "Lease", "evidence": [{"quote": "Lease"}]}, finish=reason)


@pytest.mark.parametrize(
    "reason", ["content_filtered", "guardrail_intervened", "PROHIBITED_CONTENT", "SPII"]
)
def test_a_filter_that_a_gateway_names_in_its_providers_words_is_a_refusal(reason):
    result, requests = read(finished_by(reason))
    assert (result.coverage.accepted, len(requests)) == (0, 1) and reason in result.reason


@pytest.mark.parametrize(
    "reason", ["max_output_tokens", "model_context_window_exceeded", "repetition", "timeout"]
)
def test_a_reply_that_ended_for_any_other_reason_is_not_used(reason):
    assert read(finished_by(reason))[0].items[0].result == "2031"


@pytest.mark.parametrize("reason", ["eos", "eos_token", "end_turn", "STOP", "COMPLETE", "", None])
def test_each_way_of_saying_that_a_reply_is_whole_is_believed(reason):
    assert read(finished_by(reason))[0].items[0].result == "Lease"


def test_a_reply_that_fills_its_limit_and_gives_no_reason_was_cut_off():
    full = completion({"result": "Lease"}, finish=None, usage=(100, 4096))
    _, (first, second) = read(full)
    assert second == first | {"max_tokens": 16_384}
