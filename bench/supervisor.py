"""Count the model calls and tokens that a supervisor spends on five made-up jobs.

    python bench/supervisor.py [JOB...] [--seed N] [--model NAME [--base-url URL]]

With no model, the replies are scripted and right at the first try, so the counts are the least that
signoff itself needs. `{job}` in a base URL stands for the job's name. Two jobs need the sandbox.
"""

import argparse
import random
import re
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass, field
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import signoff
from signoff import Model, Team, Tool, Worker
from signoff.core.chat import Request
from signoff.core.contract import as_text
from signoff.testing import ScriptedModel, call

MET = {"met": True, "reason": "It does."}
REGIONS = ["north", "south", "east", "west"]
CAUSES = ["a full disk", "an expired certificate", "a bad deploy", "a network fault"]


@dataclass
class Job:
    goal: str
    answer_has: list[str]
    script: dict[str, Any]
    files: list[str] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)


def step(name: str, worker: str, task: str, **keys: Any) -> dict[str, Any]:
    return {"id": name, "worker": worker, "task": task, **keys}


def report(result: str, source: str, quote: str) -> dict[str, Any]:
    return {"result": result, "evidence": [{"source": source, "quote": quote}]}


def judge(request: Request) -> dict[str, Any]:
    asked = request.shape["properties"].get("criteria", {}) if request.shape else {}
    return MET | {"criteria": dict.fromkeys(asked.get("properties", ()), MET)}


def table(name: str, header: str, rows: list[tuple[Any, ...]]) -> str:
    lines = [header, *(",".join(map(str, row)) for row in rows)]
    Path(name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    return name


def capital(draw: random.Random, site: str) -> Job:
    script = {"work": [{"result": "Canberra"}], "judge": [MET]}
    return Job("What is the capital of Australia?", ["Canberra"], script)


def csv_sum(draw: random.Random, site: str) -> Job:
    rows = [(n, draw.choice(REGIONS), draw.randint(10, 900)) for n in range(1, 2001)]
    region = draw.choice(REGIONS)
    total, said = sum(row[2] for row in rows if row[1] == region), f"This month's is {region}."
    page = f"<h1>Made-up sales notes</h1><p>We review one region each month. {said}</p>"
    Path("site/notes.html").write_text(page, encoding="utf-8")
    code = (
        "import csv\nrows = csv.DictReader(open('sales.csv'))\n"
        f"print(sum(int(row['amount']) for row in rows if row['region'] == '{region}'))"
    )
    steps = [
        step("s1", "web_reader", f"Which region does {site}/notes.html name?"),
        step("s2", "coder", "Add up that region's amounts.", needs=["s1"], items=["*"]),
    ]
    work = [
        *(call("fetch_page", url=f"{site}/notes.html"), report(region, "call-1", said)),
        *(call("run_python", code=code), report(str(total), "call-1", str(total))),
    ]
    return Job(
        f"What are the total sales of the region that is under review, by {site}/notes.html?",
        [str(total)],
        {"plan": [{"acceptance": [], "steps": steps}], "work": work, "accept": judge},
        [table("sales.csv", "order,region,amount", rows)],
        {"team": "generalist", "settings": {"allow": "127.0.0.1"}},
    )


def join(draw: random.Random, site: str) -> Job:
    customers = [(n, draw.choice(REGIONS)) for n in range(1, 201)]
    orders = [(n, draw.randint(1, 200), draw.randint(10, 900)) for n in range(1, 1001)]
    total = sum(amount for _, buyer, amount in orders if customers[buyer - 1][1] == "west")
    code = (
        "import csv\nread = lambda name: csv.DictReader(open(name))\n"
        "west = {row['customer'] for row in read('customers.csv') if row['region'] == 'west'}\n"
        "print(sum(int(row['amount']) for row in read('orders.csv') if row['customer'] in west))"
    )
    steps = [step("s1", "coder", "Join them, and add up.", items=["*"], together=True)]
    work = [call("run_python", code=code), report(str(total), "call-1", str(total))]
    return Job(
        "How much did the customers in the west order in all?",
        [str(total)],
        {"plan": [{"acceptance": [], "steps": steps}], "work": work, "accept": judge},
        [
            table("customers.csv", "customer,region", customers),
            table("orders.csv", "order,customer,amount", orders),
        ],
        {"team": "generalist"},
    )


def synthesis(draw: random.Random, site: str) -> Job:
    usual, *others = draw.sample(CAUSES, len(CAUSES))
    causes = draw.sample([usual] * 15 + others * 5, 30)
    files = [f"incident-{n:02}.txt" for n in range(1, 31)]
    for name, cause in zip(files, causes, strict=True):
        service, minutes = draw.choice(["Checkout", "Search", "Login"]), draw.randint(5, 240)
        text = (
            f"Made-up report.\n{service} was down for {minutes} minutes. We traced it to {cause}."
        )
        Path(name).write_text(text, encoding="utf-8")

    def work(request: Request) -> dict[str, Any]:
        found = re.search(r'id="(.*?)"(?s:.*)(We traced it to (.*)\.)', request.messages[-1].text)
        assert found
        return report(found[3], found[1], found[2])

    steps = [step("s1", "reader", "Give the cause.", items=["*"])]
    plan = {"acceptance": [], "steps": steps, "write": "Name the usual cause."}
    workers = {"reader": Worker(job="Reads documents."), "writer": Worker(job="Writes summaries.")}
    return Job(
        "Find the cause of each incident, then say which cause is the most common.",
        [usual.partition(" ")[2]],
        {"plan": [plan], "work": work, "text": [f"Most came from {usual}."], "accept": judge},
        files,
        {"team": Team(workers=workers)},
    )


def specialists(draw: random.Random, site: str) -> Job:
    price, notice = f"{draw.randint(20, 90)},000 euros a year", f"{draw.randint(30, 90)} days"

    def get_quote(vendor: str) -> str:
        """The vendor's price."""
        return f"{vendor} costs {price}."

    def get_contract(vendor: str) -> str:
        """The terms of the vendor's contract."""
        return f"Either side can end the contract with {notice} of notice."

    def scan(vendor: str) -> str:
        """Scan the vendor's service for security faults."""
        raise ConnectionError("the scanner is down for the week")

    jobs = {"finance": get_quote, "legal": get_contract, "security": scan}
    workers = {
        name: Worker(job=f"The {name} specialist.", tools=[Tool(python=tool, effects="none")])
        for name, tool in jobs.items()
    }
    reports = {
        "get_quote": report(price, "call-1", f"costs {price}"),
        "get_contract": report(notice, "call-1", f"{notice} of notice"),
        "scan": {"status": "failed", "reason": "The scanner is down."},
    }

    def work(request: Request) -> Any:
        tool = request.tools[0].name
        return reports[tool] if request.messages[2:] else call(tool, vendor="Acme")

    steps = [step(name, name, "Look at Acme.", meets=[f"c{n}"]) for n, name in enumerate(jobs, 1)]
    plan = {
        "acceptance": ["Its price.", "Its notice period.", "A security review."],
        "steps": steps,
    }
    stop = {"satisfied": False, "looping": False, "progress": True, "stop": "The scanner is down."}
    return Job(
        "Should we buy from Acme? I need its price, its notice period and a security review.",
        [price.split()[0], notice.split()[0]],
        {"plan": [plan], "work": work, "round": [stop], "accept": judge},
        options={"team": Team(workers=workers)},
    )


JOBS: dict[str, Callable[[random.Random, str], Job]] = {
    one.__name__: one for one in (capital, csv_sum, join, synthesis, specialists)
}


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_: Any) -> None:
        """Print nothing."""


@contextmanager
def folder_with_a_site() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("site").mkdir()
        handler = partial(Quiet, directory=Path("site").resolve())
        with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            try:
                yield f"http://127.0.0.1:{server.server_port}"
            finally:
                server.shutdown()


def measure(name: str, seed: int, model: Model | None = None) -> dict[str, Any]:
    with folder_with_a_site() as site:
        job = JOBS[name](random.Random(seed), site)
        model = model or ScriptedModel(**job.script)
        result = signoff.run(job.goal, job.files, model=model, **job.options)
        tasks = signoff.Ledger().details(result.run).tasks
    answer = as_text(result.answer).replace(",", "")
    return {
        "job": name,
        "calls": result.spent.model_calls,
        "tokens": result.spent.tokens,
        "tasks": len(tasks),
        "retries": sum(max(0, len(task.verdicts) - 1) for task in tasks),
        "ending": result.status,
        "open criteria": sum(one.status == "open" for one in result.criteria),
        "right": all(part.replace(",", "") in answer for part in job.answer_has),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(JOBS))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--model")
    parser.add_argument("--base-url")
    options = parser.parse_args()
    if unknown := set(options.jobs) - JOBS.keys():
        parser.error(f"there is no job {min(unknown)}")
    for number, name in enumerate(options.jobs or JOBS):
        url = options.base_url and options.base_url.replace("{job}", name)
        row = measure(name, options.seed, options.model and Model(name=options.model, base_url=url))
        if not number:
            print("|", " | ".join(row), "|\n" + "|---" * len(row) + "|")
        print("|", " | ".join(map(str, row.values())), "|", flush=True)


if __name__ == "__main__":
    main()
