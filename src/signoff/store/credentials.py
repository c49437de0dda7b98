"""Telling which parts of the environment are credentials, and how each may be spelled."""

import json
import os
import re
from collections.abc import Iterator
from urllib.parse import quote, quote_plus, unquote

_SECRET_WORD = (
    r"(?:API|ACCESS|SECRET|PRIVATE)_?KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?"
)
_SURE_NAME = re.compile(rf".*({_SECRET_WORD}|_PASS|_PWD|_PAT|WEBHOOK(_URL)?)", re.IGNORECASE)
_SURE_WITHIN = re.compile(r"(.*_)?(PASSWORD|PASSWD|SECRET)_.*", re.IGNORECASE)
_LIKELY_NAME = re.compile(rf".*KEY|(.*_)?({_SECRET_WORD})_.*", re.IGNORECASE)
_PLAIN_NAME = re.compile(
    r"(.*_)?(PRIMARY|FOREIGN|PARTITION|SORT|ROW|CACHE|OBJECT|ROUTING|PROJECT|PUBLIC)_?KEY"
    r"|.*_(FILE|PATH|DIR|URL|URI|NAME|TYPE|ID)",
    re.IGNORECASE,
)
_PLAIN_VALUE = re.compile(
    r"[\d:./ TZ+-]{,25}"  # a date or a number
    r"|[A-Za-z][a-z]{,11}([_ -][A-Za-z][a-z]*)*"  # words, as in customer_id
    r"|[\w./ -]+\.[a-z]{2,4}"  # a file's name
)
_DUMMY_VALUES = {"anything", "changeme", "lm-studio", "not-needed", "password", "postgres"}

_PARAMETER = r"(?i:[\w-]*(?:api_?key|token|secret|password|signature)|key|accountkey|pwd|sig)"
IN_A_URL = re.compile(
    r"://[^\s/:@]*:([^\s/]+)@"
    r"|://([\w-]{16,})@"
    rf"|[?&;]{_PARAMETER}=([^\s&;'\"]+)"
    r"|/(?:services|webhooks)/([\w-]+/[\w/-]{24,})"
)
"""A credential in a URL or a connection string. It is the one group that matched."""
_IN_A_VALUE = re.compile(
    r"^\w[\w+.-]*://[^\s/:@]*:(\S+)@"  # a password whose slashes were not escaped
    rf"|(?:^|[\s;]){_PARAMETER} ?= ?(?:'([^']+)'|([^\s;&]+))"
    r"|\b(?:Bearer|Basic) (\S+)"
    rf'|"(?i:[\w-]*(?:{_SECRET_WORD}))" ?: ?"((?:[^"\\]|\\.)+)"'
)


def is_named_as_secret(name: str) -> bool:
    is_within = _SURE_WITHIN.fullmatch(name) and not _PLAIN_NAME.fullmatch(name)
    return bool(_SURE_NAME.fullmatch(name) or is_within)


def credentials(name: str, value: str, *, sure: bool = False) -> list[str]:
    """Each spelling of each credential in a variable. With `sure`, its whole value is one."""
    value = value.strip()
    whole = [value, *value.splitlines()] if _is_credential(name, value, sure) else []
    found = (one.strip() for one in (*whole, *_parts(value)))
    return [*dict.fromkeys(s for one in found if _is_distinctive(one) for s in _spellings(one))]


def _parts(value: str) -> Iterator[str]:
    """Those inside a URL, a connection string, a header or JSON."""
    for found in (*IN_A_URL.finditer(value), *_IN_A_VALUE.finditer(value)):
        part = found[found.lastindex or 0]
        # A password that is also the user's or the database's name is an ordinary word.
        if not (is_plain(part) and value.count(part) > 1):
            yield from (part, unquote(part), *part.split(r"\n"))


def _is_credential(name: str, value: str, sure: bool) -> bool:
    """Some keys are no secret, as in PRIMARY_KEY=customer_id, and some variables name a file."""
    is_likely = _LIKELY_NAME.fullmatch(name) and not _PLAIN_NAME.fullmatch(name)
    if not (sure or is_named_as_secret(name) or (is_likely and not _PLAIN_VALUE.fullmatch(value))):
        return False
    return not (os.sep in value and os.path.exists(value))  # noqa: PTH110 (never raises)


def _is_distinctive(text: str) -> bool:
    """Is it unlikely to turn up by chance, or in every key of its kind as a PEM header does?"""
    shortest = 8 if is_plain(text) else 6
    return len(text) >= shortest and text.lower() not in _DUMMY_VALUES and not _is_header(text)


def _is_header(text: str) -> bool:
    return bool(re.fullmatch("-----[A-Z ]+-----", text))


def is_plain(text: str) -> bool:
    """Could it be an ordinary word or number?"""
    return len(text) < 20 and (text.isalpha() or text.isdigit())


def _spellings(text: str) -> Iterator[str]:
    """As it is, on one line, in a Python or JSON string, and in a URL."""
    text = text.encode(errors="replace").decode()
    yield from (text, " ".join(text.split()), repr(text)[1:-1], json.dumps(text)[1:-1])
    yield from (quote(text), quote(text, safe=""), quote_plus(text))
