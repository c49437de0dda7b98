"""The checks of a report that need nothing but code. Each gives the failure, or None."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping

from signoff.core.errors import clip, listed
from signoff.core.failures import Failure
from signoff.core.filed import Filed

_WORD = re.compile(r"[\u3040-\u9fff]|\d+(?:[.,]\d+)*|[^\W\d\u3040-\u9fff]+")


def folded(text: str) -> str:
    """Quotes match in this form and in no looser one. (NFKC would let 102 match 10².)"""
    return " ".join(unicodedata.normalize("NFC", text).split())


def stands_in(value: str, text: str) -> bool:
    """Are the value's words in the text, in a row? Case and punctuation do not count."""
    words = _words(value)
    return bool(words.strip()) and words in _words(text)


def _words(text: str) -> str:
    """A figure is one word, so that 5 is not in 5.5. In Chinese and Japanese each sign is one."""
    return f" {' '.join(_WORD.findall(folded(text).casefold()))} "


def values_of(result: object) -> Iterator[str]:
    """The words and figures of a result. A yes, a no or a null is not for a quote to hold."""
    if isinstance(result, dict | list):
        for value in result.values() if isinstance(result, dict) else result:
            yield from values_of(value)
    elif not isinstance(result, bool | None):
        yield str(result).removesuffix(".0" if isinstance(result, float) else "")


def empty_result(report: Filed) -> Failure | None:
    result = report.result
    if not report.nothing_found and (
        result is None or (isinstance(result, str) and not result.strip())
    ):
        return Failure("wrong_shape", "The result is empty. Give a result, or set nothing_found.")
    return None


def false_quote(
    report: Filed, sources: Mapping[str, str], images: Collection[str] = ()
) -> Failure | None:
    """A quote from one of the `images` cannot be looked for, and is passed over."""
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


def left_out(report: Filed, items: Collection[str]) -> Failure | None:
    claimed = set(items if report.covered is None else report.covered)
    if missing := [item for item in items if item not in claimed]:
        return Failure("incomplete", f"The report does not cover {listed(missing)}.")
    return None


def unquoted(report: Filed, items: Collection[str]) -> Failure | None:
    quoted = {evidence.source for evidence in report.evidence}
    if missing := [item for item in items if item not in quoted]:
        why = f"There is no evidence from {listed(missing)}. Quote the words that show the result."
        return Failure("no_evidence", why)
    return None
