"""What the API's routes share: their dependencies, JSON parsing and error responses."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from pydantic import BeforeValidator, NonNegativeInt, ValidationError
from pydantic_core import InitErrorDetails, PydanticCustomError, from_json
from starlette.datastructures import MutableHeaders

from signoff.core.errors import UsageError, describe
from signoff.server.dashboard.schemas import ErrorBody, Schema
from signoff.server.dashboard.state import AppState
from signoff.server.errors import Conflict, InvalidRequest, NotFound, TooLarge, Unavailable, log
from signoff.server.http import error_response
from signoff.server.run_cache import head_of

_STATUS = {
    InvalidRequest: 400,
    UsageError: 400,
    NotFound: 404,
    Conflict: 409,
    TooLarge: 413,
    Unavailable: 503,
}

LastEventId = Annotated[
    NonNegativeInt | None, BeforeValidator(lambda text: text or None), Header(alias="Last-Event-ID")
]


async def _app_state(request: Request) -> Any:
    return request.app.state.dashboard


App = Annotated[AppState, Depends(_app_state)]


def _existing_run(state: App, run: str) -> str:
    head_of(state.cache.store, run)
    return run


RunId = Annotated[str, Depends(_existing_run)]


async def _no_query(query: Annotated[Schema, Query()]) -> None:
    """`Schema` has no fields and forbids extra ones, so any query parameter is an error."""


NO_QUERY = Depends(_no_query)


def api_router() -> APIRouter:
    return APIRouter(
        prefix="/api",
        route_class=JsonRoute,
        # This only declares the token in the OpenAPI document. `http.Guard` checks it.
        dependencies=[Depends(HTTPBearer(scheme_name="token", auto_error=False))],
        responses={"default": {"model": ErrorBody, "description": "Refused, or failed."}},
        generate_unique_id_function=lambda route: route.name,
    )


class JsonRoute(APIRoute):
    """Reads every body as JSON, and reports every error as an `ErrorBody`."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handler(request: Request) -> Response:
            # `curl -d` labels its body as a form. `http.Guard` refuses other sites' forms.
            MutableHeaders(scope=request.scope)["content-type"] = "application/json"
            try:
                return await handle(_JsonRequest(request.scope, request.receive))
            except HTTPException:
                raise
            except Exception as error:
                return _error_response(error)

        return handler


class _JsonRequest(Request):
    async def body(self) -> bytes:
        return await super().body() or b"{}"

    async def json(self) -> Any:
        """Unlike `json.loads`, this parser rejects lone surrogates, which cannot be stored."""
        try:
            return from_json(await self.body())
        except ValueError as error:
            raise HTTPException(400, f"The request is wrong: Invalid JSON: {error}") from None


def _error_response(error: Exception) -> Response:
    """Nothing is redacted, because only the operator's token opens these routes."""
    if isinstance(error, RequestValidationError):
        return error_response(400, f"The request is wrong: {describe(_as_pydantic(error))}.")
    status = next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 500)
    if status == 500:
        log.warning("A request failed: %s", describe(error))
    return error_response(status, describe(error))


def _as_pydantic(error: RequestValidationError) -> ValidationError:
    """Without the "body" or "query" that FastAPI puts before each field's name."""
    details = [
        InitErrorDetails(type=PydanticCustomError(e["type"], e["msg"]), loc=e["loc"][1:], input="")
        for e in error.errors()
    ]
    return ValidationError.from_exception_data("request", details)
