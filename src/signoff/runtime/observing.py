"""What a flow may learn beyond its tasks' outcomes. It is recorded, so a replay learns the same."""

from pydantic import BaseModel

from signoff.core.budget import RESERVED
from signoff.core.tasks import step_id
from signoff.runtime import gate, steps
from signoff.runtime.frame import Frame


class News(BaseModel):
    """What people have told the run, and what it may still spend."""

    notes: list[str]
    waived: list[str]
    budget_left: dict[str, float]


class TrackRecord(BaseModel):
    """A worker's attempts at work in this run, and what they cost."""

    accepted: int
    rejected: int
    tokens: int
    usd: float | None


def news(frame: Frame, key: str) -> News:
    return News(**steps.remember(frame, frame.step(key), "news", lambda: _news(frame)))


def has_news(frame: Frame, key: str, since: News) -> bool:
    """Only a yes is recorded, so that a resume looks again."""
    now = _news(frame)
    went_on = steps.recorded(frame, step_id(frame.id, key), "value", "reprieve")
    if not went_on and (now.notes, now.waived) == (since.notes, since.waived):
        return False
    steps.remember(frame, frame.step(key), "reprieve", lambda: True)
    return True


def track_records(frame: Frame, key: str) -> dict[str, TrackRecord]:
    found = steps.remember(frame, frame.step(key), "track", lambda: _track_records(frame))
    return {name: TrackRecord(**fields) for name, fields in found.items()}


def _news(frame: Frame) -> News:
    state = frame.state
    left: dict[str, float] = {}
    for account, cap in gate.caps(frame):
        for name in RESERVED:
            if (limit := getattr(cap, name)) is not None:
                rest = round(limit - (getattr(state.spent[account], name) or 0), 4)
                left[name] = min(rest, left.get(name, rest))
    return News(notes=state.notes, waived=list(state.waivers), budget_left=left)


def _track_records(frame: Frame) -> dict[str, TrackRecord]:
    rulings, costs = frame.state.rulings, frame.state.cost_of_work
    return {
        name: TrackRecord(
            accepted=rulings[seat.account, True],
            rejected=rulings[seat.account, False],
            tokens=costs[seat.account].tokens,
            usd=costs[seat.account].usd,
        )
        for name, seat in frame.crew.seats.items()
    }
