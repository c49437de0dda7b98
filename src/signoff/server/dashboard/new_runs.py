"""The routes that start a run: its upload, its estimate, and the start itself."""

import asyncio
from dataclasses import replace
from typing import Annotated, Any, Self
from weakref import WeakValueDictionary

from fastapi import Path, Request
from pydantic import Base64Bytes, Field, model_validator
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from signoff.api import dry_run, scope
from signoff.api.prepare import RunOptions, resolve_setup
from signoff.api.start import PreparedRun
from signoff.core.budget import Budget
from signoff.core.encoding import digest
from signoff.core.errors import SignoffError, UsageError, describe
from signoff.inputs.files import Upload
from signoff.outputs.summary import left_out_names
from signoff.server.dashboard import originals, runs
from signoff.server.dashboard.grid import takes_columns
from signoff.server.dashboard.routing import NO_QUERY, App, api_router
from signoff.server.dashboard.schemas import Schema
from signoff.server.dashboard.state import AppState
from signoff.server.errors import InvalidRequest, log
from signoff.server.run_cache import head_of
from signoff.store.base import Store
from signoff.store.journal import BlobCache
from signoff.store.runs import state_of

MAX_LISTED = 200
RUNS_WITH_KEYS = 1000
"""A repeated start is looked for among this many of the latest runs."""

router = api_router()

_ID = r"^[A-Za-z0-9_-]{1,64}$"
UploadId = Annotated[str, Path(pattern=_ID)]

_starting: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()


class InlineFile(Schema):
    name: str = Field(min_length=1, max_length=1024, pattern=r"^[^\x00-\x1f\x7f]+$")
    """The item's id. Its ending chooses how the file is read."""
    base64: Base64Bytes


class Start(Schema):
    fields: list[str | dict[str, Any]] = Field(default_factory=list)
    """Columns, each as `rent:money` or as an object with `name`, `type`, `ask` and `options`."""
    budget: Budget = Budget()
    """Limits that override the team's and the server's."""
    key: str | None = Field(None, max_length=200)
    """Any text. The same request with the same key gets the same run, and starts no other."""


class NewRun(Start):
    goal: str
    upload: str | None = Field(None, pattern=_ID)
    """The files that were sent under this id. They are read as the command reads a folder."""
    table: str | None = None
    """The file of the upload whose rows are items."""
    sheet: str | None = None
    encoding: str | None = None
    """Of those files of the upload that are not UTF-8."""
    files: list[InlineFile] = Field(default_factory=list)
    """Small files, in place of an upload. Each is an item."""
    rows: InlineFile | None = None
    """A small table, in place of an upload."""
    max_wrong: float | None = None
    """Sign-off waits for an audit to show that at most this share of the cells is wrong."""

    @model_validator(mode="after")
    def _has_files_one_way(self) -> Self:
        if self.upload and (self.files or self.rows):
            raise ValueError("give an `upload`, or `files` and `rows`, and not both")
        if not self.upload and (self.table or self.sheet or self.encoding):
            raise ValueError("`table`, `sheet` and `encoding` are for an `upload`")
        return self


class MoreColumns(Start):
    reuse: str
    """The run to add the `fields` to. The new run has its goal, items, team and model."""


class Stored(Schema):
    bytes: int


class Estimate(Schema):
    items: int
    reused: int
    """Items that are likely to be carried over whole."""
    unreadable: int
    listed: list[dry_run.Listed]
    """Up to 200 items, the unreadable ones first."""
    left_out: list[str]
    """Hidden and ignored files. A folder has its count."""
    changed: list[str]
    """With `reuse`: the files that have changed or gone. The run reads them as they were."""
    cost: dry_run.Estimate


@router.put(
    "/uploads/{id}/{name:path}",
    dependencies=[NO_QUERY],
    openapi_extra={"requestBody": {"content": {"application/octet-stream": {}}}},
)
async def upload_file(state: App, id: UploadId, name: str, request: Request) -> Stored:
    """Send one file as the body, under an id of your choice. A name may have folders in it."""
    upload = state.uploads.open(id)
    try:
        await upload.add(name, request.stream())
    except ClientDisconnect:
        raise InvalidRequest("The file was cut short.") from None
    return Stored(bytes=upload.sizes[name])


@router.delete("/uploads/{id}", dependencies=[NO_QUERY], status_code=204)
async def discard_upload(state: App, id: UploadId) -> None:
    """Erase the files that were sent for a run that will not start."""
    state.uploads.discard(id)


@router.post("/estimates", dependencies=[NO_QUERY])
def estimate_run(state: App, body: NewRun | MoreColumns) -> Estimate:
    """What a run would read and cost. No model is called, and nothing is recorded."""
    found = dry_run.estimate(_prepared(state, body))
    unreadable = [one for one in found.items if one.status == "unreadable"]
    others = [one for one in found.items if one.status != "unreadable"]
    store, again = state.cache.store, body.reuse if isinstance(body, MoreColumns) else None
    changed = scope.changed(state_of(store, again), BlobCache(store)) if again else {}
    return Estimate(
        items=len(found.items),
        reused=sum(one.status == "reused" for one in others),
        unreadable=len(unreadable),
        listed=[*unreadable, *others[:MAX_LISTED]][:MAX_LISTED],
        left_out=left_out_names(found.left_out),
        changed=[*changed][:MAX_LISTED],
        cost=found.estimate,
    )


@router.post("/runs", dependencies=[NO_QUERY])
async def start_run(state: App, body: NewRun | MoreColumns) -> runs.Run:
    """Start a run of the served team, or one that adds columns to a run, in this process."""
    if body.key is None:
        run = await _start(state, body)
    else:
        request, store = digest(body.model_dump_json()), state.cache.store
        async with _starting.setdefault(request, asyncio.Lock()):
            earlier = await run_in_threadpool(_started_by, store, request)
            run = earlier or await _start(state, body, request)
    return await run_in_threadpool(state.run_list.run, run)


async def _start(state: AppState, body: NewRun | MoreColumns, request: str | None = None) -> str:
    prepared, store = await run_in_threadpool(_prepared, state, body), state.cache.store
    # A run empties its list of items once they are stored.
    items = replace(prepared.scope, found=[*prepared.scope.found])
    run = await state.scheduler.start(replace(prepared, scope=items))
    if request:
        await run_in_threadpool(store.keep, run, "request", request.encode())
    if isinstance(body, NewRun) and body.upload:
        try:
            folder = state.uploads.get(body.upload).folder
            await run_in_threadpool(
                originals.keep, store, run, prepared.scope, folder, body.encoding
            )
        except SignoffError as error:  # The run has started, and has the files' text.
            log.warning("The originals of run %s are not kept: %s", run, describe(error))
        state.uploads.discard(body.upload)
    return run


def _started_by(store: Store, request: str) -> str | None:
    latest = reversed(store.runs()[-RUNS_WITH_KEYS:])
    return next((run for run in latest if store.kept(run, "request") == request.encode()), None)


def _prepared(state: AppState, body: NewRun | MoreColumns) -> PreparedRun:
    if isinstance(body, MoreColumns):
        return _with_more_columns(state, body)
    caps = dict(state.options.get("budget") or {}) | body.budget.model_dump(exclude_none=True)
    options = state.options | RunOptions(budget=caps, encoding=body.encoding)
    if body.fields:
        options["fields"] = body.fields
    if body.max_wrong is not None:
        options["max_wrong"] = body.max_wrong
    if body.upload:
        items = state.uploads.get(body.upload).read(body.table, body.sheet, body.encoding)
    else:
        rows = _decoded(body.rows) if body.rows else None
        items = scope.of_uploads([*map(_decoded, body.files)], rows)
    return PreparedRun.of(body.goal, items, options)


def _with_more_columns(state: AppState, body: MoreColumns) -> PreparedRun:
    """As a resume does, it takes the team and the model from the run, and not from the server."""
    store = state.cache.store
    head_of(store, body.reuse)
    earlier = state_of(store, body.reuse)
    if not takes_columns(earlier):
        raise UsageError(
            f"Run {body.reuse} takes no more columns: it has no items, its team has a result type "
            "of its own, or it can only be run from Python or by its eval."
        )
    options = RunOptions(
        ledger=state.ledger.location,
        reuse=body.reuse,
        after=earlier.started.follows,
        fields=[*earlier.origin.fields, *body.fields],
        budget=body.budget,
    )
    setup = resolve_setup(options, items=len(earlier.scope), before=earlier.origin)
    return PreparedRun(
        earlier.started.goal, scope.of_run(earlier, BlobCache(store)), setup, options
    )


def _decoded(file: InlineFile) -> Upload:
    return Upload(file.name, file.base64)
