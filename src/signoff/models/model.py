"""A model's name and settings, as a team file or a caller gives them."""

from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, PrivateAttr, field_validator, model_validator

from signoff.core.chat import Usage
from signoff.core.contract import Record
from signoff.models import profiles

EMBEDDED = "local:HuggingFaceTB/SmolLM3-3B"

Mode = Literal["native", "schema", "text"]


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
    """The longest reply: 4096 by default, and 512 for a small model."""
    window: int | None = Field(None, ge=256)
    """The context window in tokens, for a server that would cut a longer request in silence."""
    temperature: float | None = Field(None, ge=0)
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

    @property
    def longest_reply(self) -> int:
        return self.max_tokens or self.profile.max_tokens

    def beside(self, other: "Model") -> "Model":
        """A bare name with no server of its own is a model on the other's server."""
        model = self.in_format_1() if other._in_format_1 else self
        if self.base_url or ":" in self.name or not other.base_url:
            return model
        server = other.model_dump(
            include={"base_url", "api_key_env", "mode"} - self.model_fields_set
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


def _named(value: Any) -> Any:
    return {"name": value} if isinstance(value, str) else value


NamedModel = Annotated[Model, BeforeValidator(_named, json_schema_input_type=str | Model)]
Model.model_rebuild()
