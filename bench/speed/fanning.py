"""The rows in which one question goes to many items."""

import shutil
import signal
import time
from pathlib import Path

from .figures import Figures, Row, Target, costs
from .lab import Lab, Served, Timed, model_server, require, team
from .work import GOAL, write_leases, years

RUN = "bench"
AT_ONCE = 64
PARTIAL = 3


def start(folder: Path, name: str, rows: int) -> list[object]:
    return ["run", GOAL, "--rows", write_leases(folder, rows), "--team", team(name), "--id", RUN]


def checked(timed: Timed, rows: int) -> Timed:
    result = timed.json
    require(result["status"] == "complete", f"signoff's run is {result['status']}.")
    items = result["items"]
    require([item["result"] for item in items] == years(rows), "signoff's answers are wrong.")
    verified = all(item["evidence"] and item["checked_by"] == ["code"] for item in items)
    require(verified, "signoff verified no evidence for some row.")
    return timed


def by_signoff(lab: Lab, name: str, rows: int, *options: str) -> Timed:
    folder = lab.folder()
    return checked(lab.signoff(folder, *start(folder, name, rows), *options, "--json"), rows)


def by_peer(lab: Lab, program: str, rows: int, *url: str) -> Timed:
    timed = lab.peer(program, write_leases(lab.folder(), rows), *url)
    require(timed.json == years(rows), f"The answers of {program} are wrong.")
    return timed


def no_op_rows(lab: Lab) -> Figures:
    rows = lab.scaled(10_000)
    figures = costs("signoff", by_signoff(lab, "rows", rows))
    if lab.has_peers:
        figures |= costs("LangGraph", by_peer(lab, "langgraph_fanout.py", rows))
    return figures


def growth(lab: Lab) -> Figures:
    rows = lab.scaled(10_000)
    small, large = by_signoff(lab, "rows", rows), by_signoff(lab, "rows", rows * 10)
    return costs("a tenth", small) | costs("all", large)


def model_calls(lab: Lab) -> Figures:
    rows = lab.scaled(1000)

    def check(side: str, served: Served) -> None:
        sent, at_once = served.counts["requests"], served.counts["most_at_once"]
        require(sent == rows, f"{side} made {sent} calls, not {rows}.")
        require(at_once <= AT_ONCE, f"{side} made {at_once} calls at once.")

    with model_server("reading", 200) as served:
        timed = by_signoff(lab, "calls", rows, "--model", "scripted", "--base-url", served.url)
    check("signoff", served)
    figures = costs("signoff", timed)
    peers = {"LangGraph": "langgraph_fanout.py", "openai-agents": "agents_fanout.py"}
    for side, program in peers.items() if lab.has_peers else ():
        with model_server("reading", 200) as served:
            figures |= costs(side, by_peer(lab, program, rows, served.url))
        check(side, served)
    return figures | {"ideal s": -(-rows // AT_ONCE) * 0.2}


def resuming(lab: Lab) -> Figures:
    """One long run is killed near its end. A copy of it goes on until a budget stops it."""
    rows, killed, stopped = lab.scaled(100_000, least=400), lab.folder(), lab.folder()
    at = str(rows - 200)
    lab.signoff(killed, *start(killed, "rows", rows), exits=-signal.SIGKILL, KILLED_AT_ROW=at)
    shutil.copytree(killed, stopped, dirs_exist_ok=True)
    lab.signoff(stopped, "resume", RUN, "--budget", f"dispatches={rows - 50}", exits=PARTIAL)
    began, times = time.monotonic(), killed / "times"
    timings = {
        "resume, killed": lab.signoff(killed, "resume", RUN, TIMES_FILE=str(times)),
        "resume, stopped": lab.signoff(
            stopped, "resume", RUN, "--budget", f"dispatches={rows * 2}"
        ),
        "resume, finished": lab.signoff(killed, "resume", RUN),
        "show": lab.signoff(killed, "show", RUN),
        "show --json": lab.signoff(killed, "show", RUN, "--json"),
    }
    require("complete" in timings["show"].output, "`show` does not say that the run is complete.")
    for shown in (timings["show --json"], lab.signoff(stopped, "show", RUN, "--json")):
        dispatches = checked(shown, rows).json["spent"]["dispatches"]
        require(dispatches <= rows + AT_ONCE, "A resume did recorded work again.")
    figures = {k: v for name, timed in timings.items() for k, v in costs(name, timed).items()}
    return figures | {"killed, until work goes on s": float(times.read_text().split()[0]) - began}


ROWS = Row(
    "10,000 rows, no-op async workers",
    no_op_rows,
    [
        Target("LangGraph s", "signoff s", "at least", 4),
        Target("signoff MiB", "LangGraph MiB", "under", 1),
    ],
)
GROWTH = Row(
    "100,000 rows, and a tenth of them",
    growth,
    [Target("all s", "a tenth s", "at most", 12), Target("all MiB", None, "under", 1024)],
)
CALLS = Row(
    "1,000 model calls of 200 ms, 64 at once",
    model_calls,
    [
        Target("LangGraph s", "signoff s", "above", 1),
        Target("openai-agents s", "signoff s", "above", 1),
    ],
)
RESUME = Row(
    "Resume, and show, of a 100,000-item run",
    resuming,
    [Target(f"{how} s", None, "under", 1) for how in ("show", "show --json")],
)
