"""The arguments and options that several commands share, and how their values are parsed."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

from typer import Argument, Option

from signoff.core.errors import UsageError

if TYPE_CHECKING:
    from signoff.api.prepare import RunOptions


LEDGER = ".signoff/ledger.db"

Run = Annotated[str, Argument(metavar="RUN", help="The run's id.")]
Json = Annotated[bool, Option("--json", help="Print one JSON document, and nothing else.")]
LedgerPath = Annotated[
    str, Option(metavar="PATH|URL", help="The ledger: a file, or postgresql://…")
]
Temporal = Annotated[
    str | None,
    Option(metavar="HOST:PORT", help="Run it on `signoff worker` processes."),
]
TeamFile = Annotated[
    str | None, Option(metavar="FILE|NAME", help="A team file, or the name of a bundled team.")
]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="A value that the team declares.")
]
Field = Annotated[
    list[str] | None, Option(metavar="NAME:TYPE", help="A column to fill in for each item.")
]
FieldsFile = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="A YAML file of columns and their questions."),
]
Out = Annotated[
    str | None,
    Option(metavar="FILE", help="Export as .md, .html, .json, .csv, .xlsx or .patch."),
]
Public = Annotated[
    bool, Option("--public", help="The files are not private: sending them out needs no approval.")
]
Encoding = Annotated[str | None, Option(metavar="NAME", help="Of text files that are not UTF-8.")]
ModelName = Annotated[
    str | None,
    Option(
        metavar="NAME", help="provider:model or local:HUB/REPO. By default, the embedded model."
    ),
]
BaseUrl = Annotated[str | None, Option(metavar="URL", help="An OpenAI-compatible server.")]
Mode = Annotated[
    str | None, Option(metavar="MODE", help="How to get structured output: native, schema or text.")
]
Small = Annotated[
    bool, Option("--small-model", help="The model is small: use simpler prompts and lower limits.")
]
MaxTokens = Annotated[
    int | None, Option(metavar="N", help="The model's longest reply, thinking included.")
]
Thinking = Annotated[
    str | None,
    Option(metavar="LEVEL", help="off, on, minimal, low, medium, high, xhigh or max."),
]
Window = Annotated[int | None, Option(metavar="N", help="The model's context window, in tokens.")]
Price = Annotated[
    str | None,
    Option(
        metavar="IN,OUT[,READ[,WRITE]]",
        help="The model's dollars per million tokens: input, output, cache read, cache write.",
    ),
]
Caps = Annotated[
    list[str] | None,
    Option(
        metavar="KEY=VALUE", help="A cap on tokens, usd, seconds, dispatches, tool_calls or depth."
    ),
]

PRICES = ("input", "output", "cache_read", "cache_write")


def parse_pairs(given: list[str] | None, example: str) -> dict[str, str]:
    for pair in (pair for pair in given or () if "=" not in pair):
        raise UsageError(f"Give it as KEY=VALUE, such as {example}, not {pair!r}.")
    parted = (pair.partition("=") for pair in given or ())
    return {key.strip(): value.strip() for key, _, value in parted}


def parse_settings(given: list[str] | None) -> dict[str, str]:
    return parse_pairs(given, "--set guide=STYLE.md")


def parse_fields(files: list[Path] | None, named: list[str] | None) -> list[Path | str] | None:
    return [*(files or ()), *(named or ())] or None


class Output(NamedTuple):
    as_json: bool
    file: str | None


def run_options(
    team: str | None,
    settings: list[str] | None,
    ledger: str,
    caps: list[str] | None,
    name: str | None,
    base_url: str | None,
    mode: str | None,
    small: bool,
    price: str | None,
    **limits: int | str | None,
) -> "RunOptions":
    budget = {key.lower(): cap for key, cap in parse_pairs(caps, "--budget tokens=50000").items()}
    values = parse_settings(settings)
    prices = price and dict(zip(PRICES, price.split(",", len(PRICES) - 1), strict=False))
    given = {"name": name, "base_url": base_url, "mode": mode, "small": small, "price": prices}
    model: dict[str, object] = {setting: value for setting, value in given.items() if value}
    model |= {setting: value for setting, value in limits.items() if value is not None}
    return {"team": team, "settings": values, "ledger": ledger, "budget": budget, "model": model}
