"""What a caller is told of a run: accepted work, and none of the server's folders or keys."""

import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from signoff.core import closure, result
from signoff.core.items import ItemResult
from signoff.core.result import OpenQuestion, Result
from signoff.core.tasks import ROOT
from signoff.outputs.summary import left_out_line
from signoff.server.watch import Watch
from signoff.store import Location, file_of
from signoff.store.base import Store
from signoff.store.contents import Contents
from signoff.store.secrets import Secrets
from signoff.teams.reading import result_of

_ANY_URL = re.compile(r"\b[a-z]{1,16}://\S+")
_ANY_FOLDER = re.compile(r"(?<![\w:/.…])(?:/[\w.@+~-]+)+(?=/[\w.])")


class Discretion:
    def __init__(self, store: Store, team: Path, ledger: Location) -> None:
        self._store, self._secrets = store, Secrets.of_environment()
        beside = [file.parent] if (file := file_of(ledger)) else []
        places = (team, *beside, Path.cwd(), Path.home(), Path(sys.prefix))
        names = {str(p) for place in places for p in (place.absolute(), place.resolve())}
        folders = sorted((name for name in names if Path(name).name), key=len, reverse=True)
        self._own = re.compile(rf"(?<![\w.-])(?:{'|'.join(map(re.escape, folders))})(?![\w-])")

    def text(self, text: str) -> str:
        """Without the server's keys and folders. Other paths may be what the work is about."""
        return self._own.sub("…", self._secrets.strike(text))

    def strictly(self, text: str) -> str:
        """Without any folder or URL, for an error, which can name whatever the server reaches."""
        return _ANY_FOLDER.sub("…", self.text(_ANY_URL.sub("…", text)))

    def _value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.text(key): self._value(one) for key, one in value.items()}
        if isinstance(value, list):
            return [self._value(one) for one in value]
        return self.text(value) if isinstance(value, str) else value

    def result(self, watch: Watch, questions: list[OpenQuestion]) -> Result:
        whole = result_of(self._store, watch.run, watch.state)
        answer = whole.answer if watch.phase == "complete" else self._accepted(watch, whole)
        items = [self._item(item) for item in whole.items]
        is_table = answer == result.table(whole.items)
        told = {
            "answer": result.table(items) if is_table else self._value(answer),
            "reason": whole.reason and self.strictly(whole.reason),
            "items": items,
            "unresolved": [self.strictly(text) for text in whole.unresolved],
            "questions": questions,
            "workspace": None,
        }
        return whole.model_copy(update=told)

    def _accepted(self, watch: Watch, whole: Result) -> Any:
        """In place of the last answer proposed, which the root check may have refused."""
        state = watch.state
        refs = (state.artifacts[task.id] for task in closure.accepted_work(state, ROOT))
        return result.table(whole.items) or result.joined(
            [result.artifact(ref, Contents(self._store)) for ref in refs]
        )

    def _item(self, item: ItemResult) -> ItemResult:
        # The caller's own words go back as they came, or it could not check the quote.
        evidence = [
            one if one.source == item.id else replace(one, quote=self.text(one.quote))
            for one in item.evidence
        ]
        return replace(
            item,
            result=self._value(item.result) if item.status == "accepted" else None,
            evidence=evidence,
            reason=item.reason and self.strictly(item.reason),
        )

    def summary(self, watch: Watch) -> str:
        """Where the run stands, in words that cannot be taken for more than they are."""
        left_out = watch.state.started.left_out
        return self._standing(watch) + (f" {left_out_line(left_out)}" if left_out else "")

    def _standing(self, watch: Watch) -> str:
        accepted, total = watch.progress
        work = (
            f"Items accepted: {accepted} of {total}." if total else f"Tasks accepted: {accepted}."
        )
        match watch.phase:
            case "complete":
                waived = sum(item in watch.state.waivers for item in watch.state.scope)
                return f"Signed off. {work}" + (f" Waived: {waived}." if waived else "")
            case "queued":
                return "Not begun yet."
            case "running":
                return f"Still running. {work}"
            case "blocked":
                return f"Not finished: {_awaited(watch)} {work}"
        assert watch.state.stopped, "a run that has ended has stopped"
        stopped = watch.state.stopped
        return f"NOT signed off ({stopped.stop_reason}). {work} {self.strictly(stopped.reason)}"


def _awaited(watch: Watch) -> str:
    if watch.is_stuck:
        return "the server cannot go on with it, and its log tells its operator why."
    if watch.is_taken_over:
        return "the server's operator has taken it over."
    return "it waits for an answer."
