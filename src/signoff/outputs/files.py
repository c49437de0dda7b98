"""Writing a file whole, or not at all."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from secrets import token_hex

from signoff.core.errors import UsageError
from signoff.store import permissions

Place = str | os.PathLike[str]


def check_writable(path: Place) -> None:
    """Raise UsageError now if `write` could not do its job later."""
    target = real(path)
    try:
        if target.is_dir() or os.fspath(path).endswith(os.sep):
            fault = "it is a folder. Name a file in it"
        elif not target.parent.is_dir():
            fault = f"there is no folder {Path(path).parent}. Make it first"
        elif target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
            fault = "it is not a file that may be replaced. Choose another name"
        else:
            trial = _beside(target)
            trial.touch(permissions.FILE, exist_ok=False)
            trial.unlink()
            return
    except OSError as error:
        fault = f"{error.strerror}. Choose another place"
    raise UsageError(f"Cannot write {path}: {fault}.")


def is_among(path: Place, others: Iterable[Path]) -> bool:
    """Would `write` replace one of these, under whatever name?"""
    target = real(path)
    return target.exists() and any(one.exists() and one.samefile(target) for one in others)


def write(path: Place, data: bytes) -> None:
    """A file that was there stays as it was until the new one is complete, and passes on its mode.

    A new file is its owner's alone, since it quotes documents that may be.
    """
    target = real(path)
    draft = _beside(target)
    try:
        with open(draft, "xb", opener=partial(os.open, mode=permissions.FILE)) as file:
            if target.exists():
                _pass_on_access(target.stat(), draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        with suppress(OSError):
            draft.unlink()


def _pass_on_access(old: os.stat_result, draft: Path) -> None:
    """The same mode under another group would let other people read it."""
    mode = stat.S_IMODE(old.st_mode)
    if draft.stat().st_gid != old.st_gid:
        try:
            os.chown(draft, -1, old.st_gid)
        except PermissionError:
            mode &= ~stat.S_IRWXG
    draft.chmod(mode)


def real(path: Place) -> Path:
    """A link stays a link, and what it points to is written."""
    return Path(os.path.realpath(Path(path).expanduser()))


def _beside(target: Path) -> Path:
    return target.parent / f".signoff-{token_hex(8)}.tmp"
