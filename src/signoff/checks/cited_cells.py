"""In a follow-up, each cell that a model cites must be an accepted cell of the earlier run."""

from signoff.core.errors import clip, listed
from signoff.core.failures import Failure
from signoff.core.follow_up import cited_cells, table_of
from signoff.runtime.frame import Submission


def check(submission: Submission) -> Failure | None:
    table = table_of(submission.frame.state, submission.frame.journal)
    if not (table and submission.worker.traits.is_model):
        return None
    cited = cited_cells(submission.report.result, table)
    if unknown := [f"[{clip(name)}]" for name, evidence in cited.items() if not evidence]:
        why = f"Run {table.run} has no accepted {listed(unknown)}. Cite only cells that you read."
        return Failure("false_quote", why)
    return None
