"""The routes with which a table is checked against its sources: grid, cell, source, mark, audit."""

from typing import Annotated

from fastapi import Path, Query, Response

from signoff.api import marks
from signoff.server.dashboard import cells, grid, sources
from signoff.server.dashboard.routing import NO_QUERY, App, RunId, api_router
from signoff.server.dashboard.schemas import AsOf
from signoff.server.dashboard.sources import Source, SourceQuery
from signoff.server.dashboard.state import AppState

router = api_router()

PageNumber = Annotated[int, Path(ge=1)]


@router.get("/runs/{run}/grid")
def get_grid(state: App, run: str, query: Annotated[grid.GridQuery, Query()]) -> grid.Grid:
    """Its table: a row for each item, and a column for each field."""
    with state.cache.open(run, query.at) as fold:
        return grid.grid(fold, query)


@router.get("/runs/{run}/grid/counts")
def count_cells(state: App, run: str, query: Annotated[AsOf, Query()]) -> grid.Counts:
    """How many cells of its table each filter shows."""
    return grid.counts(state.cache, run, query.at)


@router.get("/runs/{run}/cell")
def get_cell(state: App, run: str, query: Annotated[cells.CellQuery, Query()]) -> cells.CellDetail:
    """One cell, with its quotes, and its place in a view of the grid."""
    with state.cache.open(run, query.at) as fold:
        return cells.cell(fold, query)


@router.post("/runs/{run}/marks", dependencies=[NO_QUERY])
def mark_cell(state: App, run: str, body: cells.NewMark) -> cells.AuditProgress:
    """Say that a cell is right, give its value, or send it back. It does not resume the run."""
    with state.cache.open(run) as fold:
        marks.record(fold.store, run, [cells.marking(fold, body)], state=fold.state)
    return _progress(state, run)


@router.get("/runs/{run}/audit")
def get_audit(state: App, run: str, query: Annotated[AsOf, Query()]) -> cells.AuditProgress:
    """How its latest audit stands."""
    return _progress(state, run, query.at)


@router.post("/runs/{run}/audit", dependencies=[NO_QUERY])
def start_audit(state: App, run: RunId, body: cells.AuditTerms) -> cells.AuditProgress:
    """Draw a sample of its cells for a person to mark, or take its audit up again."""
    state.ledger.audit(run, max_wrong=body.max_wrong, confidence=body.confidence)
    return _progress(state, run)


@router.get("/runs/{run}/citation")
def get_citation(
    state: App, run: str, query: Annotated[cells.CitationQuery, Query()]
) -> cells.Citation:
    """The quotes behind an [id] that its answer cites, each at its place in its source."""
    with state.cache.open(run, query.at) as fold:
        return cells.citation(fold, query.id)


@router.get("/runs/{run}/source")
def get_source(state: App, run: str, query: Annotated[SourceQuery, Query()]) -> sources.Outline:
    """The parts and pages of an item, or of another text that was quoted."""
    return _source(state, run, query).outline()


@router.get("/runs/{run}/source/text")
def get_text(state: App, run: str, query: Annotated[sources.TextQuery, Query()]) -> sources.Text:
    """A stretch of a source, as the run read it. Offsets count code points."""
    return sources.Text(text=_source(state, run, query).item.text[query.start : query.end])


@router.get("/runs/{run}/source/matches")
def search_source(
    state: App, run: str, query: Annotated[sources.SearchQuery, Query()]
) -> sources.Matches:
    """Where a source has some words."""
    return _source(state, run, query).search(query.search)


@router.get(
    "/runs/{run}/source/pages/{page}",
    response_class=Response,
    responses={200: {"content": {"image/png": {}}}},
)
def get_page(
    state: App, run: str, page: PageNumber, query: Annotated[SourceQuery, Query()]
) -> Response:
    """A page of the original as a picture, if the file still has the hash that was recorded."""
    return _source(state, run, query).picture(page)


@router.get("/runs/{run}/source/pages/{page}/words")
def get_words(
    state: App, run: str, page: PageNumber, query: Annotated[SourceQuery, Query()]
) -> sources.Words:
    """Where each word of the text is on that page."""
    return _source(state, run, query).words(page)


def _source(state: AppState, run: str, query: SourceQuery) -> Source:
    with state.cache.open(run, query.at) as fold:
        return Source.named(fold, query.name)


def _progress(state: AppState, run: str, at: int | None = None) -> cells.AuditProgress:
    with state.cache.open(run, at) as fold:
        return cells.audit(fold)
