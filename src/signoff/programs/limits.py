"""What a program in the sandbox may use."""

from pydantic import Field

from signoff.core.contract import Record


class Limits(Record):
    """What a program in the sandbox may use."""

    seconds: float = Field(120, gt=0)
    memory_mb: int = Field(2048, ge=16)
    """For all of its processes together."""
    processes: int = Field(128, ge=1)
    """At once. A thread counts as one."""
    output_mb: int = Field(8, ge=1)
    """What it may print."""
    file_mb: int = Field(256, ge=1)
    """The largest file that it may write, and the size of its /tmp."""
