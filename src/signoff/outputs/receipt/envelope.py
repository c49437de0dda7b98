"""A receipt as a file: sealed with hashes, and read as something that a stranger may have made."""

import json
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from signoff.core.errors import UsageError, describe
from signoff.core.hashing import content_hash
from signoff.outputs.receipt.format import FORMAT, Receipt, canonical

MOST_BYTES = 256 * 2**20
MOST_DEPTH = 256
"""The ledger itself reads no value that is nested more than 200 deep."""

_TOO_DEEP = f"it is nested more than {MOST_DEPTH} deep"


@dataclass(frozen=True, slots=True)
class Opened:
    receipt: Receipt
    sha256: str
    """Of what the file says now, whatever its seal claims."""
    edited: list[str]
    """The fields that do not match the seal."""


def sealed(receipt: Receipt) -> tuple[bytes, str]:
    """The file, and its hash."""
    body = receipt.model_dump(mode="json")
    seal = _seal(body)
    data = f"{json.dumps(body | {'seal': seal}, indent=1, ensure_ascii=False)}\n".encode()
    if len(data) > MOST_BYTES:
        raise UsageError(
            f"The receipt of run {receipt.run} would be over the limit of "
            f"{MOST_BYTES // 2**20} MiB. Keep its ledger instead, or split the job."
        )
    return data, seal["sha256"]


def opened(path: Path) -> Opened:
    try:
        body = _parsed(_read(path))
        claimed, seal = body.pop("seal", None), _seal(body)
        receipt = Receipt.model_validate(body, strict=True)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except ValueError as error:
        why = describe(error) if isinstance(error, ValidationError) else error
        raise UsageError(
            f"{path} is not a receipt, or is damaged: {why}. Make one with `signoff receipt`."
        ) from None
    return Opened(receipt, seal["sha256"], _edited(claimed, seal))


def _seal(body: dict[str, Any]) -> dict[str, Any]:
    """A hash for each field, so that an edit can be named, and one hash over those."""
    fields = {name: content_hash(canonical(value)) for name, value in body.items()}
    return {"sha256": content_hash(canonical(fields)), "fields": fields}


def _edited(claimed: Any, seal: dict[str, Any]) -> list[str]:
    if claimed == seal:
        return []
    was = claimed.get("fields") if isinstance(claimed, dict) else None
    if not isinstance(was, dict):
        return ["seal"]
    return [name for name, now in seal["fields"].items() if was.get(name) != now] or ["seal"]


def _read(path: Path) -> bytes:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise ValueError("it is a folder, a pipe or a device")
    if status.st_size > MOST_BYTES:
        raise ValueError(f"it is over the limit of {MOST_BYTES // 2**20} MiB")
    with path.open("rb") as file:
        return file.read(status.st_size)


def _parsed(data: bytes) -> dict[str, Any]:
    try:
        body = json.loads(data, object_pairs_hook=_unique)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    except (json.JSONDecodeError, UnicodeDecodeError):
        raise ValueError("it is not JSON, or is cut short") from None
    if not isinstance(body, dict) or type(version := body.get("signoff_receipt")) is not int:
        raise ValueError("it lacks the number signoff_receipt")
    if version > FORMAT:
        raise UsageError(
            f"This receipt has format {version}, and this signoff reads up to format {FORMAT}. "
            "Upgrade signoff."
        )
    _check_depth(body)
    return body


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """With a key twice, a person could read one value while the other is checked."""
    found = dict(pairs)
    if len(found) < len(pairs):
        raise ValueError("an object has the same key twice")
    return found


def _check_depth(body: dict[str, Any]) -> None:
    level: list[Any] = [body]
    for _ in range(MOST_DEPTH):
        inside = (one.values() if isinstance(one, dict) else one for one in level)
        level = [part for parts in inside for part in parts if isinstance(part, dict | list)]
    if level:
        raise ValueError(_TOO_DEEP)
