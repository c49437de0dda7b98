"""Sites on loopback, and a worker that makes the tool calls that a test lists."""

import os
import shutil
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import signoff
from signoff import Team, Worker
from signoff.testing import ScriptedModel
from support import finds_nothing

NOTHING = {"nothing_found": True}


def needs(program):
    absent = not shutil.which(program) and not os.environ.get("CI")
    return pytest.mark.skipif(absent, reason=f"{program} is not on PATH")


async def alone(ctx):
    return await ctx.delegate("only", "user")


def team_with(*tools, **keys):
    worker = Worker(tools=list(tools), attempts=1, max_turns=40)
    return Team(topology=alone, workers={"user": worker}, accept=[bool], **keys)


def told(model):
    """What the model was told of each call, less the line that names the call."""
    *_, last = (request for request in model.requests if request.purpose == "work")
    texts = [message.text for message in last.messages if message.role == "tool"]
    return [text.partition("\n")[2] if text.startswith("Result of") else text for text in texts]


def use(kit, *calls, **keys):
    model = ScriptedModel(search=finds_nothing, work=[*calls, NOTHING])
    signoff.run("Look.", team=team_with(kit, **keys), model=model)
    return told(model)


def accepts_nothing_found(kit, *calls, **keys):
    model = ScriptedModel(search=finds_nothing, work=[*calls, NOTHING])
    return signoff.run("Look.", team=team_with(kit, **keys), model=model).status == "complete"


def page(body, kind="text/html", status=200, **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return status, {"Content-Type": kind, **named}, body


def redirect(to):
    return page("", status=302, Location=to)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        found = self.server.pages.get(self.path.partition("?")[0], page("None.", status=404))
        status, headers, body = found(self) if callable(found) else found
        data = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        for name, value in {"Content-Length": str(len(data)), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class _Site(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.pages, self.requests, self.connections = {}, [], 0
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"

    def verify_request(self, *_):
        self.connections += 1
        return True

    def handle_error(self, *_):
        """Clients hang up on purpose."""


@contextmanager
def serving(tls=None):
    with _Site() as site:
        if tls:
            site.socket = tls.wrap_socket(site.socket, server_side=True)
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield site
        finally:
            site.shutdown()


@pytest.fixture
def site():
    with serving() as site:
        yield site


@pytest.fixture
def forbidden():
    """A site that no test allows, and that nothing may so much as connect to."""
    with serving() as site:
        site.pages["/"] = page("Secret.")
        yield site
    assert site.connections == 0


@pytest.fixture(autouse=True)
def lookups(monkeypatch):
    """The names asked for. Those in .test are loopback, and no other leaves the machine."""
    asked, real = [], socket.getaddrinfo

    def look_up(host, port, *args, **options):
        name = host.decode() if isinstance(host, bytes) else host
        asked.append(name)
        if name.endswith(".test") or name == "localhost":
            return real("127.0.0.1", port, *args, **options)
        flags = socket.AI_NUMERICHOST
        return real(name, port, type=socket.SOCK_STREAM, flags=flags)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return asked
