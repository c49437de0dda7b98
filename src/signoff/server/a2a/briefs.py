"""Being the worker of another signoff: its brief comes in, and a report goes back."""

from typing import Any

from pydantic import ValidationError

from signoff.core.contract import Brief, Report
from signoff.core.result import Result, table


def among(data: list[Any]) -> Brief | None:
    for value in data:
        if isinstance(value, dict) and {"goal", "task", "idempotency_key"} <= value.keys():
            try:
                return Brief.model_validate(value, extra="ignore")
            except ValidationError:
                continue
    return None


def goal(brief: Brief) -> str:
    """In place of the message's text, which repeats the items for agents that read only text."""
    parts = [brief.goal, f"Your part of it: {brief.task}" * (brief.task not in ("", brief.goal))]
    parts += [f"Accepted earlier, as {one.id}: {one.text}" for one in brief.inputs]
    parts += [f"A person's note: {note}" for note in brief.notes]
    parts += [brief.feedback and f"Feedback on an earlier attempt: {brief.feedback}"]
    return "\n\n".join(filter(None, parts))


def report(result: Result) -> dict[str, Any]:
    """It cites only the brief's items, since those are all that its reader can check."""
    accepted = [item for item in result.items if item.status == "accepted"]
    is_table = bool(accepted) and result.answer == table(accepted)
    filed = Report(
        result=accepted[0].result if is_table and len(result.items) == 1 else result.answer,
        nothing_found=bool(accepted) and all(item.nothing_found for item in accepted),
        evidence=[one for item in accepted for one in item.evidence if one.source == item.id],
        covered=[item.id for item in accepted],
        unresolved=result.unresolved,
    )
    spent = {"tokens": result.spent.tokens, "usd": result.spent.usd}
    return filed.model_dump(mode="json", exclude_unset=True) | {"spent": spent}
