"""Where a run comes from: who launched it and how, its table, and the processes that work on it."""

from typing import Any

from pydantic import Field

from signoff.core.budget import Budget
from signoff.core.contract import Record


class Caller(Record):
    """The request with which another program started a run through a server."""

    message: str
    """The caller's id for it."""
    context: str | None = None
    briefed: bool = False
    """It was another signoff's brief, so a report is owed."""
    content: str | None = None
    """A digest of its goal and items. Format 1 has none."""


class Origin(Record):
    """How a run was launched, so that a resume needs nothing but its id."""

    flow: str
    lineups: list[list[str]] = Field(default_factory=list)
    """The workers of each team in which their order matters."""
    team_file: str | None = None
    default_team: bool = False
    model: dict[str, Any] | None = None
    """The settings of a model that was given over the team's own."""
    budget: Budget = Budget()
    """The caps that were given over the team's own."""
    settings: dict[str, str] = Field(default_factory=dict)
    fields: list[str] = Field(default_factory=list)
    """The columns that were asked of the default team."""
    folder: str = ""
    encoding: str | None = None
    public: bool = False
    """Its items do not carry the label `private`, whatever the team says."""
    temporal: str | None = None
    """The server through which worker processes carry it out."""
    queue: str | None = None
    """Where its coordinator waits for one of them."""
    definition: dict[str, str] = Field(default_factory=dict)
    """A digest of each part of the team, which such a process must have too."""
    caller: Caller | None = None
    """Only in the run's first event."""
    uploaded: bool = False
    """A caller named its files, so their names are no paths here. Only in the run's first event."""
    searched: list[str] | None = None
    """The folders and globs that were named, if that is known. Only in the run's first event."""
    own_files: list[str] = Field(default_factory=list)
    """The ledger's files and folders within those. Only in the run's first event."""
    unfollowed: list[str] = Field(default_factory=list)
    """The unreadable items that are links which must not be opened. Only in the first event."""
    eval: str | None = None
    """The eval that it is a trial of. Only in the run's first event."""


class Table(Record):
    """Where a run's rows come from. Their ids are `file`, `#`, and 1 to `rows`."""

    file: str
    rows: int
    sheet: str | None = None
    sha256: str | None = None
    """Of its file."""

    @property
    def ids(self) -> list[str]:
        return [f"{self.file}#{number}" for number in range(1, self.rows + 1)]


class Process(Record):
    host: str
    pid: int
    space: str | None = None
    """Equal for processes that can see each other's pids."""

    def __str__(self) -> str:
        return f"{self.pid}@{self.host}"
