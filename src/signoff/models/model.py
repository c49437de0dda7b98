"""A model's name and settings, as a team file or a caller gives them."""

import os
import re
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    BeforeValidator,
    Field,
    JsonValue,
    PrivateAttr,
    field_validator,
    model_validator,
)

from signoff.core.chat import Usage
from signoff.core.contract import Record
from signoff.core.errors import UsageError
from signoff.models import profiles

EMBEDDED = "local:HuggingFaceTB/SmolLM3-3B"

Mode = Literal["native", "schema", "text"]
Thinking = Literal["off", "on", "minimal", "low", "medium", "high", "xhigh", "max"]

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_ONLY_A_VARIABLE = re.compile(rf"(Bearer |Basic )?{_VARIABLE.pattern}")
_NOT_STORED = "[secret]"
_OUR_FIELDS = re.compile(r"max_(\w+_)?tokens|n|model|messages|input|tools|stream")
_OLLAMA_TAG = re.compile(r"(latest|instruct|text|v?[\d.x]+[bm]?)(-.*)?")


class Price(Record):
    """Dollars for a million tokens."""

    input: float = Field(ge=0, allow_inf_nan=False)
    output: float = Field(ge=0, allow_inf_nan=False)
    cache_read: float | None = Field(None, ge=0, allow_inf_nan=False)
    """For input that the provider had cached. By default, the price of any input."""
    cache_write: float | None = Field(None, ge=0, allow_inf_nan=False)
    """For input that the provider adds to its cache. By default, the price of any input."""

    @model_validator(mode="after")
    def _costs_most_when_written(self) -> Self:
        """A reservation prices all input as cache writes, so nothing may cost more."""
        if not self._cached(self.cache_read) <= self.input <= self._cached(self.cache_write):
            raise ValueError("cache_read must be at most input, and cache_write at least input")
        return self

    def _cached(self, price: float | None) -> float:
        return self.input if price is None else price

    def of(self, usage: Usage) -> float:
        return (
            (usage.input - usage.cache_read - usage.cache_write) * self.input
            + usage.cache_read * self._cached(self.cache_read)
            + usage.cache_write * self._cached(self.cache_write)
            + usage.output * self.output
        ) / 1e6


class Model(Record):
    """A model. A plain string stands for one with only a name."""

    name: str = Field(min_length=1)
    """`provider:model`, `local:HUB/REPO`, or any name that the server at `base_url` knows."""
    base_url: str | None = None
    """An OpenAI-compatible chat-completions server."""
    api_key_env: str = "SIGNOFF_API_KEY"
    """The environment variable that holds that server's key, if it wants one."""
    mode: Mode = "native"
    """native: the provider's tool calls. schema: each action is one schema-constrained object.
    text: the same, only asked for in the prompt. A local model always uses schema."""
    small: bool | None = Field(None, exclude_if=lambda small: small is None)
    """A small model gets short forms and tight limits. By default, only a local model is small."""
    max_tokens: int | None = Field(None, ge=1)
    """The longest reply, thinking included. By default it suits the model, and grows if need be."""
    thinking: Thinking | None = Field(None, exclude_if=lambda level: level is None)
    """How hard the model thinks. By default, as its provider decides."""
    window: int | None = Field(None, ge=256)
    """The context window in tokens. A longer request is split before it is sent."""
    temperature: float | None = Field(None, ge=0)
    headers: dict[str, str] = Field(
        default_factory=dict, repr=False, exclude_if=lambda headers: not headers
    )
    """More HTTP headers. `${VAR}` is read from the environment. No value is stored."""
    extra_body: dict[str, JsonValue] = Field(default_factory=dict, exclude_if=lambda body: not body)
    """More fields for the body of each request."""
    timeout: float = Field(600, gt=0)
    """Seconds to wait for one reply from a server."""
    retries: int = Field(4, ge=0)
    """Further tries after a rate limit or an outage."""
    concurrency: int | None = Field(None, ge=1)
    """The most calls at once."""
    rpm: float | None = Field(None, gt=0)
    """The most calls that start in a minute."""
    price: Price | None = None
    """Needed under a usd budget for a model whose price is not published."""
    fallback: "list[NamedModel]" = Field(default_factory=list)
    """Tried in order when this one gives no reply."""

    _in_format_1: bool = PrivateAttr(False)

    @field_validator("base_url")
    @classmethod
    def _has_no_credentials(cls, url: str | None) -> str | None:
        parts = urlsplit(url or "http://unset")
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("give a URL such as http://127.0.0.1:8080/v1")
        if parts.username or parts.password or parts.query:
            raise ValueError("keep keys out of the URL, and put the key in SIGNOFF_API_KEY")
        return url

    @field_validator("thinking", mode="before")
    @classmethod
    def _as_a_level(cls, level: Any) -> Any:
        return ("on" if level else "off") if isinstance(level, bool) else level

    @field_validator("headers")
    @classmethod
    def _has_valid_names(cls, headers: dict[str, str]) -> dict[str, str]:
        if not all(re.fullmatch(r"[\w.-]+", name, re.ASCII) for name in headers):
            raise ValueError("a header's name has only letters, digits, -, _ and full stops")
        return headers

    @field_validator("extra_body")
    @classmethod
    def _replaces_nothing_of_ours(cls, body: dict[str, JsonValue]) -> dict[str, JsonValue]:
        for name in filter(_OUR_FIELDS.fullmatch, body):
            raise ValueError(f"signoff sets `{name}` itself, and the budget depends on that")
        return body

    @property
    def key_variables(self) -> list[str]:
        """The environment variables that hold its key and its headers."""
        return [self.api_key_env, *_VARIABLE.findall(" ".join(self.headers.values()))]

    def header(self, name: str) -> str:
        """The value to send. Raises UsageError if it is not known."""
        about = f"The header {name} of the model {self.name}"
        if self.headers[name] == _NOT_STORED:
            raise UsageError(
                f"{about} is not stored in the ledger. Give the model again. A value that is "
                "written as ${VAR} is read again by itself."
            )
        for variable in set(_VARIABLE.findall(self.headers[name])) - os.environ.keys():
            raise UsageError(f"{about} needs the environment variable {variable}.")
        return _VARIABLE.sub(lambda found: os.environ[found[1]], self.headers[name])

    def stored(self) -> dict[str, Any]:
        """The settings for the ledger, which gets no header's value."""
        headers = {
            name: value if _ONLY_A_VARIABLE.fullmatch(value) else _NOT_STORED
            for name, value in self.headers.items()
        }
        private = {"headers": headers, "fallback": [one.stored() for one in self.fallback]}
        public = self.model_dump(exclude_defaults=True, exclude={*private})
        return public | {name: value for name, value in private.items() if value}

    def with_headers_of(self, other: "Model") -> Self:
        """A stored model, with the values of its headers from the team's model on that server."""
        known = (one for one in other.chain() if one._server == self._server)
        values = next((one.headers for one in known if one.headers), {})
        headers = {
            name: values.get(name, value) if value == _NOT_STORED else value
            for name, value in self.headers.items()
        }
        fallback = [one.with_headers_of(other) for one in self.fallback]
        changed = {"headers": headers, "fallback": fallback}
        return self.model_copy(update={name: value for name, value in changed.items() if value})

    @property
    def _server(self) -> str:
        return self.base_url or self.name.partition(":")[0]

    @property
    def is_local(self) -> bool:
        return self.base_url is None and self.name.startswith("local:")

    @property
    def profile(self) -> profiles.Profile:
        """The concessions that this model gets."""
        if self.small or (self.is_local and self.small is None):
            return profiles.SMALL
        if self._in_format_1 and self.small is None:
            return profiles.FORMAT_1_SCHEMA_MODE if self.mode == "schema" else profiles.FORMAT_1
        return profiles.CAPABLE

    def beside(self, other: "Model") -> "Model":
        """A bare name with no server of its own is a model on the other's server."""
        model = self.in_format_1() if other._in_format_1 else self
        if self.base_url or not other.base_url or _names_a_provider(self.name):
            return model
        server = other.model_dump(
            include={"base_url", "api_key_env", "headers", "mode"} - self.model_fields_set
        )
        return model.model_copy(update=server)

    def in_format_1(self) -> Self:
        """This model for a run that began in ledger format 1. `beside` passes that on."""
        model = self.model_copy()
        model._in_format_1 = True
        return model

    def chain(self) -> list["Model"]:
        """This model, then its fallbacks."""
        return [self, *(model for other in self.fallback for model in other.beside(self).chain())]


def _names_a_provider(name: str) -> bool:
    """Ollama's names hold a colon too, and `mistral:7b` even starts as a provider's does."""
    prefix, _, rest = name.partition(":")
    if not rest or _OLLAMA_TAG.fullmatch(rest):
        return False
    if prefix == "local":
        return True
    from pydantic_ai.providers import infer_provider_class  # which takes most of a second

    try:
        infer_provider_class(prefix)
    except ValueError:
        return False
    except ImportError:
        pass
    return True


def _named(value: Any) -> Any:
    return {"name": value} if isinstance(value, str) else value


NamedModel = Annotated[Model, BeforeValidator(_named, json_schema_input_type=str | Model)]
Model.model_rebuild()
