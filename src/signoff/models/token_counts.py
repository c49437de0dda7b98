"""About how many tokens a text or a request has, with no tokenizer at hand.

The rates were fitted to the embedded model's tokenizer, which has the 128,000 tokens of Llama 3.
Other tokenizers differ, most of all outside English.
"""

import re

from signoff.core.chat import Request
from signoff.core.contract import as_text
from signoff.models.json_replies import flatten
from signoff.models.model import Model

IMAGE = 1500
MESSAGE = 5
"""A chat template's markers around one message."""
LOCAL_PREAMBLE = 45
"""What the embedded model's template adds to a system message."""

_ONE_TOKEN = re.compile(
    r"[A-Z]?[a-z\u1ea0-\u1eff]{1,9}|[A-Z]{1,5}"  # a word, or a piece of a long one
    r"|[0-9]{1,3}|\s(?=[0-9])"
    r"|[!-/:-@\[-`{-~]{1,3}\n*"  # punctuation
    r"|\s*\n|\s\s+"
)
_RATES = [
    (re.compile(r"[\u00c0-\u024f]"), 0.45),  # accented Latin
    (re.compile(r"[\u1ea0-\u1eff]"), 0.0),  # Vietnamese, whose words are counted above
    (re.compile(r"[\u0400-\u052f]"), 0.32),  # Cyrillic
    (re.compile(r"[\u0370-\u03ff\u0590-\u06ff]"), 0.43),  # Greek, Hebrew, Arabic
    (re.compile(r"[\u0900-\u0e7f]"), 0.52),  # Indic, Thai
]
"""Tokens for each character."""
_ANY_OTHER = 0.86
"""That of Chinese."""


def of_text(text: str) -> int:
    tokens = float(len(_ONE_TOKEN.findall(text)))
    if others := len(text) - len(text.encode("ascii", "ignore")):
        tokens += _ANY_OTHER * others
        tokens += sum((rate - _ANY_OTHER) * len(script.findall(text)) for script, rate in _RATES)
    return round(tokens)


def of_request(request: Request, model: Model) -> int:
    """A server is taken to count the reply's schema too. In this process it is only a grammar."""
    messages = flatten(request).messages
    said = sum(MESSAGE + of_text(one.text) for one in messages) + IMAGE * len(request.images)
    if model.is_local:
        return said + LOCAL_PREAMBLE
    return said + (of_text(as_text(request.shape)) if request.shape else 0)
