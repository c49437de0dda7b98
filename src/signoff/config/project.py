"""The `project` key of a team: its run changes a project, and hands back a patch."""

from pydantic import Field

from signoff.config.references import Located
from signoff.core.contract import Record
from signoff.programs.process import Limits

FOR_TESTS = Limits(seconds=1800, memory_mb=8192, processes=4096, output_mb=64, file_mb=4096)


class ProjectOptions(Record):
    """A folder that the run names is a project to work in, and its files are not items."""

    test: str | None = None
    """A shell command that runs its tests. By default, the usual one for its language."""
    read: list[Located] = Field(default_factory=list)
    """More files and folders that its commands may read, such as data that git ignores."""
    sandbox: Limits = FOR_TESTS
    """For one run of its tests."""
