"""Keeps the keys and tokens of the environment out of the ledger."""

import os
import re
from collections.abc import Iterable

from signoff.core.hashing import encode

_SURE = re.compile(r"((API|ACCESS|SECRET|PRIVATE)_?KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
_SHORTEST = 8

KNOWN: set[str] = set()
"""Secrets that this process was given in another way, such as in a ledger's URL."""


def _is_secret(name: str, value: str) -> bool:
    """Some keys are no secret, as in PRIMARY_KEY=customer_id."""
    is_key = name.upper().endswith("KEY") and not re.fullmatch(r"[a-zA-Z_]{,24}", value)
    return is_key or bool(_SURE.search(name))


class Redactor:
    """Strikes them from JSON, wherever a provider's error or a worker has echoed one."""

    def __init__(self, also: Iterable[str] = ()) -> None:
        self._names: set[str] = set()
        self.add(also)

    def add(self, names: Iterable[str]) -> None:
        """Look at the environment again, and at these variables whatever they are called."""
        self._names.update(names, (name for name, v in os.environ.items() if _is_secret(name, v)))
        values = {os.environ.get(name, "").strip() for name in self._names} | KNOWN
        # A plain word or number is a placeholder, and striking it would mangle ordinary text.
        secrets = [
            value
            for value in values
            if len(value) >= _SHORTEST
            and value.isprintable()
            and not (value.isdigit() or (value.isalpha() and len(value) < 20))
        ]
        self._secrets = [encode(secret)[1:-1] for secret in sorted(secrets, key=len, reverse=True)]

    def __call__(self, data: bytes) -> bytes:
        for secret in self._secrets:
            data = data.replace(secret, b"[secret]")
        return data
