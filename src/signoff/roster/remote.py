"""An agent elsewhere that speaks A2A."""

import os
import re
from collections.abc import Iterator
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

from signoff.core.contract import Record
from signoff.core.errors import lacks_extra
from signoff.programs.a2a import Unsent, without_sdk_spans

if TYPE_CHECKING:
    from signoff.programs.a2a.client import Agent


def _plain(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("give a URL such as http://127.0.0.1:9000")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError("keep credentials out of the URL, and name a variable in `token_env`")
    return url


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", name):
        raise ValueError("give the name of an environment variable, not the token")
    return name


Url = Annotated[str, AfterValidator(_plain)]


class Remote(Record):
    """An agent that speaks A2A. A plain string stands for one with only a URL."""

    url: Url
    """Where it is served, or the URL of its card if that ends in .json."""
    token_env: Annotated[str, AfterValidator(_variable)] | None = None
    """The environment variable that holds its bearer token."""
    other_origins: list[Url] = Field(default_factory=list)
    """Where else its card or a redirect may lead. The brief may go there, but not the token."""

    @property
    def _token(self) -> str | None:
        return os.environ.get(self.token_env, "").strip() if self.token_env else None

    def lacking(self) -> Iterator[str]:
        """What this machine lacks to reach it, each as the rest of a sentence about its worker."""
        if not find_spec("a2a"):
            yield lacks_extra("a2a")
        if self._token is not None and not re.fullmatch("[!-~]+", self._token):
            yield f"needs a bearer token: set {self.token_env} to it, with no spaces."

    def connect(self) -> "Agent":
        for lack in self.lacking():
            raise Unsent(f"It {lack}".rstrip("."))
        without_sdk_spans()
        from signoff.programs.a2a.client import Agent

        return Agent(self.url, self._token, self.other_origins)


def _named(value: Any) -> Any:
    return {"url": value} if isinstance(value, str) else value


RemoteAgent = Annotated[Remote, BeforeValidator(_named, json_schema_input_type=str | Remote)]
