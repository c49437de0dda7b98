"""Run teams of LLM agents, and prove whether the job got done."""

TYPE_CHECKING = False  # not typing's, since the command cannot handle Ctrl-C until this has run

if TYPE_CHECKING:
    from signoff.api.export import export
    from signoff.api.ledger import Ledger
    from signoff.api.receipts import verify_receipt, write_receipt
    from signoff.api.run import aresume, arun, resume, run, work
    from signoff.config.command import Command
    from signoff.config.loader import load_team
    from signoff.config.team import Team, Worker
    from signoff.config.tools import Tool
    from signoff.core.contract import Artifact, Brief, Evidence, Item, Report
    from signoff.core.errors import SignoffError
    from signoff.core.patch import Patch, TestRun
    from signoff.core.result import Draft, Result
    from signoff.models.model import Model
    from signoff.runtime.context import Context
    from signoff.runtime.delegation import Outcome

__all__ = [
    "Artifact",
    "Brief",
    "Command",
    "Context",
    "Draft",
    "Evidence",
    "Item",
    "Ledger",
    "Model",
    "Outcome",
    "Patch",
    "Report",
    "Result",
    "SignoffError",
    "Team",
    "TestRun",
    "Tool",
    "Worker",
    "aresume",
    "arun",
    "export",
    "load_team",
    "resume",
    "run",
    "verify_receipt",
    "work",
    "write_receipt",
]

# Loaded on first use, so that `signoff --help` and `from signoff import Report` are quick.
_HOMES = {
    "api.export": ["export"],
    "api.ledger": ["Ledger"],
    "api.receipts": ["verify_receipt", "write_receipt"],
    "api.run": ["aresume", "arun", "resume", "run", "work"],
    "config.command": ["Command"],
    "config.loader": ["load_team"],
    "config.team": ["Team", "Worker"],
    "config.tools": ["Tool"],
    "core.contract": ["Artifact", "Brief", "Evidence", "Item", "Report"],
    "core.errors": ["SignoffError"],
    "core.patch": ["Patch", "TestRun"],
    "core.result": ["Draft", "Result"],
    "models.model": ["Model"],
    "runtime.context": ["Context"],
    "runtime.delegation": ["Outcome"],
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        from importlib import import_module

        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"signoff.{home}"), name)
        raise AttributeError(f"module 'signoff' has no attribute {name!r}")
