"""Loading a fixture into a real ledger, and comparing what a release gave with what we give."""

import json
import sqlite3
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import psycopg

HERE = Path(__file__).parent
BINARY_IN_POSTGRES = {"data", "once"}


@dataclass(frozen=True)
class Fixture:
    folder: Path
    name: str

    def __str__(self):
        return f"{self.folder.name}/{self.name}"

    @cached_property
    def recorded(self):
        return json.loads((self.folder / "runs" / f"{self.name}.json").read_text("utf-8"))

    @property
    def receipt(self):
        return self.folder / "receipts" / f"{self.name}.json"

    def events(self, run):
        """As they were read then, so with the defaults that are not stored."""
        defaults = json.loads((self.folder / "event-defaults.json").read_text("utf-8"))
        return [
            {
                "seq": row["seq"],
                "at": row["at"],
                "event": defaults[row["body"]["type"]] | row["body"],
            }
            for row in self.recorded["tables"]["events"]
            if row["run"] == run
        ]

    def load_sqlite(self, path):
        with closing(sqlite3.connect(path)) as db, db:
            db.execute("PRAGMA synchronous = OFF")
            db.executescript((self.folder / "sqlite.sql").read_text("utf-8"))
            for table, row in self._rows(binary={"data"}):
                columns = [one[1] for one in db.execute(f"PRAGMA table_info({table})")]
                if columns:
                    marks = ", ".join(f":{name}" for name in columns)
                    db.execute(f"INSERT INTO {table} VALUES ({marks})", row)
        return path

    def load_postgres(self, url):
        with psycopg.connect(url) as db:
            db.execute("DROP SCHEMA IF EXISTS signoff CASCADE")
            db.execute((self.folder / "postgres.sql").read_text("utf-8"))
            for table, row in self._rows(BINARY_IN_POSTGRES):
                into = f"signoff.{table} ({', '.join(row)})"
                marks = ", ".join(f"%({name})s" for name in row)
                db.execute(f"INSERT INTO {into} VALUES ({marks})", row)
            db.execute("SELECT setval('signoff.epochs', max(epoch) + 1) FROM signoff.runs")
        return url

    def _rows(self, binary):
        for table, rows in self.recorded["tables"].items():
            for row in rows:
                yield table, {name: _stored(name, value, binary) for name, value in row.items()}


def _stored(column, value, binary):
    """JSON is kept as JSON, for reading. The hashes show that this gives back the same bytes."""
    if column in ("body", "data"):
        value = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        value = value.replace("[secret:", r"\u005bsecret:")  # as a placeholder is stored
    return value.encode() if column in binary and value is not None else value


FIXTURES = [
    Fixture(file.parent.parent, file.stem) for file in sorted(HERE.glob("format-*/runs/*.json"))
]


def as_known(now, then):
    """`now` as plain data, without the fields that it has gained since `then`."""
    if isinstance(then, dict) and now is not None:
        field = now.__getitem__ if isinstance(now, Mapping) else now.__getattribute__
        names = now if isinstance(now, Mapping) else dir(now)
        return {name: as_known(field(name), then[name]) for name in then if name in names}
    if isinstance(then, list) and isinstance(now, list | tuple):
        return [*map(as_known, now, then), *now[len(then) :]]
    return now


def opening(result):
    """The run's `reason` is worded as it is read, and its workspace is beside the ledger."""
    return result.model_dump(mode="json", exclude={"reason", "workspace"})


def verdict(verification):
    """A newer converter may give another text, which is counted but is no fault."""
    checked = {"sources", "sources_not_given", "quotes", "quotes_in_receipt"}
    whole = dict.fromkeys(["holds", "faults", "signed_off", "status", "sha256"], True)
    return verification.model_dump(mode="json", include=whole | {"checked": checked})


def ending(result):
    """What a resume must arrive at, however it words its prompts and messages."""
    items = {"__all__": {"id", "status", "result", "evidence", "attempts"}}
    spent = {"model_calls", "tool_calls", "dispatches"}
    whole = dict.fromkeys(["status", "stop_reason", "answer", "coverage", "questions"], True)
    return result.model_dump(mode="json", include=whole | {"items": items, "spent": spent})


IDENTIFIERS = {
    "task_opened": ["task", "frame", "worker", "purpose", "work"],
    "step_started": ["step", "kind", "name", "identity"],
    "question_asked": ["task", "kind"],
    "root_checked": ["frame", "key"],
    "left_open": ["frame", "key"],
}


def identifiers(entries):
    """The tags of the events, and the ids, keys and digests by which a replay finds its steps."""
    events = [entry.event for entry in entries]
    lines = {
        " | ".join([one.type, *(getattr(one, name) for name in IDENTIFIERS.get(one.type, ()))])
        for one in events
    }
    return sorted(line for line in lines if "~audit-" not in line)  # those have a random seed
