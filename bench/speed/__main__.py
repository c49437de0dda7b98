"""Run signoff and its peers on the same work, and say which targets hold.

It ends with 1 if a side failed to do the work, and else with 3 if a target is missed.
"""

import argparse
import json
import os
import platform
import sqlite3
import sys
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from signoff.models.model import EMBEDDED

from . import documents, embedded, fanning, looping, starting, supervising
from .figures import Row
from .lab import PEERS, Failed, Lab

ROWS = {
    "documents": documents.DOCUMENTS,
    "rows": fanning.ROWS,
    "growth": fanning.GROWTH,
    "calls": fanning.CALLS,
    "rounds": supervising.ROUNDS,
    "long": supervising.LONG,
    "loop": looping.LOOP,
    "plan": supervising.PLAN,
    "resume": fanning.RESUME,
    "start": starting.START,
}
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "signoff-bench")
WARM_UP = 0.001
"""The scale of a first pass that is not counted. It fills the bytecode cache and the disk's."""

Json = dict[str, Any]


def measured(row: Row, lab: Lab, repeat: int, *, warm: bool) -> Json:
    try:
        if warm and row.warms_up:
            row.measure(replace(lab, scale=WARM_UP))
        passes = [row.measure(lab) for _ in range(repeat)]
    except Failed as failure:
        return {"work": row.work, "failed": str(failure), "figures": {}, "targets": []}
    figures = {name: median(one[name] for one in passes) for name in passes[0]}
    targets = [
        {
            "name": target.name,
            "value": target.value(figures),
            "must_be": f"{target.relation} {target.bound:.4g}",
            "holds": target.holds(figures) if lab.scale == 1 else None,
        }
        for target in row.targets
    ]
    return {"work": row.work, "figures": figures, "targets": targets, "passes": passes}


def setting(lab: Lab) -> Json:
    versions = {name: version(name) for name in ("signoff", "pydantic-ai-slim")}
    if lab.has_peers:
        code = "import sys, importlib.metadata as m; print(*map(m.version, sys.argv[1:]))"
        found = lab.time(lab.folder(), lab.peers_python, "-c", code, *PEERS).output.split()
        versions |= dict(zip(PEERS, found, strict=True))
    versions |= {"Python": platform.python_version(), "SQLite": sqlite3.sqlite_version}
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    return {"versions": versions, "machine": machine, "load": round(os.getloadavg()[0], 2)}


def print_row(name: str, row: Json) -> None:
    print(f"\n{name}: {row['work']}")
    if "failed" in row:
        print(f"  FAILED, so there is no figure. {row['failed']}")
    for figure, value in row["figures"].items():
        print(f"  {figure:<52}{value:>10.{0 if value >= 100 else 2}f}")
    for target in row["targets"]:
        value = "-" if target["value"] is None else f"{target['value']:.3f}"
        verdict = {True: "holds", False: "MISSED", None: "not judged"}[target["holds"]]
        print(f"> {target['name']:<52}{value:>10}  {target['must_be']}: {verdict}")
    sys.stdout.flush()


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m bench.speed", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help=f"some of: {', '.join(ROWS)}; by default, all")
    add(
        "--embedded",
        nargs="?",
        const=EMBEDDED,
        metavar="local:HUB/REPO",
        help="measure the embedded model, and only the rows that are named",
    )
    add("--cuad", type=Path, metavar="FOLDER", help="also measure ten columns of its contracts")
    add("--repeat", type=int, default=1, metavar="N", help="give the median of N passes")
    add("--scale", type=float, default=1, help="such as 0.1; targets are judged only at 1")
    add("--no-peers", action="store_true", help="measure only signoff")
    add("--no-warm-up", action="store_true", help="leave out the small first pass")
    add("--cache", type=Path, default=CACHE, metavar="FOLDER", help="for the peers and bytecode")
    add("--json", action="store_true", help="print one JSON document")
    options = parser.parse_args()
    if unknown := [name for name in options.rows if name not in ROWS]:
        parser.error(f"there is no row {unknown[0]!r}. Choose from: {', '.join(ROWS)}")
    if not (options.repeat >= 1 and 0 < options.scale <= 100):
        parser.error("--repeat must be at least 1, and --scale above 0 and at most 100")
    return options


def main() -> int:
    options, rows = arguments(), {}
    chosen = {name: ROWS[name] for name in options.rows or (() if options.embedded else ROWS)}
    if options.embedded:
        chosen["embedded"] = embedded.row(options.embedded.removeprefix("local:"))
    if options.cuad:
        chosen["contracts"] = documents.contracts_row(options.cuad.resolve())
    has_peers = not options.no_peers and bool(chosen.keys() & ROWS)
    cache = options.cache.resolve()
    cache.mkdir(parents=True, exist_ok=True)
    # Not in /tmp, which may be in memory, where a durable write costs nothing.
    with TemporaryDirectory(dir=cache) as scratch:
        lab = Lab(Path(scratch), cache, options.scale, has_peers)
        about = setting(lab) | {"scale": options.scale, "repeat": options.repeat}
        if not options.json:
            print(", ".join(f"{name} {number}" for name, number in about["versions"].items()))
            print("{machine}; load {load}; scale {scale:g}; median of {repeat}".format(**about))
        for name, row in chosen.items():
            rows[name] = measured(row, lab, options.repeat, warm=not options.no_warm_up)
            if not options.json:
                print_row(name, rows[name])
    if options.json:
        print(json.dumps(about | {"rows": rows}, indent=2))
    missed = any(target["holds"] is False for row in rows.values() for target in row["targets"])
    return 1 if any("failed" in row for row in rows.values()) else 3 if missed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Failed as failure:
        sys.exit(f"error: {failure}")
