"""Tools that signoff itself gives a model, to read inputs that are too large for a prompt."""

from typing import Any

from signoff.config.tools import OwnTool


class InputTool(OwnTool):
    """It reads only the run's own inputs."""

    about: str
    """What the prompt says of those inputs."""


class Traced(str):
    """A tool's result, with a record of what it read that the ledger keeps beside it."""

    trace: dict[str, Any]
