"""An agent elsewhere that speaks A2A."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from signoff.core.contract import Record


class Remote(Record, use_attribute_docstrings=True):
    """An agent that speaks A2A. A plain string stands for one with only a URL."""

    url: str
    token_env: str | None = None
    """The environment variable that holds its bearer token."""


def _named(value: Any) -> Any:
    return {"url": value} if isinstance(value, str) else value


RemoteAgent = Annotated[Remote, BeforeValidator(_named, json_schema_input_type=str | Remote)]
