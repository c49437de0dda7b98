"""A pytest plugin for the kit's own process. It changes no check, only what the kit sends."""

import os
from itertools import count

import httpx
import pytest

_send, _serial = httpx.Client.send, count()


def _with_token(client, request, **options):
    """The kit has no option for one."""
    if request.url.host == "127.0.0.1":
        request.headers["Authorization"] = f"Bearer {os.environ['SIGNOFF_TOKEN']}"
    return _send(client, request, **options)


httpx.Client.send = _with_token


def pytest_addoption(parser):
    parser.addoption("--fresh-ids", action="store_true", help="Give each message an id of its own.")


@pytest.fixture(autouse=True)
def fresh_ids(request, monkeypatch):
    """The kit sends one messageId for all the tasks of a kind, and expects a new task each time."""
    from tck.transport.http_json_client import HttpJsonClient
    from tck.transport.jsonrpc_client import JsonRpcClient

    def renaming(send):
        def renamed(client, message, **options):
            if name := message.get("messageId"):
                message = message | {"messageId": f"{name}-{next(_serial)}"}
            return send(client, message, **options)

        return renamed

    for client in (HttpJsonClient, JsonRpcClient) if request.config.option.fresh_ids else ():
        for method in ("send_message", "send_streaming_message"):
            monkeypatch.setattr(client, method, renaming(getattr(client, method)))
