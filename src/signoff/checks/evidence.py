"""The checks of a report's evidence. Each returns the failure, or None."""

from collections.abc import Collection, Mapping

from signoff.core.errors import clip, listed
from signoff.core.failures import Failure
from signoff.core.quotes import folded
from signoff.core.stored import StoredReport


def empty_result(report: StoredReport) -> Failure | None:
    result = report.result
    if not report.nothing_found and (
        result is None or (isinstance(result, str) and not result.strip())
    ):
        return Failure("wrong_shape", "The result is empty. Give a result, or set nothing_found.")
    return None


def false_quote(
    report: StoredReport, sources: Mapping[str, str], images: Collection[str] = ()
) -> Failure | None:
    """Every quote must be in its source. Quotes from `images` are skipped."""
    texts: dict[str, str] = {}
    for evidence in report.evidence:
        source, quote = evidence.source, folded(evidence.quote)
        if source in images:
            continue
        if source not in sources:
            return Failure(
                "false_quote",
                f"The evidence cites {clip(source, 80)!r}, which is no item, input or recorded "
                f"tool call of this task. Its sources are: {listed(sources) or 'none'}.",
            )
        if source not in texts:
            texts[source] = folded(sources[source])
        if not quote or quote not in texts[source]:
            why = f"The quote {clip(quote)!r} is not in {source}. Copy its words exactly."
            return Failure("false_quote", why)
    return None


def left_out(report: StoredReport, items: Collection[str]) -> Failure | None:
    claimed = set(items if report.covered is None else report.covered)
    if missing := [item for item in items if item not in claimed]:
        return Failure("incomplete", f"The report does not cover {listed(missing)}.")
    return None


def unquoted(report: StoredReport, items: Collection[str]) -> Failure | None:
    quoted = {evidence.source for evidence in report.evidence}
    if missing := [item for item in items if item not in quoted]:
        why = f"There is no evidence from {listed(missing)}. Quote the words that show the result."
        return Failure("no_evidence", why)
    return None
