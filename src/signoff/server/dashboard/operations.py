"""Typed functions as HTTP routes. Both the routes and the OpenAPI document come from these.

A function takes the desk, the parameters in its path, and a `query` or a `body`. One that is not
async runs in a thread, so that no fold holds up the server.
"""

from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from functools import cached_property
from inspect import iscoroutinefunction
from typing import Any, TypeVar, get_type_hints
from urllib.parse import quote

from pydantic import BaseModel, TypeAdapter, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from signoff.core.errors import UsageError, describe
from signoff.server.dashboard.desk import Desk
from signoff.server.dashboard.shapes import Download, Shape
from signoff.server.guard import refusal
from signoff.server.refusals import Invalid, Unavailable, Unknown, Untimely, log

F = TypeVar("F", bound=Callable[..., Any])

STREAM = AsyncIterator[str]
_STATUS = {Invalid: 400, UsageError: 400, Unknown: 404, Untimely: 409, Unavailable: 503}


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    function: Callable[..., Any]

    @cached_property
    def types(self) -> dict[str, Any]:
        """Of its parameters, and under `return` of its reply."""
        return {k: kind for k, kind in get_type_hints(self.function).items() if k != "desk"}

    def route(self, desk: Desk) -> Route:
        async def endpoint(request: Request) -> Response:
            try:
                return await self._respond(desk, request)
            except Exception as error:
                return _failure(error)

        return Route(self.path, endpoint, methods=[self.method])

    async def _respond(self, desk: Desk, request: Request) -> Response:
        given = await self._arguments(request)
        if "run" in given:
            await run_in_threadpool(desk.folds.head, given["run"])
        if iscoroutinefunction(self.function):
            return _response(await self.function(desk, **given))
        return await run_in_threadpool(lambda: _response(self.function(desk, **given)))

    async def _arguments(self, request: Request) -> dict[str, Any]:
        query = dict(request.query_params)
        if self.types["return"] == STREAM and (last := request.headers.get("last-event-id")):
            query["after"] = last
        try:
            given = {
                name: TypeAdapter(self.types[name]).validate_python(value)
                for name, value in request.path_params.items()
            }
            if kind := self.types.get("query"):
                given["query"] = kind.model_validate(query)
            else:
                Shape.model_validate(query)  # it has no fields, so it refuses any parameter
            if kind := self.types.get("body"):
                given["body"] = kind.model_validate_json(await request.body() or b"{}")
        except ValidationError as error:
            raise Invalid(f"The request is wrong: {describe(error)}.") from None
        return given


class Operations(list[Operation]):
    def get(self, path: str) -> Callable[[F], F]:
        return self._adding("GET", path)

    def post(self, path: str) -> Callable[[F], F]:
        return self._adding("POST", path)

    def _adding(self, method: str, path: str) -> Callable[[F], F]:
        def add(function: F) -> F:
            self.append(Operation(method, path, function))
            return function

        return add


def _response(reply: BaseModel | Download | AsyncIterator[str]) -> Response:
    if isinstance(reply, BaseModel):
        return Response(reply.model_dump_json(), media_type="application/json")
    if isinstance(reply, Download):
        attached = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(reply.name)}"}
        return Response(reply.data, headers=attached, media_type="application/octet-stream")
    return StreamingResponse(reply, media_type="text/event-stream")


def _failure(error: Exception) -> Response:
    """Whoever holds this token is the operator, and is told everything."""
    status = next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 500)
    if status == 500:
        log.warning("A request failed: %s", describe(error))
    return refusal(status, describe(error))
