"""Reading a stored run's state and result, without importing the runtime.

A large run's result and overview are cached in the store, so showing it needs no fold. The cache is
sealed with the hash of the last event, and is rebuilt if it is stale, damaged or missing. Receipts,
and anything that adds to a run, always read the events.
"""

from contextlib import closing, suppress
from importlib.metadata import version

from signoff.core import result
from signoff.core.details import MOST_TASKS, Overview, overview
from signoff.core.encoding import content_hash, digest, printable
from signoff.core.errors import SignoffError, UsageError
from signoff.core.events import BranchesActed, Event, RunStarted
from signoff.core.result import Result
from signoff.core.state import State, fold
from signoff.core.stored import Values
from signoff.store import Location, open_store, secrets
from signoff.store.base import Store
from signoff.store.journal import BlobCache

SHAPE = 9
"""The cache's version. Raise it whenever the same events would give another Result or Overview."""
LARGE = 2000
"""In events. A smaller run is not cached, so each read folds and checks it."""

RESULT, OVERVIEW = "result", "overview"


def state_of(store: Store, run: str, at: int | None = None) -> State:
    if at is not None:
        check_point(store, run, at)
    return fold(store.scan(run, until=at))


def read_whole(store: Store, run: str, contents: BlobCache | None = None) -> State:
    """The state, with its blobs checked too, so that damage is found before anything is written."""
    state = state_of(store, run)
    (contents or BlobCache(store)).fetch(state.contents())
    return state


def start_of(ledger: Location, run: str) -> RunStarted:
    with closing(open_store(ledger)) as store:
        started = store.read(run, until=1)[0].event
    assert isinstance(started, RunStarted), "a run begins with its start"
    return started


def check_point(store: Store, run: str, at: int) -> int:
    length, _ = store.head(run)
    if not 1 <= at <= length:
        raise UsageError(
            f"Run {run} has no event {at}: it has 1 to {length}. "
            f"`signoff show {store.argument(run)} --events` lists them."
        )
    return at


def result_of(store: Store, run: str, state: State, contents: BlobCache | None = None) -> Result:
    contents = contents or BlobCache(store)
    contents.fetch(
        name
        for task in state.tasks.values()
        if task.accepted
        for name in (task.report, task.assessment)
        if name
    )
    return result.result(run, state, contents, workspace_of(store, run))


def workspace_of(store: Store, run: str) -> str | None:
    folder = store.workspace(run)
    return str(folder) if folder.is_dir() else None


def shared_head(store: Store, run: str) -> tuple[int, str]:
    """The head of the run's chain, ignoring final events that only record copies of it."""
    length, head = store.head(run)
    while _notes_a_copy(store.read(run, after=length - 1, until=length)[0].event):
        length -= 1
        head = store.hash_at(run, length) or ""
    return length, head


def _notes_a_copy(event: Event) -> bool:
    return isinstance(event, BranchesActed) and all(step.branch == "copy" for step in event.deeds)


def result_json(store: Store, run: str) -> bytes:
    return _kept(store, run, RESULT) or printable(_make(store, run)[0])


def overview_of(store: Store, run: str, at: int | None = None, *, whole: bool = False) -> Overview:
    if at is not None or whole:
        state, contents = state_of(store, run, at), BlobCache(store)
        result = result_of(store, run, state, contents)
        return overview(state, result, contents, None if whole else MOST_TASKS)
    kept = _kept(store, run, OVERVIEW)
    return Overview.model_validate_json(kept) if kept else _make(store, run)[1]


def keep(store: Store, seq: int, state: State, result: Result, values: Values) -> None:
    """Cache the result of a large run. `state` is the state after event `seq`."""
    if seq >= LARGE:
        _keep(store, seq, result, overview(state, result, values))


def _make(store: Store, run: str) -> tuple[Result, Overview]:
    seq, contents = store.head(run)[0], BlobCache(store)
    state = state_of(store, run, seq)
    result = result_of(store, run, state, contents)
    summary = overview(state, result, contents)
    with suppress(SignoffError):  # even to ask for the lease needs the right to write
        if seq >= LARGE and not store.is_driven(run):
            _keep(store, seq, result, summary)
    return result, summary


def _keep(store: Store, seq: int, result: Result, summary: Overview) -> None:
    run, kept = result.run, {RESULT: printable(result), OVERVIEW: printable(summary)}
    if any(map(secrets.are_in, kept.values())):
        return  # a cache would store the credentials, or hide them from readers who have them
    with suppress(SignoffError):  # a ledger that cannot be written is only slower to read
        head = store.hash_at(run, seq)
        for name, data in kept.items():
            store.keep(run, name, _seal(head, result.workspace, data) + b"\n" + data)


def _kept(store: Store, run: str, name: str) -> bytes | None:
    seq, head = store.head(run)
    if seq < LARGE:
        return None
    seal, _, data = (store.kept(run, name) or b"").partition(b"\n")
    return data if seal == _seal(head, workspace_of(store, run), data) else None


def _seal(head: str | None, workspace: str | None, data: bytes) -> bytes:
    return digest(SHAPE, version("signoff"), head, workspace, content_hash(data)).encode()
