"""Servers for tests, in a thread or as the command, and a plain JSON-RPC caller."""

import asyncio
import json
import os
import subprocess
import threading
import time
from concurrent.futures import Future
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from uuid import uuid4

import httpx2

from signoff import Ledger
from signoff.server import http
from signoff.server.app import open_site
from signoff.server.host import Host, HostOptions
from support import SIGNOFF, write

CLERK = Path(__file__).with_name("clerk.py")
TOKEN = "made-up-token-0123456789"
CALLERS_TOKEN = "made-up-token-for-callers"
PATIENCE = 60


def team_file(folder, name="leases", topology="fanout", more=""):
    (folder / "clerk.py").write_text(CLERK.read_text())
    reader = "{job: Read one lease., python: clerk.py:read, effects: none}"
    text = f"topology: {topology}\nworkers:\n  reader: {reader}\n{more}\n"
    return str(write(folder / f"{name}.yaml", text))


def eventually(look):
    deadline = time.monotonic() + PATIENCE
    while not (seen := look()):
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.02)
    return seen


def message(*parts, goal="Find the years.", **fields):
    """Each string is the text of an item."""
    named = [
        {"text": part, "filename": f"doc{n}"} if isinstance(part, str) else part
        for n, part in enumerate(parts, 1)
    ]
    parts = [{"text": goal}, *named]
    return {"role": "ROLE_USER", "messageId": uuid4().hex, "parts": parts, **fields}


def reply(task, text, **fields):
    return message(goal=text, taskId=task["id"], **fields)


def state(task):
    return task["status"]["state"].removeprefix("TASK_STATE_")


def said(task):
    return task["status"]["message"]["parts"][0]["text"]


def artifacts(task):
    parts = {one["name"]: one["parts"][0] for one in task.get("artifacts", [])}
    return {name: part.get("text") or part.get("data") or part for name, part in parts.items()}


class Refused(Exception):
    def __init__(self, error):
        super().__init__(f"{error['code']}: {error['message']}")


class Agent:
    def __init__(self, url, folder, token=TOKEN):
        self.url, self.token, self.ledger = url, token, Ledger(folder / "ledger.db")
        headers = {"Authorization": f"Bearer {token}", "A2A-Version": "1.0"}
        self.http = httpx2.Client(
            base_url=url, headers=headers, timeout=PATIENCE, trust_env=False, verify=False
        )

    def call(self, method, headers=None, **params):
        body = self.http.post("/a2a/jsonrpc", json=_request(method, params), headers=headers).json()
        if "error" in body:
            raise Refused(body["error"])
        return body["result"]

    def send(self, message, headers=None, **configuration):
        return self.call("SendMessage", headers, message=message, configuration=configuration)[
            "task"
        ]

    def begin(self, message):
        return self.send(message, returnImmediately=True)

    def get(self, task):
        return self.call("GetTask", id=task["id"])

    def until(self, task, wanted):
        eventually(lambda: state(self.get(task)) == wanted)
        return self.get(task)

    @contextmanager
    def stream(self, method, **params):
        with self.http.stream("POST", "/a2a/jsonrpc/", json=_request(method, params)) as response:
            lines = (line for line in response.iter_lines() if line.startswith("data:"))
            yield (json.loads(line[5:])["result"] for line in lines)


def _request(method, params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


@asynccontextmanager
async def _server(options, max_runs, protocol="a2a", app=None, **more):
    if app:
        async with Host.open(
            HostOptions(protocol, options["team"], options, max_runs, **more)
        ) as host:
            yield http.Server(app(host, TOKEN), host.close)
    else:
        async with open_site(options, max_runs, **more) as site:
            yield http.Server(site.app(TOKEN, CALLERS_TOKEN), site.close)


@contextmanager
def in_thread(team, folder, max_runs=4, settings=None, options=None, **more):
    options = {"team": team, "ledger": folder / "ledger.db", "settings": settings} | (options or {})
    started = Future()

    async def serve():
        try:
            async with _server(options, max_runs, **more) as server:
                started.set_result(server)
                await server.serve([listener])
        except Exception as error:
            started.set_exception(error)

    with http.bind(0) as listener:
        agent = Agent(http.url(listener), folder)
        thread = threading.Thread(target=asyncio.run, args=[serve()])
        thread.start()
        server = started.result()
        try:
            with agent.http:
                yield agent
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def as_command(folder, *words, token=TOKEN, ledger=None):
    """What it logs is in the folder's file `log`."""
    words = [*SIGNOFF, *words, "--port", "0", "--ledger", ledger or str(folder / "ledger.db")]
    env = os.environ | {"SIGNOFF_TOKEN": token}
    with (
        (folder / "log").open("a") as log,
        subprocess.Popen(words, stdout=subprocess.PIPE, stderr=log, text=True, env=env) as process,
    ):
        try:
            where, secret = process.stdout.readline(), process.stdout.readline()
            assert where.startswith("Serving"), (folder / "log").read_text()
            agent = Agent(where.split()[-1], folder, token or secret.split()[-1])
            agent.process, agent.printed = process, secret.split()[-1]
            agent.link = process.stdout.readline().split()[-1] if "serve" in words else None
            with agent.http:
                yield agent
        finally:
            process.kill()
