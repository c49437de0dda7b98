"""Bedrock, whose SDK has retries, timeouts and credentials of its own."""

import time

import pytest

import providers
from signoff import Item, SignoffError, Worker, run
from signoff.runtime import model_calls
from support import fanout, write

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def api(monkeypatch):
    monkeypatch.setattr(model_calls, "FIRST_BACKOFF", 0.001)
    with providers.Bedrock().serving(monkeypatch) as stand_in:
        yield stand_in


def read(model):
    lease = Item(id="lease", text="The rent is $900.")
    return run("Rent?", [lease], team=fanout(Worker()), model=model, budget={"usd": 5})


@pytest.mark.parametrize(
    ("status", "kind"), [(429, "ThrottlingException"), (500, "InternalServerException")]
)
def test_the_sdk_makes_no_retries_of_its_own(api, status, kind):
    api.answer = lambda *_: api.error(status, "Not now.", kind)
    result = read(api.model(retries=1))
    assert (result.stop_reason, len(api.asked), result.spent.tokens) == ("error", 2, 0)
    assert "Not now." in result.reason


def test_the_models_timeout_holds_and_not_the_sdks(api, monkeypatch):
    monkeypatch.setenv("AWS_READ_TIMEOUT", "0.01")
    api.reply = lambda asked: time.sleep(0.1) or providers.think_it_over(asked)
    assert read(api.model(retries=0)).status == "complete"


def test_a_limit_that_the_model_does_not_allow_is_lowered(api):
    answer = api.answer
    too_high = api.error(400, "The maximum tokens you requested exceeds the model limit of 8192.")
    api.answer = lambda asked, body: too_high if asked.limit > 8192 else answer(asked, body)
    result = read(api.model())
    assert (result.status, result.spent.tokens) == ("complete", api.billed)


def test_a_header_and_extra_fields_are_sent(api):
    assert read(api.model(headers={"X-Team": "a"}, extra_body={"top_k": 5})).status == "complete"
    (headers,), (body,) = api.server.headers, api.server.requests
    assert (headers["X-Team"], body["additionalModelRequestFields"]["top_k"]) == ("a", 5)


@pytest.mark.parametrize(
    ("unset", "named"),
    [
        (["DEFAULT_REGION"], "AWS_DEFAULT_REGION"),
        (["ACCESS_KEY_ID", "SECRET_ACCESS_KEY"], "AWS_BEARER_TOKEN_BEDROCK"),
        (["SECRET_ACCESS_KEY"], "AWS_SECRET_ACCESS_KEY"),
    ],
)
def test_a_missing_setting_is_named_before_the_run_starts(api, monkeypatch, unset, named):
    for name in unset:
        monkeypatch.delenv(f"AWS_{name}")
    with pytest.raises(SignoffError, match=named):
        read(api.model())


def test_a_login_that_has_expired_is_named_and_costs_nothing(api, monkeypatch):
    write(
        "config",
        """
        [default]
        sso_start_url = https://made-up.invalid/start
        sso_region = us-east-1
        sso_account_id = 123456789012
        sso_role_name = reader
        """,
    )
    monkeypatch.setenv("AWS_CONFIG_FILE", "config")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    result = read(api.model())
    assert (result.stop_reason, result.spent.tokens, api.asked) == ("error", 0, [])
    assert "SSO" in result.reason
