"""One remote agent, through the SDK's client: 1.0 or 0.3, JSON-RPC or REST, as its card says."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import httpx2
from a2a import types
from a2a.client import A2ACardResolver, A2AClientError, ClientConfig, ClientFactory
from a2a.client.client import ClientCallContext
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH
from a2a.utils.errors import A2AError, TaskNotFoundError

from signoff.core.errors import clip, describe
from signoff.programs.a2a import http, parts
from signoff.programs.a2a.base import Declined, Forgotten, Outage, RemoteTask, Unsent

LONGEST_SEND = 24 * 3600
"""Seconds. Some agents name their task only once it is done, whatever they are asked."""


class Agent:
    """Every method raises Outage or Declined, and no other Exception."""

    def __init__(self, url: str, token: str | None, other_origins: Sequence[str]) -> None:
        self._url, self._token = url, token
        self._http = http.confined(url, token, other_origins)

    async def __aenter__(self) -> Self:
        try:
            await self._read_card()
        except BaseException:
            await self._http.aclose()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._http.aclose()

    async def _read_card(self) -> None:
        config = ClientConfig(
            streaming=False,
            polling=True,
            httpx_client=self._http,
            supported_protocol_bindings=["JSONRPC", "HTTP+JSON"],
        )
        factory = ClientFactory(config)
        path = "" if self._url.endswith(".json") else AGENT_CARD_WELL_KNOWN_PATH
        try:
            with self._faults():
                card = await A2ACardResolver(self._http, self._url, path).get_agent_card()
                self._client = factory.create(card)
        except (Declined, Outage) as fault:
            raise Unsent(f"Its card cannot be used. {fault}") from None
        modes = {*card.default_input_modes, *(m for one in card.skills for m in one.input_modes)}
        self._takes_data = not modes or any(mode.startswith((parts.JSON, "*/*")) for mode in modes)

    async def send(
        self, name: str, text: str, *, data: Any = None, to: RemoteTask | None = None
    ) -> RemoteTask:
        """`data` goes only to an agent that takes JSON: others refuse it, or take it for a file."""
        message = types.Message(
            message_id=name,
            role=types.Role.ROLE_USER,
            parts=[types.Part(text=text)],
            task_id=to.id if to else None,
            context_id=to.context if to else None,
        )
        with self._faults():
            if data is not None and self._takes_data:
                message.parts.append(parts.of_json(data))
            request = types.SendMessageRequest(message=message)
            patient = ClientCallContext(timeout=LONGEST_SEND)
            (reply,) = [one async for one in self._client.send_message(request, context=patient)]
            if reply.HasField("message"):
                return parts.of_message(reply.message)
            return parts.of_task(reply.task)

    async def get(self, task: str, *, history: bool = True) -> RemoteTask:
        request = types.GetTaskRequest(id=task, history_length=None if history else 0)
        with self._faults():
            return parts.of_task(await self._client.get_task(request))

    async def cancel(self, task: str) -> RemoteTask:
        with self._faults():
            return parts.of_task(await self._client.cancel_task(types.CancelTaskRequest(id=task)))

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except (Declined, Outage):
            raise
        except Exception as error:
            words = str(error) if isinstance(error, A2AError) else describe(error)
            words = words.replace(self._token, "[secret]") if self._token else words
            raise _kind_of(error)(clip(words.partition("\nFor more")[0], 500).rstrip(".")) from None


def _kind_of(error: Exception) -> type[Exception]:
    cause = error.__cause__
    if isinstance(error, TaskNotFoundError):
        return Forgotten
    if isinstance(error, A2AError) and not isinstance(error, A2AClientError):
        return Declined
    if isinstance(cause, httpx2.HTTPStatusError) and cause.response.is_client_error:
        return Unsent
    return Unsent if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout) else Outage
