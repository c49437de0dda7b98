"""What many tests need: items, honest workers, the command, and a model server on loopback."""

import json
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from textwrap import dedent

from signoff import Item, Ledger, Model, Team, Worker

PROJECT = Path(__file__).parent.parent
SIGNOFF = [sys.executable, "-m", "signoff"]

MET = {"met": True, "reason": "It does."}
DONE = {"satisfied": True, "looping": False, "progress": True}


def items(count):
    return [Item(id=f"doc{n}", text=f"Lease {n} ends in {2030 + n}.") for n in range(1, count + 1)]


def honest(brief):
    """Quotes each of its items, and gives the last word of the first."""
    return {
        "result": brief.items[0].text.rstrip(".").split()[-1],
        "evidence": [{"source": item.id, "quote": item.text} for item in brief.items],
    }


def finds_nothing(request):
    """A second look that agrees that each cell is empty."""
    return {"found": dict.fromkeys(request.shape["properties"]["found"]["properties"])}


def rereads(**answers):
    """A second reader who gives these answers, and finds every statement borne out."""

    def reply(request):
        asked = request.shape["properties"]["answers"]["properties"]
        met = {name: MET for name, shape in asked.items() if "met" in shape.get("properties", ())}
        return {"answers": dict.fromkeys(asked) | met | answers}

    return reply


def safe(function, **keys):
    return Worker(python=function, effects="none", **keys)


def fanout(worker, **keys):
    return Team(topology="fanout", workers={"reader": worker}, **keys)


def events(result, kind=None):
    found = [entry.event for entry in Ledger().events(result.run)]
    return [event for event in found if kind in (None, event.type)]


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(dedent(text).lstrip("\n"))
    return path


def cli(*words, **options):
    return subprocess.run(
        [*SIGNOFF, *words], capture_output=True, text=True, timeout=120, **options
    )


def completion(content=None, *, calls=None, finish="stop", usage=(100, 20)):
    """A chat-completions body. Content that is not text is sent as JSON."""
    if not isinstance(content, str | None):
        content = json.dumps(content)
    message = {"role": "assistant", "content": content, "tool_calls": calls}
    counts = usage and {
        "prompt_tokens": usage[0],
        "completion_tokens": usage[1],
        "total_tokens": sum(usage),
    }
    return {
        "id": "c",
        "object": "chat.completion",
        "created": 1,
        "model": "served",
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": counts,
    }


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    @property
    def url(self):
        return f"http://127.0.0.1:{self.server_port}/v1"

    def model(self, **settings):
        return Model(name="served", base_url=self.url, **settings)


@contextmanager
def model_server(respond):
    """`respond(body)` gives a body, (status, body, headers), or None to drop the connection."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.requests.append(body)
            server.headers.append(self.headers)
            if (reply := respond(body)) is None:
                return
            status, payload, headers = reply if isinstance(reply, tuple) else (200, reply, {})
            data = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
            self.send_response(status)
            sized = {"Content-Type": "application/json", "Content-Length": len(data), **headers}
            for name, value in sized.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)

        def do_CONNECT(self):
            server.headers.append(self.headers)
            self.send_error(403)

        def log_message(self, *_):
            pass

    with _Server(("127.0.0.1", 0), Handler) as server:
        server.requests, server.headers = [], []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
