"""A scripted chat-completions server on loopback, which costs far less than any of its clients.

It prints its URL, serves until its stdin closes, and then prints what it counted.
"""

import asyncio
import json
import re
import sys
from collections import Counter
from contextlib import suppress

from .scripts import SCRIPTS, Script

HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"


class Server:
    def __init__(self, script: Script) -> None:
        self._script, self._at_once = script, 0
        self.counts = Counter[str]()

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            with suppress(asyncio.IncompleteReadError, ConnectionError):
                while True:
                    head = await reader.readuntil(b"\r\n\r\n")
                    (length,) = re.findall(rb"(?i)content-length: *(\d+)", head)
                    reply = await self._reply(await reader.readexactly(int(length)))
                    writer.write(HEAD % len(reply) + reply)
        finally:
            writer.close()

    async def _reply(self, body: bytes) -> bytes:
        self._at_once += 1
        self.counts.update(requests=1, bytes=len(body))
        self.counts |= Counter(largest=len(body), most_at_once=self._at_once)
        request = json.loads(body)
        message = {"role": "assistant", "content": None, **await self._script(request)}
        self._at_once -= 1
        received = len(message["content"] or json.dumps(message["tool_calls"]))
        self.counts.update(received=received)
        self.counts.setdefault("first", len(body) + received)
        finish = "tool_calls" if "tool_calls" in message else "stop"
        read, written = len(body) // 4, received // 4
        usage = {"prompt_tokens": read, "completion_tokens": written}
        completion = {
            "id": f"reply-{self.counts['requests']}",
            "object": "chat.completion",
            "created": 1,
            "model": request["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": usage | {"total_tokens": read + written},
        }
        return json.dumps(completion).encode()


async def main(script: str, setting: str) -> None:
    server = Server(SCRIPTS[script](setting))
    listener = await asyncio.start_server(server.serve, "127.0.0.1", 0, backlog=1024)
    print(f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}/v1", flush=True)
    await asyncio.to_thread(sys.stdin.read)
    print(json.dumps(server.counts))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
