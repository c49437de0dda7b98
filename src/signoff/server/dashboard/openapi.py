"""The OpenAPI document, made from the operations' own types."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import JsonSchemaMode, models_json_schema

from signoff.server.dashboard.operations import STREAM, Operation
from signoff.server.dashboard.shapes import Download, Failure
from signoff.server.dashboard.views.history import EventRow

PATH = "/api/openapi.json"

Json = dict[str, Any]
Refs = dict[tuple[Any, JsonSchemaMode], Json]


def document(operations: Sequence[Operation]) -> Json:
    replies = [Failure, EventRow, *(one.types["return"] for one in operations)]
    models: list[tuple[Any, JsonSchemaMode]] = [
        *((kind, "serialization") for kind in replies if kind not in (STREAM, Download)),
        *((one.types["body"], "validation") for one in operations if "body" in one.types),
    ]
    refs, schemas = models_json_schema(models, ref_template="#/components/schemas/{model}")
    paths: dict[str, Json] = {}
    for one in operations:
        methods = paths.setdefault(one.path.replace(":path}", "}"), {})
        methods[one.method.lower()] = _operation(one, refs)
    return {
        "openapi": "3.1.0",
        "info": {"title": "signoff", "version": version("signoff")},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": schemas["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(one: Operation, refs: Refs) -> Json:
    described: Json = {
        "operationId": one.function.__name__,
        "summary": " ".join((one.function.__doc__ or "").split()),
        "parameters": list(_parameters(one)),
        "responses": {
            "200": {"description": "Done.", "content": _content(one.types["return"], refs)},
            "default": {"description": "Refused, or failed.", "content": _content(Failure, refs)},
        },
    }
    if body := one.types.get("body"):
        content = {"application/json": {"schema": refs[body, "validation"]}}
        described["requestBody"] = {"content": content}
    return described


def _parameters(one: Operation) -> Iterator[Json]:
    for name, kind in one.types.items():
        if name == "query":
            for field, schema in kind.model_json_schema()["properties"].items():
                yield {"name": field, "in": "query", "schema": schema}
        elif name not in ("body", "return"):
            schema = TypeAdapter(kind).json_schema()
            yield {"name": name, "in": "path", "required": True, "schema": schema}
    if one.types["return"] == STREAM:
        yield {"name": "Last-Event-ID", "in": "header", "schema": {"type": "integer"}}


def _content(kind: Any, refs: Refs) -> Json:
    if kind == STREAM:
        return {"text/event-stream": {"schema": {"type": "string"}}}
    if kind is Download:
        return {"application/octet-stream": {}}
    return {"application/json": {"schema": refs[kind, "serialization"]}}
