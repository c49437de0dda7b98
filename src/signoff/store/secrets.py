"""Keeps the keys and tokens of the environment out of the ledger."""

import os
import re
from collections.abc import Iterable

from signoff.core.hashing import encode

_NAMES = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
_SHORTEST = 8


class Redactor:
    """Strikes them from JSON, wherever a provider's error or a worker has echoed one."""

    def __init__(self, also: Iterable[str] = ()) -> None:
        self._names = set(filter(_NAMES.search, os.environ))
        self.add(also)

    def add(self, names: Iterable[str]) -> None:
        """Variables that hold a secret although their names do not say so."""
        self._names.update(names)
        values = {os.environ.get(name, "").strip() for name in self._names}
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
