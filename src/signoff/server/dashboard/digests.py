"""Small projections of every run, saved in the ledger so that no run is folded for them twice."""

import time
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from typing import Generic, TypeVar

from pydantic import BaseModel, ValidationError

from signoff.core.errors import LedgerError, SignoffError
from signoff.server.dashboard.folds import Fold, Folds

SECONDS_TO_REMEMBER_DAMAGE = 30

M = TypeVar("M", bound=BaseModel)


class Digests(Generic[M]):
    def __init__(self, folds: Folds, kind: type[M], project: Callable[[Fold], M]) -> None:
        self._folds, self._kind, self._project = folds, kind, project
        self._name, self._version = f"dashboard-{kind.__name__.lower()}", version("signoff")
        self._known: dict[str, tuple[str, M]] = {}
        self._damaged: dict[str, tuple[str, float, str]] = {}

    def of(self, run: str) -> M:
        _, head = self._folds.head(run)
        if (known := self._known.get(run)) and known[0] == head:
            return known[1]
        damaged, until, fault = self._damaged.get(run, ("", 0.0, ""))
        if damaged == head and time.monotonic() < until:
            raise LedgerError(fault)
        self._damaged.pop(run, None)
        try:
            known = self._known[run] = self._saved(run, head) or self._made(run)
        except LedgerError as error:
            self._damaged[run] = head, time.monotonic() + SECONDS_TO_REMEMBER_DAMAGE, str(error)
            raise
        return known[1]

    def forget_all_but(self, runs: list[str]) -> None:
        for held in (self._known, self._damaged):
            for run in held.keys() - set(runs):
                held.pop(run, None)

    def _saved(self, run: str, head: str) -> tuple[str, M] | None:
        stamp, _, data = (self._folds.store.kept(run, self._name) or b"").partition(b"\n")
        with suppress(ValidationError):
            if stamp == self._stamp(head):
                return head, self._kind.model_validate_json(data)
        return None

    def _made(self, run: str) -> tuple[str, M]:
        with self._folds.open(run) as fold:
            head, digest = fold.hash, self._project(fold)
            is_growing = fold.driven and not fold.state.stopped
        if not is_growing:
            with suppress(SignoffError):  # a ledger that cannot be written can still be shown
                data = b"%s\n%s" % (self._stamp(head), digest.model_dump_json().encode())
                self._folds.store.keep(run, self._name, data)
        return head, digest

    def _stamp(self, head: str) -> bytes:
        return f"{self._version} {head}".encode()
