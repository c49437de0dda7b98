"""A dry run: the items, and what a run on them would cost. Nothing is called or written."""

from collections import defaultdict
from contextlib import closing
from typing import Literal

from signoff.core.chat import Usage
from signoff.core.contract import Item, Record, Unreadable
from signoff.core.state import State
from signoff.models.model import Model
from signoff.reuse.carry_over import reusable
from signoff.store import open_store
from signoff.store.journal import Contents
from signoff.teams.beginning import Beginning
from signoff.teams.forecast import METHOD, REPLY_TOKENS, Call, Forecast, size


class Listed(Record):
    id: str
    status: Literal["to_do", "reused", "unreadable"]
    tokens: int
    reason: str | None = None


class Estimate(Record):
    model_calls: int
    tokens: int
    usd: float | None
    """None if a model has no known price."""
    method: str
    not_estimated: list[str]


class DryRun(Record):
    items: list[Listed]
    left_out: dict[str, int]
    """As in a result's coverage."""
    estimate: Estimate


def dry_run(beginning: Beginning) -> DryRun:
    inputs, reused = _from_earlier_runs(beginning)
    forecast = Forecast(beginning.goal, reused)
    readable = [one for one in beginning.scope.found if isinstance(one, Item)]
    calls = list(forecast.team(beginning.setup.crew, readable, inputs))
    by_model: dict[str, list[Call]] = defaultdict(list)
    for call in calls:
        by_model[call.model.name].append(call)
    prices = {name: _cost(same) for name, same in by_model.items()}
    unpriced = [name for name, price in prices.items() if price is None]
    estimate = Estimate(
        model_calls=len(calls),
        tokens=sum(call.input + REPLY_TOKENS for call in calls),
        usd=None if unpriced else sum(price or 0.0 for price in prices.values()),
        method=METHOD,
        not_estimated=[
            *forecast.unknown,
            *(f"the cost of {name}, whose price is not known: give --price" for name in unpriced),
        ],
    )
    items = [_listed(one, reused) for one in beginning.scope.found]
    return DryRun(items=items, left_out=beginning.scope.left_out, estimate=estimate)


def _from_earlier_runs(beginning: Beginning) -> tuple[int, set[str]]:
    """How many inputs it follows up, and the items on which all work looks fit to be reused."""
    if not beginning.builds_on_earlier:
        return 0, set()
    with closing(open_store(beginning.ledger)) as store:
        started, _ = beginning.first_event(store)
        state, crew = State(started, 0.0), beginning.setup.crew
        reuse = reusable(store, state, crew, Contents(store))
        return len(started.inputs), reuse.likely_items(crew) if reuse else set()


def _listed(one: Item | Unreadable, reused: set[str]) -> Listed:
    if isinstance(one, Unreadable):
        return Listed(id=one.id, status="unreadable", tokens=0, reason=one.reason)
    return Listed(id=one.id, status="reused" if one.id in reused else "to_do", tokens=size(one))


def _cost(calls: list[Call]) -> float | None:
    """Priced by the mean call, since some prices rise with the size of a request."""
    mean = Usage(input=sum(call.input for call in calls) // len(calls), output=REPLY_TOKENS)
    each = _price(calls[0].model, mean)
    return each and each * len(calls)


def _price(model: Model, usage: Usage) -> float | None:
    """By its name alone, since a connection would need a key."""
    if model.price or model.is_local:
        return model.price.of(usage) if model.price else 0.0
    from genai_prices import Usage as Tokens
    from genai_prices import calc_price

    tokens = Tokens(input_tokens=usage.input, output_tokens=usage.output)
    provider, _, name = model.name.partition(":")
    try:
        if model.base_url:
            found = calc_price(tokens, model.name, provider_api_url=model.base_url)
        else:
            found = calc_price(tokens, name, provider_id=provider)
    except LookupError:
        return None
    return float(found.total_price)
