"""Makes the fixtures of the format that the installed signoff writes. See README.md."""

import getpass
import json
import os
import re
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import chdir, closing, contextmanager
from operator import itemgetter
from pathlib import Path

import psycopg
from cluster.rig import temporal
from compatibility.fixtures import HERE, Fixture, ending, identifiers, opening, verdict
from compatibility.scenarios import ENVIRONMENT, RUN, SCENARIOS, take_calls, write_sources
from psycopg.rows import dict_row
from services import postgres, program

import signoff
from signoff import Ledger

FOLDER, HOST = "/srv/made-up", "made-up-host"
SQLITE = "ledger.db"


def main():
    os.environ |= ENVIRONMENT
    with tempfile.TemporaryDirectory() as scratch, postgres() as server, temporal() as dispatcher:
        made = Path(scratch, "made")
        for name in SCENARIOS:
            print(name, file=sys.stderr)
            with workplace():
                record(Fixture(made, name), server.url(), dispatcher.address)
        for file in made.rglob("*.*"):
            check_anonymous(file)
        first = Fixture(made, "complete").events(RUN)[0]["event"]
        target = HERE / f"format-{first['format']}"
        if target.exists():
            sys.exit(f"{target} exists. If that format is not released, delete it and run again.")
        shutil.copytree(made, target)


@contextmanager
def workplace():
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_sources()
        yield


def record(fixture, url, address):
    scenario = SCENARIOS[fixture.name]
    ledger = SQLITE if scenario.made_in == "sqlite" else url
    play(fixture.name, ledger, address)
    fixture.folder.mkdir(exist_ok=True)
    runs = Ledger(ledger).runs()
    if ledger == SQLITE:  # the rows are read from Postgres, and the original notes its copy
        Ledger(SQLITE).copy(*runs, to=(ledger := url))
        save_schemas(fixture.folder, url)
    save_defaults(fixture.folder, Ledger(ledger).events(RUN), rows := tables(url))
    fixture.receipt.parent.mkdir(exist_ok=True)
    signoff.write_receipt(RUN, fixture.receipt, ledger=ledger)
    stored = repr(rows) + fixture.receipt.read_text("utf-8")
    assert not any(secret in stored for secret in ENVIRONMENT.values())
    recorded = {
        "calls": take_calls(),
        "results": {run: opening(Ledger(ledger).result(run)) for run in runs},
        "verdict": verdict(signoff.verify_receipt(fixture.receipt, items=scenario.given)),
    }
    if scenario.made_in != "temporal":
        recorded["ending"] = ending(scenario.finish(ledger))
        recorded["calls_on_resume"] = take_calls()
        with workplace():
            scenario.start(SQLITE)
            scenario.finish(SQLITE)
            recorded["identifiers"] = identifiers(Ledger(SQLITE).events(RUN))
    save(fixture.folder / "runs" / f"{fixture.name}.json", recorded | {"tables": rows})


def play(name, ledger, address):
    scenario = SCENARIOS[name]
    chosen = f"SCENARIOS[{name!r}]"
    if scenario.made_in == "temporal":
        where = f"ledger={ledger!r}, temporal={address!r}"
        with spawn(f"signoff.work({chosen}.team(), {where})") as worker:
            status = spawn(f"{chosen}.start({where})").wait()
            worker.kill()
    else:
        status = spawn(f"{chosen}.start({ledger!r})", scenario.kill_at).wait()
    assert status == (128 + signal.SIGKILL if scenario.kill_at else 0), status
    if scenario.resumed:
        assert spawn(f"signoff.resume(RUN, team={chosen}.team(), ledger={ledger!r})").wait() == 0


def spawn(code, kill_at=None):
    """Under a made-up folder and host name, since events hold both and cannot be edited after."""
    disguise = ["bwrap", "--dev-bind", "/", "/", "--die-with-parent"]
    disguise += ["--tmpfs", "/srv", "--bind", Path.cwd(), FOLDER, "--chdir", FOLDER]
    disguise += ["--unshare-uts", "--hostname", HOST]
    script = f"import signoff\nfrom compatibility.scenarios import RUN, SCENARIOS\n{code}"
    variables = os.environ | {"PYTHONPATH": str(HERE.parent), "KILL_AT": kill_at or ""}
    return subprocess.Popen([*disguise, sys.executable, "-c", script], env=variables)


def tables(url):
    """Postgres has each table and column that SQLite has, so its rows serve for both."""
    query = "SELECT tablename FROM pg_tables WHERE schemaname = 'signoff' ORDER BY 1"
    with psycopg.connect(url, row_factory=dict_row) as db:
        names = [row["tablename"] for row in db.execute(query)]
        found = {
            name: [readable(row) for row in db.execute(f"SELECT * FROM signoff.{name}")]
            for name in names
        }
    found["events"].sort(key=itemgetter("run", "seq"))
    return found


def readable(row):
    row.pop("place", None)  # Postgres numbers the runs again as they are loaded
    row = {name: one.decode() if isinstance(one, bytes) else one for name, one in row.items()}
    return {name: json.loads(one) if name in ("body", "data") else one for name, one in row.items()}


def save_schemas(folder, url):
    folder.mkdir(exist_ok=True)
    with closing(sqlite3.connect(SQLITE)) as db:
        pragmas = ["journal_mode", "application_id", "user_version"]
        lines = [f"PRAGMA {one} = {db.execute(f'PRAGMA {one}').fetchone()[0]}" for one in pragmas]
        lines += [sql for (sql,) in db.execute("SELECT sql FROM sqlite_master WHERE sql NOT NULL")]
    (folder / "sqlite.sql").write_text("".join(f"{line};\n" for line in lines))
    flags = ["--schema=signoff", "--schema-only", "--no-owner", "--no-privileges"]
    dump = subprocess.check_output([program("pg_dump"), *flags, url], text=True)
    statements = re.sub(
        r"(?m)^(--|\\|SET (?!check_function_bodies)|SELECT pg_catalog).*\n", "", dump
    )
    (folder / "postgres.sql").write_text(re.sub(r"\n{3,}", "\n\n", statements).strip() + "\n")


def save_defaults(folder, entries, rows):
    """A field that has its default is not stored, which makes the default part of the format."""
    file = folder / "event-defaults.json"
    defaults = json.loads(file.read_text("utf-8")) if file.exists() else {}
    bodies = {row["seq"]: row["body"] for row in rows["events"] if row["run"] == RUN}
    for entry in entries:
        left_out = [name for name in entry.event.__struct_fields__ if name not in bodies[entry.seq]]
        known = defaults.setdefault(entry.event.type, {})
        known |= {name: getattr(entry.event, name) for name in left_out}
    save(file, dict(sorted(defaults.items())))


def save(file, value):
    file.parent.mkdir(exist_ok=True)
    file.write_text(laid_out(value) + "\n", "utf-8")


def laid_out(value, indent=""):
    """JSON with one line for each row of a table, and each field of a result."""
    inner = indent + "  "
    if value and isinstance(value, list):
        lines = [inner + json.dumps(one, ensure_ascii=False, default=str) for one in value]
        return "[\n" + ",\n".join(lines) + f"\n{indent}]"
    if value and isinstance(value, dict) and len(indent) < 6:
        lines = [f"{inner}{json.dumps(key)}: {laid_out(one, inner)}" for key, one in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    return json.dumps(value, ensure_ascii=False)


def check_anonymous(file):
    text = file.read_text("utf-8")
    paths = [HERE.parent.parent, Path.home(), sys.prefix, tempfile.gettempdir()]
    names = {socket.gethostname(), getpass.getuser()} - {"root"}  # also the name of a frame
    for private in [*map(str, paths), *names]:
        assert not re.search(rf"(?<!\w){re.escape(private)}\b", text), f"{file} holds {private}"


if __name__ == "__main__":
    main()
