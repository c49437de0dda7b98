r"""Keeping credentials out of the ledger, without changing anyone's data.

Data, such as an item, a result or a tool's arguments, is *masked*. A credential is stored as the
placeholder `[secret:DB_PASSWORD:3fa2c1]`, and is put back when it is read by a process in which
that variable has the same value. The tag is a slow hash of the value, which tells that it has.
In stored JSON the first bracket is written `\u005b`. No encoder does that, so text that merely
looks like a placeholder stays text.

An error message is *struck*: a credential in it becomes `[secret]` for good, since nothing needs
it back, and messages get printed and logged.
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, cached_property, lru_cache
from typing import Any, Self

from msgspec import json
from pydantic import TypeAdapter

from signoff.core.encoding import decode, encode, printable
from signoff.core.events import Event
from signoff.core.stored import StoredReport
from signoff.store.credentials import IN_A_URL, credentials, is_plain

STRUCK = "[secret]"
PLACEHOLDER = re.compile(r"\[secret:(?P<name>[\w.-]+):(?P<tag>[0-9a-f]{6})\]")

MARK = r"\u005b"
_BRACKET = MARK.encode()
_STORED = re.compile(rb"\\\\|\\u005b(secret:[^]]+\])")
_JSON_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"')
_SHORT_HEX = re.compile("[0-9a-f]{,15}")

_watched: set[str] = set()
_given: set[tuple[str, str]] = set()
_lacking: set[str] = set()
"""The placeholders that this process has read, and had no value for."""
_restoring = ContextVar("restoring", default=True)


def watch(names: Iterable[str]) -> None:
    """Treat these variables as credentials, whatever their names."""
    _watched.update(names)


def give(name: str, value: str) -> None:
    """Register a credential that is not in the environment, such as one in a ledger's URL."""
    _given.add((name, value))


class Secrets:
    """Some credentials, each with the name of its variable. The longest are matched first."""

    def __init__(self, names: Mapping[str, str]) -> None:
        self._names = dict(sorted(names.items(), key=lambda pair: -len(pair[0])))
        self._encoded = [*{dump(value)[1:-1] for value in names for dump in (encode, printable)}]

    @classmethod
    def of_environment(cls) -> "Secrets":
        return _found_in((*os.environ.items(), *_given), frozenset(_watched))

    @cached_property
    def keys(self) -> Self:
        """Those that are no ordinary word, and read the same inside JSON and outside it."""
        return type(self)(
            {
                value: name
                for value, name in self._names.items()
                if not is_plain(value) and encode(value)[1:-1] == value.encode()
            }
        )

    def __bool__(self) -> bool:
        return bool(self._names)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def appear_in(self, data: bytes) -> bool:
        return any(map(data.__contains__, self._encoded))

    def mask(self, data: bytes) -> bytes:
        """JSON as it may be stored."""
        if self._encoded and self.appear_in(data):
            data = _JSON_STRING.sub(self._mask_string, data)
        for placeholder in [*_lacking] if _lacking else ():
            data = data.replace(placeholder.encode(), _stored(placeholder))
        return data

    def hide(self, data: bytes) -> tuple[bytes, Callable[[bytes], bytes]]:
        """JSON for a model, and a function that undoes just these placeholders in its reply."""
        shown = [value for value in self._names if value.encode() in data]

        def restore(reply: bytes) -> bytes:
            for value in shown:
                reply = reply.replace(self._placeholder(value).encode(), value.encode())
            return reply

        return self.mask(data), restore

    def strike(self, text: str) -> str:
        for value in self._names:
            text = text.replace(value, STRUCK)
        return text

    def _mask_string(self, found: re.Match[bytes]) -> bytes:
        if not self.appear_in(found[0]):
            return found[0]
        pieces = self._pattern.split(decode(found[0]))
        masked = (
            _stored(self._placeholder(piece)) if place % 2 else encode(piece)[1:-1]
            for place, piece in enumerate(pieces)
        )
        return b'"%b"' % b"".join(masked)

    def _placeholder(self, value: str) -> str:
        return f"[secret:{self._names[value]}:{_tag(self._names[value], value)}]"

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        def pattern(value: str) -> str:
            exact = re.escape(value)
            is_common = is_plain(value) or _SHORT_HEX.fullmatch(value)  # in words and in hashes
            return rf"(?<![^\W_]){exact}(?![^\W_])" if is_common else exact

        return re.compile(f"({'|'.join(map(pattern, self._names))})")


@lru_cache(1)
def _found_in(variables: tuple[tuple[str, str], ...], watched: frozenset[str]) -> Secrets:
    names = {
        found: name
        for name, value in sorted(variables, reverse=True)
        if re.fullmatch(r"[\w.-]+", name)
        for found in credentials(name, value, sure=name in watched)
        if not (re.fullmatch("[a-z_]+", found) and encode(found) in _our_own_words())
    }
    return Secrets(names)


@cache
def _our_own_words() -> bytes:
    """A password such as "complete" cannot be masked, or no other process could read the run."""
    schema = json.schema(
        tuple[Event, StoredReport], schema_hook=lambda t: TypeAdapter(t).json_schema()
    )
    return encode(schema)


@cache
def _tag(name: str, value: str) -> str:
    rounds = 200_000 if len(value) < 32 else 1  # only a short one could be guessed
    return hashlib.pbkdf2_hmac("sha256", value.encode(), name.encode(), rounds, dklen=3).hex()


def _stored(placeholder: str) -> bytes:
    return _BRACKET + placeholder[1:].encode()


def strike(message: str) -> str:
    """Redact known credentials, and anything in a URL that looks like one."""

    def struck(found: re.Match[str]) -> str:
        start, end = found.span(found.lastindex or 0)
        return found.string[found.start() : start] + STRUCK + found.string[end : found.end()]

    return IN_A_URL.sub(struck, Secrets.of_environment().strike(message)) if message else ""


def are_in(data: bytes) -> bool:
    """Does this JSON hold a credential or a placeholder?"""
    return b"[secret:" in data or Secrets.of_environment().appear_in(data)


def unmask(data: bytes) -> bytes:
    """Stored JSON, with each credential that this process has."""
    return _STORED.sub(_unmasked, data) if _BRACKET in data and _restoring.get() else data


def _unmasked(found: re.Match[bytes]) -> bytes:
    if not found[1]:
        return found[0]  # an escaped backslash, which starts no escape
    placeholder = f"[{found[1].decode()}"
    if (value := reveal(placeholder)) == placeholder:
        _lacking.add(placeholder)
        return found[0]
    return encode(value)[1:-1]


def struck_out(data: bytes) -> bytes:
    """Stored JSON with `[secret]` for each placeholder, whichever variable it names."""
    return _STORED.sub(lambda found: STRUCK.encode() if found[1] else found[0], data)


def reveal(text: str) -> str:
    """Text in which the placeholders are known to be ours, with the values that we have."""
    return PLACEHOLDER.sub(lambda found: _value(found["name"], found["tag"]) or found[0], text)


def _value(name: str, tag: str) -> str | None:
    for whole in [os.environ.get(name, ""), *(one for known, one in _given if known == name)]:
        for sure in (False, True):
            for value in credentials(name, whole, sure=sure):
                if _tag(name, value) == tag:
                    watch([name] * sure)  # or it would be written back as it is
                    return value
    return next((one for one in Secrets.of_environment() if _tag(name, one) == tag), None)


@contextmanager
def left_masked() -> Iterator[None]:
    """Whatever is read meanwhile keeps its placeholders, as for a receipt."""
    token = _restoring.set(False)
    try:
        yield
    finally:
        _restoring.reset(token)


def lacking(value: Any) -> str | None:
    """An error message if the data has a placeholder for a credential that this process lacks."""
    for found in PLACEHOLDER.finditer(encode(value).decode()) if _lacking else ():
        if found[0] in _lacking:
            return (
                f"The run holds the value of {found['name']}, which the ledger does not store. "
                "That variable is unset here, or has changed. Set it as it was, and try again."
            )
    return None
