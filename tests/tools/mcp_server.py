"""An MCP server on stdio that misbehaves on request. It lists one tool to a page.

It notes in `log.txt` each start, call and cancellation, and the process id of each process.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

HINTS = {
    "search": {"readOnlyHint": True},
    "look": {"readOnlyHint": True, "openWorldHint": False},
    "put": {"idempotentHint": True, "openWorldHint": False},
    "send": {"readOnlyHint": False},
}
ODD = ["a.b", "a/b", "a_b", "é" * 70, "é" * 71]
NAMES = [*HINTS, *ODD, "echo", "media", "fail", "refuse", "hang", "die", "unsound"]
SCHEMAS = {
    "echo": {"type": "object", "properties": {"n": {"type": "integer"}}},
    "unsound": {"type": "object", "properties": {"n": {"type": "whole"}}},
}
MEDIA = [
    {"type": "text", "text": "A chart."},
    {"type": "image", "data": "AAAA", "mimeType": "image/png"},
    {"type": "resource", "resource": {"uri": "memo://a", "text": "Words."}},
    {"type": "resource", "resource": {"uri": "memo://b", "blob": "AAAA"}},
    {"type": "resource_link", "uri": "memo://c", "name": "c"},
]
KEY = os.environ.get("KEY")


def note(line):
    with Path("log.txt").open("a") as log:
        print(line, file=log)


def text(words, **more):
    return {"result": {"content": [{"type": "text", "text": words}], **more}}


def listing(cursor):
    name = NAMES[cursor % len(NAMES)]
    tool = {"name": name, "inputSchema": SCHEMAS.get(name, {"type": "object"})}
    tool |= {"annotations": HINTS[name]} if name in HINTS else {}
    goes_on = cursor + 1 < len(NAMES) or "endless" in sys.argv
    return {"result": {"tools": [tool]} | ({"nextCursor": str(cursor + 1)} if goes_on else {})}


def called(name, params):
    note(f"call {name}")
    if name == "die":
        note(f"pid {subprocess.Popen(['sleep', '600']).pid}")
        sys.exit(f"Out of tea, {KEY}.")
    if name == "echo":
        return text(json.dumps({"argv": sys.argv[1:], "env": dict(os.environ), **params}))
    return {
        "hang": None,
        "media": {"result": {"content": MEDIA}},
        "put": {"result": {"content": [], "structuredContent": {"n": 1}}},
        "fail": text(f"No such tea for {KEY}", isError=True),
        "refuse": {"error": {"code": -32602, "message": "Not today"}},
    }.get(name, text(f"{name} of {sys.argv[1:]}"))


def answer(method, params):
    if method == "initialize":
        about = {"serverInfo": {"name": "test", "version": "1"}, "capabilities": {"tools": {}}}
        return {"result": {"protocolVersion": "2025-06-18", **about}}
    if method == "tools/list":
        return listing(int(params.get("cursor") or 0))
    if method == "tools/call":
        return called(params["name"], params)
    return {"error": {"code": -32601, "message": "Unknown method"}}


note(f"start\npid {os.getpid()}")
print("A banner, which is not JSON.", flush=True)
print("Chatter.\n" * 20_000, file=sys.stderr, flush=True)
if "broken" in sys.argv:
    sys.exit(f"The key {KEY} is wrong.")
for line in sys.stdin:
    message = json.loads(line)
    if "id" not in message or "mute" in sys.argv:
        note(message["method"])
    elif reply := answer(message["method"], message.get("params") or {}):
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
