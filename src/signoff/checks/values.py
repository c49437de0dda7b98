"""Finding a value in a quote."""

import re
from collections.abc import Iterator

from signoff.core.quotes import folded

_WORD = re.compile(r"[\u3040-\u9fff]|\d+(?:[.,]\d+)*|[^\W\d\u3040-\u9fff]+")


def stands_in(value: str, text: str) -> bool:
    """Does the text contain the value's words, in a row? Case and punctuation are ignored."""
    words = _words(value)
    return bool(words.strip()) and words in _words(text)


def _words(text: str) -> str:
    """A figure is one word, so that 5 is not in 5.5. In Chinese and Japanese each sign is one."""
    return f" {' '.join(_WORD.findall(folded(text).casefold()))} "


def values_of(result: object) -> Iterator[str]:
    """The strings and numbers in a result. Booleans and nulls are skipped: no quote has them."""
    if isinstance(result, dict | list):
        for value in result.values() if isinstance(result, dict) else result:
            yield from values_of(value)
    elif not isinstance(result, bool | None):
        yield str(result).removesuffix(".0" if isinstance(result, float) else "")
