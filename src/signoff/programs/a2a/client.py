"""A client for one remote agent: A2A 1.0 or 0.3, JSON-RPC or REST, as its card says.

It contacts only the origins that the user named, and limits the size of each reply.
"""

from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, Self

import httpx2
from a2a import types
from a2a.client import A2ACardResolver, A2AClientError, ClientConfig, ClientFactory
from a2a.client.client import ClientCallContext
from a2a.types import Message, Part, Role, Task, TaskState, TaskStatus
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH
from a2a.utils.errors import A2AError, TaskNotFoundError
from google.protobuf.json_format import MessageToDict, ParseDict, ParseError
from opentelemetry import propagate

from signoff.core.contract import as_text
from signoff.core.encoding import digest, well_formed_json
from signoff.core.errors import clip, describe
from signoff.programs.a2a import (
    Busy,
    Declined,
    Forgotten,
    Outage,
    RemoteFile,
    RemoteTask,
    TooLarge,
    Unsent,
)

LONGEST_SEND = 24 * 3600
"""Seconds. Some agents name their task only once it is done, whatever they are asked."""

LARGEST_REPLY = 64 * 2**20
TIMEOUT = httpx2.Timeout(30)

_certificates = cache(httpx2.create_ssl_context)

JSON = "application/json"
_STATES = {number: name.removeprefix("TASK_STATE_").lower() for name, number in TaskState.items()}


class Agent:
    """Every method raises Outage or Declined, and no other Exception."""

    def __init__(self, url: str, token: str | None, other_origins: Sequence[str]) -> None:
        self._url, self._token = url, token
        self._http = _http_client(url, token, other_origins)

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
        self._takes_data = not modes or any(mode.startswith((JSON, "*/*")) for mode in modes)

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
                message.parts.append(json_part(data))
            request = types.SendMessageRequest(message=message)
            patient = ClientCallContext(timeout=LONGEST_SEND)
            (reply,) = [one async for one in self._client.send_message(request, context=patient)]
            if reply.HasField("message"):
                return _read_message(reply.message)
            return _read_task(reply.task)

    async def get(self, task: str, *, history: bool = True) -> RemoteTask:
        request = types.GetTaskRequest(id=task, history_length=None if history else 0)
        with self._faults():
            return _read_task(await self._client.get_task(request))

    async def cancel(self, task: str) -> RemoteTask:
        with self._faults():
            return _read_task(await self._client.cancel_task(types.CancelTaskRequest(id=task)))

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


def _http_client(url: str, token: str | None, other_origins: Sequence[str]) -> httpx2.AsyncClient:
    """The hooks see every request, whether a card or a redirect led to it."""
    home = httpx2.URL(url).origin
    allowed = {home, *(httpx2.URL(other).origin for other in other_origins)}

    async def before(request: httpx2.Request) -> None:
        to = request.url
        if to.origin not in allowed:
            raise Unsent(
                f"It points to {to.scheme}://{to.netloc.decode()}, which the team does not name. "
                "Give that as its `url`, or among its `other_origins`"
            )
        request.headers.pop("Authorization", None)
        if token and to.origin == home:
            request.headers["Authorization"] = f"Bearer {token}"
        propagate.inject(request.headers)

    return httpx2.AsyncClient(
        headers={"Accept-Encoding": "identity"},
        timeout=TIMEOUT,
        verify=_certificates(),
        trust_env=False,  # a proxy would see the token
        follow_redirects=True,
        max_redirects=5,
        event_hooks={"request": [before], "response": [_check_response]},
    )


async def _check_response(response: httpx2.Response) -> None:
    status = response.status_code
    if status in (401, 403):
        raise Unsent(f"It answered HTTP {status}. Check the token that its `token_env` names")
    if status == 429:
        raise Busy("It answered HTTP 429, too many requests")
    if status == 413:
        raise Declined("It answered HTTP 413, too large a request")
    if status in (502, 503, 504):
        raise Outage(f"It answered HTTP {status}")
    if response.headers.get("Content-Encoding", "identity") != "identity":
        raise Outage("It compressed its reply unasked, so the size has no bound")
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _BoundedStream(response.stream)


class _BoundedStream(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        """Buffer and repair the body, since protobuf rejects a reply with a lone surrogate."""
        body = bytearray()
        async for chunk in self._stream:
            body += chunk
            if len(body) > LARGEST_REPLY:
                raise TooLarge(f"Its reply is larger than {LARGEST_REPLY // 2**20} MiB")
        yield well_formed_json(body.decode(errors="replace")).encode()

    async def aclose(self) -> None:
        await self._stream.aclose()


def json_part(value: Any) -> Part:
    """Fall back to text if a data part would lose digits: it stores every number as a double."""
    with suppress(ParseError, OverflowError):
        part = ParseDict({"data": value, "mediaType": JSON}, Part(), max_recursion_depth=50)
        if MessageToDict(part)["data"] == value:
            return part
    return Part(text=as_text(value), media_type=JSON)


def _read_message(message: Message) -> RemoteTask:
    status = TaskStatus(state=TaskState.TASK_STATE_COMPLETED, message=message)
    return _read_task(Task(status=status, metadata=message.metadata))


def _read_task(task: Task) -> RemoteTask:
    status = task.status
    # A server moves a status's message into the history as soon as another message comes.
    spoken = [message for message in task.history if message.role == Role.ROLE_AGENT]
    if status.message.parts and status.message not in spoken[-1:]:
        spoken.append(status.message)
    last = spoken[-1] if spoken else Message()
    # Not every framework makes artifacts: some leave their answer in their last message.
    outputs: list[Sequence[Part]] = [artifact.parts for artifact in task.artifacts] or [last.parts]
    parts = [part for output in outputs for part in output]
    return RemoteTask(
        id=task.id,
        context=task.context_id,
        state=_STATES.get(status.state, "unspecified"),
        said=_text(last.parts) or " ".join(map(as_text, _data(last.parts))),
        status=digest(status.state, status.timestamp.ToNanoseconds(), len(spoken), last.message_id),
        messages=frozenset(message.message_id for message in task.history),
        texts=[text for output in outputs if (text := _text(output))],
        data=_data(parts),
        files=[_file(part) for part in parts if part.url or part.raw],
        spent=_with_integers(MessageToDict(task.metadata).get("spent")),
    )


def _file(part: Part) -> RemoteFile:
    return RemoteFile(part.url or part.filename or "unnamed", part.media_type, part.raw or None)


def _text(parts: Iterable[Part]) -> str:
    """A streamed text comes as many parts, cut anywhere."""
    return "".join(part.text for part in parts).strip()


def _data(parts: Iterable[Part]) -> list[Any]:
    return [_with_integers(MessageToDict(part.data)) for part in parts if part.HasField("data")]


def _with_integers(value: Any) -> Any:
    """A data part has only doubles, so 42 comes as 42.0."""
    match value:
        case float() if value.is_integer() and abs(value) <= 2**53:
            return int(value)
        case dict():
            return {key: _with_integers(inner) for key, inner in value.items()}
        case list():
            return [_with_integers(inner) for inner in value]
    return value
