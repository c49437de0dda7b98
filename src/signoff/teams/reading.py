"""Reading a run from its events, with nothing of the runtime imported."""

from contextlib import closing

from signoff.core import result
from signoff.core.errors import UsageError
from signoff.core.events import Event, KinActed, RunStarted
from signoff.core.result import Result
from signoff.core.state import State, fold
from signoff.store import Location, open_store
from signoff.store.base import Store
from signoff.store.contents import Contents


def start_of(ledger: Location, run: str) -> RunStarted:
    with closing(open_store(ledger)) as store:
        started = store.read(run, until=1)[0].event
    assert isinstance(started, RunStarted), "a run begins with its start"
    return started


def state_of(store: Store, run: str, at: int | None = None) -> State:
    if at is not None:
        check_point(store, run, at)
    return fold(store.scan(run, until=at))


def shared_head(store: Store, run: str) -> tuple[int, str]:
    """The head of its chain, short of the notes that it was copied, which the copies lack."""
    length, head = store.head(run)
    while _notes_a_copy(store.read(run, after=length - 1, until=length)[0].event):
        length -= 1
        head = store.hash_at(run, length) or ""
    return length, head


def _notes_a_copy(event: Event) -> bool:
    return isinstance(event, KinActed) and all(deed.branch == "copy" for deed in event.deeds)


def check_point(store: Store, run: str, at: int) -> int:
    length, _ = store.head(run)
    if not 1 <= at <= length:
        raise UsageError(
            f"Run {run} has no event {at}: it has 1 to {length}. "
            f"`signoff show {store.argument(run)} --events` lists them."
        )
    return at


def result_of(store: Store, run: str, state: State, contents: Contents | None = None) -> Result:
    contents = contents or Contents(store)
    contents.fetch(task.report for task in state.tasks.values() if task.accepted and task.report)
    return result.result(run, state, contents, workspace_of(store, run))


def workspace_of(store: Store, run: str) -> str | None:
    folder = store.workspace(run)
    return str(folder) if folder.is_dir() else None


def read_whole(store: Store, run: str, contents: Contents | None = None) -> State:
    """With its contents checked too, so that damage is found before anything is written."""
    state = state_of(store, run)
    (contents or Contents(store)).fetch(state.contents())
    return state
