"""Throughput on 1, 2 and 4 worker processes, and what a task costs Temporal and Postgres.

Give it servers that nothing else is using. It leaves its runs in the ledger.
"""

import argparse
import asyncio
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import psycopg
from temporalio.client import Client

import signoff

WORK = """\
import asyncio

async def wait(brief):
    await asyncio.sleep({seconds})
    item = brief.items[0]
    return {{"result": "done", "evidence": [{{"source": item.id, "quote": item.text}}]}}
"""
TEAM = """\
topology: fanout
concurrency: {concurrency}
workers:
  waiter: {{python: "work.py:wait", effects: none}}
"""
POSTGRES = """
SELECT xact_commit, pg_database_size(datname), pg_current_wal_lsn() - '0/0'
FROM pg_stat_database WHERE datname = current_database()
"""


def cpu_ticks(names: dict[int, str]) -> Counter[str]:
    """Of these processes, and of the servers if they are on this machine. Only Linux tells."""
    used: Counter[str] = Counter()
    for file in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            name, _, rest = file.read_text().partition("(")[2].rpartition(") ")
            fields = rest.split()
            ticks = sum(map(int, fields[11:15] if name == "postgres" else fields[11:13]))
            used[names.get(int(file.parent.name), name)] += ticks
    return used


async def activities(address: str) -> int:
    return (await (await Client.connect(address)).count_activities()).count


def counters(given: argparse.Namespace, workers: list[int]) -> dict[str, float]:
    with psycopg.connect(given.ledger) as db:
        commits, size, wal = db.execute(POSTGRES).fetchall()[0]
    ticks = cpu_ticks(dict.fromkeys(workers, "workers") | {os.getpid(): "submitter"})
    return {
        "Temporal activities": asyncio.run(activities(given.temporal)),
        "Postgres transactions": commits,
        "Postgres KB stored": size / 1000,
        "Postgres KB of WAL": float(wal) / 1000,
        **{
            f"CPU ms, {name}": 1000 * ticks[name] / os.sysconf("SC_CLK_TCK")
            for name in ("temporal", "postgres", "workers", "submitter")
        },
    }


def trial(given: argparse.Namespace, team: Path, processes: int) -> dict[str, float]:
    where = ["--team", str(team), "--ledger", given.ledger, "--temporal", given.temporal]
    command = [sys.executable, "-m", "signoff", "worker", *where, "--slots", str(given.slots)]
    rows = [signoff.Item(id=str(n), text=f"Row {n}.") for n in range(given.items)]
    with ExitStack() as running:
        workers = []
        for _ in range(processes):
            workers.append(running.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE)))
            running.callback(workers[-1].terminate)
        for worker in workers:
            if worker.stderr and b"Ready" not in (said := worker.stderr.readline()):
                sys.exit(said.decode())
        pids = [worker.pid for worker in workers]
        before, began = counters(given, pids), time.monotonic()
        result = signoff.run("Wait.", rows, team=team, ledger=given.ledger, temporal=given.temporal)
        seconds = time.monotonic() - began
        time.sleep(2)  # both servers count a little late
        after = counters(given, pids)
    if result.status != "complete" or result.spent.dispatches != given.items:
        sys.exit(f"The run is {result.status} after {result.spent.dispatches} dispatches.")
    return {
        "Seconds": seconds,
        "Items a second": given.items / seconds,
        "Ledger events": len(signoff.Ledger(given.ledger).events(result.run)) / given.items,
        **{name: (after[name] - before[name]) / given.items for name in after},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ledger", required=True, metavar="URL")
    parser.add_argument("--temporal", required=True, metavar="HOST:PORT")
    parser.add_argument("--items", type=int, default=5000)
    parser.add_argument("--seconds", type=float, default=0.5, help="that each item waits")
    parser.add_argument("--slots", type=int, default=2)
    parser.add_argument("--processes", type=int, nargs="+", default=[1, 2, 4])
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "work.py").write_text(WORK.format(seconds=given.seconds))
        team = Path(folder, "team.yaml")
        team.write_text(TEAM.format(concurrency=2 * given.slots * max(given.processes)))
        trials = [trial(given, team, processes) for processes in given.processes]
    speeds = [one["Items a second"] for one in trials]
    table = {"Throughput, as a ratio": [speed / speeds[0] for speed in speeds]}
    table |= {name: [one[name] for one in trials] for name in trials[0]}
    print(f"{'Worker processes':24}", *(f"{processes:8}" for processes in given.processes))
    for name, figures in table.items():
        print("For each task:\n" * (name == "Ledger events"), end="")
        print(f"{name:24}", *(f"{figure:8.2f}" for figure in figures))


if __name__ == "__main__":
    main()
