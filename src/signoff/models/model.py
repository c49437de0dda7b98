"""A model's name and settings, as a team file or a caller gives them."""

from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, field_validator, model_validator

from signoff.core.chat import Usage
from signoff.core.contract import Record
from signoff.models.base import Connection

EMBEDDED = "local:HuggingFaceTB/SmolLM2-1.7B-Instruct"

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
        """A call's reservation counts on that."""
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
    max_tokens: int | None = Field(None, ge=1)
    """The longest reply: 4096 by default, and 512 for a local model."""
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
    def is_constrained(self) -> bool:
        """Is its output held to a schema as it is written?"""
        return self.is_local or self.mode == "schema"

    @property
    def longest_reply(self) -> int:
        return self.max_tokens or (512 if self.is_local else 4096)

    def beside(self, other: "Model") -> "Model":
        """A bare name with no server of its own is a model on the other's server."""
        if self.base_url or ":" in self.name or not other.base_url:
            return self
        server = other.model_dump(
            include={"base_url", "api_key_env", "mode"} - self.model_fields_set
        )
        return self.model_copy(update=server)

    def chain(self) -> list["Model"]:
        """This model, then its fallbacks."""
        return [self, *(model for other in self.fallback for model in other.beside(self).chain())]

    def connect(self) -> Connection:
        # Imported late, because model libraries take most of a second to load.
        if self.is_local:
            from signoff.models.local import Local

            return Local(self.name.removeprefix("local:"), self.temperature)
        from signoff.models.provider import Provider

        return Provider(self)


def _named(value: Any) -> Any:
    return {"name": value} if isinstance(value, str) else value


NamedModel = Annotated[Model, BeforeValidator(_named, json_schema_input_type=str | Model)]
Model.model_rebuild()
