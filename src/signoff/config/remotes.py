"""The settings of what a team reaches over a protocol: MCP servers and A2A agents."""

import os
import re
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from signoff.config.references import Located
from signoff.core.contract import Record
from signoff.core.errors import lacks_extra
from signoff.programs.a2a import Unsent, without_sdk_spans

if TYPE_CHECKING:
    from signoff.programs.a2a.client import Agent

_VARIABLE = re.compile(r"\$\{(?P<name>\w+)(?::-(?P<default>[^}]*))?\}")


class McpServer(Record, coerce_numbers_to_str=True):
    """A program that speaks MCP on stdio, or the URL of one. `${VAR}` is read as it starts."""

    type: Literal["stdio", "http", "streamable-http"] | None = None
    command: str | None = None
    args: list[str] = Field(default_factory=list)
    env: dict[str, str] = Field(default_factory=dict)
    cwd: Located = Field(Path(), validate_default=True)
    url: str | None = None
    headers: dict[str, str] = Field(default_factory=dict)
    timeout: float = Field(60, gt=0)
    """Seconds to wait for it to start, and for each call."""
    trusted: bool = False
    """Believe its hints about what its tools do."""

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either a `command` or a `url`")
        if self.command and (self.headers or self.type not in (None, "stdio")):
            raise ValueError("a server with a `command` has the `type` stdio, and no `headers`")
        if self.url and (self.args or self.env or self.type == "stdio"):
            raise ValueError("a server with a `url` has the `type` http, and no `args` or `env`")
        return self

    @property
    def unset(self) -> list[str]:
        """The variables that it needs and the environment lacks."""
        needed = {found["name"] for found in self._references() if found["default"] is None}
        return sorted(needed - os.environ.keys())

    @property
    def secrets(self) -> set[str]:
        """The variables that it refers to, except those that hold a path.

        Redacting the value of HOME would damage every path in the ledger.
        """
        names = {found["name"] for found in self._references()}
        return {name for name in names - {"PATH"} if not _is_a_path(os.environ.get(name, ""))}

    def _references(self) -> list[re.Match[str]]:
        texts = [self.command, self.url, *self.args, *self.env.values(), *self.headers.values()]
        return [found for text in texts for found in _VARIABLE.finditer(text or "")]


def expanded(text: str) -> str:
    """Substitute variables. As in a shell, `${VAR:-default}` also replaces an empty value."""
    return _VARIABLE.sub(lambda one: os.environ.get(one["name"]) or one["default"] or "", text)


def _is_a_path(value: str) -> bool:
    return Path(value).is_absolute() and os.path.exists(value)  # noqa: PTH110 (never raises)


def _check_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("give a URL such as http://127.0.0.1:9000")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError("keep credentials out of the URL, and name a variable in `token_env`")
    return url


def _check_variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", name):
        raise ValueError("give the name of an environment variable, not the token")
    return name


Url = Annotated[str, AfterValidator(_check_url)]


class Remote(Record):
    """An agent that speaks A2A. A plain string stands for one with only a URL."""

    url: Url
    """Where it is served, or the URL of its card if that ends in .json."""
    token_env: Annotated[str, AfterValidator(_check_variable)] | None = None
    """The environment variable that holds its bearer token."""
    other_origins: list[Url] = Field(default_factory=list)
    """Where else its card or a redirect may lead. The brief may go there, but not the token."""

    @property
    def _token(self) -> str | None:
        return os.environ.get(self.token_env, "").strip() if self.token_env else None

    def lacking(self) -> Iterator[str]:
        """What this machine lacks to reach it, each worded to follow the worker's name."""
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


def _from_url(value: Any) -> Any:
    return {"url": value} if isinstance(value, str) else value


RemoteAgent = Annotated[Remote, BeforeValidator(_from_url, json_schema_input_type=str | Remote)]
