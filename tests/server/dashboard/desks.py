"""A served ledger, and the runs that tests put in it."""

import json
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import repeat
from pathlib import Path
from urllib.parse import quote
from uuid import uuid4

from server.serving import eventually
from topologies.supervising import staff

import signoff
from signoff import Item, Team, Tool, Worker
from signoff.store import open_store
from signoff.store.journal import row
from signoff.testing import ScriptedModel, call
from support import MET, rereads, write

SHOP = Path(__file__).with_name("shop.py")
MARKUP = "<img src=x onerror=alert(1)><script>alert(1)</script>"
LONG_PATH = "contracts/2031/north-region/commercial-property/signed-and-countersigned/florist.txt"
BIG = 10420000000000000000001


def team_file(folder, name="shop", more=""):
    reader = f"{{job: Read one lease., python: '{SHOP}:read', effects: none, attempts: 2}}"
    return str(
        write(folder / f"{name}.yaml", f"topology: fanout\nworkers:\n  reader: {reader}\n{more}")
    )


def gated_team(folder):
    """A sender that needs approval for items named mail*, beside the reader."""
    sender = f"  sender: {{python: '{SHOP}:read', effects: none, approval: true}}\n"
    return team_file(folder, "gated", sender + "route: {'mail*': sender, '*': reader}\n")


def upload(name, text):
    return {"name": name, "base64": b64encode(text.encode()).decode()}


class Desk:
    def __init__(self, agent, folder):
        self.http, self.url, self.ledger, self.folder = agent.http, agent.url, agent.ledger, folder

    def get(self, path, **query):
        response = self.http.get(f"/api{path}", params=query)
        assert response.status_code == 200, response.text
        return response.json()

    def rows(self, path, **query):
        return self.get(path, **query)["rows"]

    def post(self, path, **body):
        response = self.http.post(f"/api{path}", json=body)
        assert response.status_code == 200, response.text
        return response.json()

    def send(self, upload, files):
        for name, data in files.items():
            response = self.http.put(f"/api/uploads/{upload}/{quote(name)}", content=data)
            assert response.status_code == 200, response.text

    def refusal(self, method, path, **how):
        error = self.http.request(method, f"/api{path}", **how).json()["error"]
        return error["code"], error["message"]

    def until(self, run, **wanted):
        def look():
            now = self.get(f"/runs/{run}")
            return now if wanted.items() <= now.items() else None

        return eventually(look)

    def run(self, *texts, goal="Find the years.", team=None, named=(), **options):
        """A run of another process, as far as the server can tell."""
        items = [Item(id=f"doc{n}", text=text) for n, text in enumerate(texts, 1)]
        items += [Item(id=name, text=text) for name, text in dict(named).items()]
        options = {"id": f"t{uuid4().hex[:8]}", "ledger": self.ledger.location} | options
        return signoff.run(goal, items, team=team or team_file(self.folder), **options).run

    def append(self, run, event):
        """As a process would have that then died."""
        with closing(open_store(self.ledger.location)) as store:
            store.append(run, [row(event)], {}, None)

    def supervised(self, keys=None, **script):
        model = ScriptedModel(**{"accept": repeat(MET)} | script)
        return self.run(goal="The goal.", team=staff(**keys or {}), model=model)

    def refund(self):
        """A supervisor that stalls, plans again, and then waits for approval of a tool call."""
        first = {"id": "s1", "worker": "clerk", "task": "Find the carrier."}
        second = {"id": "s2", "worker": "cashier", "task": "Refund it.", "needs": ["s1"]}
        model = ScriptedModel(
            plan=[{"facts": {"given": [MARKUP]}, "steps": [first]}, {"steps": [first, second]}],
            round=lambda _: {
                "satisfied": False,
                "looping": True,
                "progress": False,
                "next": [first],
            },
            judge=lambda _: MET,
            reread=rereads(),
            work=_work,
        )
        workers = {
            "clerk": Worker(job="Looks up.", tools=[Tool(python=look_up, effects="none")]),
            "cashier": Worker(job="Refunds.", tools=[Tool(python=refund, approval=True)]),
        }
        return self.run(goal="Refund the order.", team=Team(stalls=0, workers=workers), model=model)


def look_up(order: int) -> str:
    """Look an order up."""
    return f"Order {order} went with\n  Swift Freight. {MARKUP}"


def refund(order: int, note: str) -> str:
    """Refund an order."""
    return "Done."


def _work(request):
    if request.messages[-1].role == "tool":
        return {"result": MARKUP, "evidence": [{"source": "call-1", "quote": "with Swift Freight"}]}
    if any(tool.name == "refund" for tool in request.tools):
        return call("refund", order=BIG, note=f"{MARKUP}\u202e")
    return call("look_up", order=1042)


def messages(response):
    """Server-sent events, each as its fields."""
    fields = {}
    for line in response.iter_lines():
        name, _, value = line.partition(": ")
        if name:
            fields[name] = json.loads(value) if name in ("id", "data") else value
        elif fields:
            yield fields
            fields = {}


def apart(function, *arguments, **options):
    """Playwright has this thread's event loop."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *arguments, **options).result()
