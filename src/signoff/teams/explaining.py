"""Why a stored run fell short."""

from signoff.core.diagnosis import Explanation, explain
from signoff.core.events import StepFinished
from signoff.store.base import Store
from signoff.store.contents import Contents


def explanation_of(store: Store, run: str, at: int | None = None, *, driven: bool) -> Explanation:
    entries, contents = store.read(run, until=at), Contents(store)
    # Every report and tool result is looked at, so they are read in batches.
    contents.fetch(one.event.value for one in entries if isinstance(one.event, StepFinished))
    return explain(run, entries, contents, driven=driven)
