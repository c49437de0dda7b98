"""An MCP server, in the shape that other MCP clients read."""

import re
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from signoff.core.contract import Record
from signoff.roster.references import Located


class McpServer(Record, use_attribute_docstrings=True):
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
        return self

    @property
    def secrets(self) -> set[str]:
        """The variables that it refers to."""
        return set(re.findall(r"\$\{(\w+)", " ".join([*self.env.values(), *self.headers.values()])))
