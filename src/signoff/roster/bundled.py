"""The teams that come with signoff, which are ordinary team files."""

import os
import shutil
from pathlib import Path

from signoff.core.errors import UsageError, suggest

HOME = Path(__file__).parent.parent / "bundled"
FILE = "team.yaml"
PREFIX = "bundled:"
"""Before a name, it passes over any file or folder of that name."""


def names() -> list[str]:
    return sorted(file.parent.name for file in HOME.glob(f"*/{FILE}"))


def about(name: str) -> str:
    """The comment on its first line."""
    return (_home(name) / FILE).read_text("utf-8").partition("\n")[0].removeprefix("# ")


def find(named: str, base: Path = Path()) -> Path:
    """A file, a folder with a team file in it, or failing those a bundled team."""
    if named.startswith(PREFIX):
        return _home(named.removeprefix(PREFIX)) / FILE
    path = Path(os.path.normpath(base / named))
    if os.path.isfile(path / FILE):  # noqa: PTH113 (never raises)
        return path / FILE
    if os.path.isfile(path) or not named.isidentifier():  # noqa: PTH113
        return path
    return _home(named) / FILE


def lasting_name(named: str) -> str:
    """What finds the same team from any folder, and after signoff has been installed anew."""
    path = find(named).resolve()
    return f"{PREFIX}{path.parent.name}" if path.parent.parent == HOME.resolve() else str(path)


def copy_out(name: str, folder: Path) -> list[Path]:
    """The files that it wrote. Nothing that is there already is touched."""
    files = sorted(file for file in _home(name).iterdir() if file.is_file())
    if taken := [file.name for file in files if os.path.lexists(folder / file.name)]:
        raise UsageError(
            f"{folder / taken[0]} already exists. Name another folder: signoff init {name} FOLDER"
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return [Path(shutil.copyfile(file, folder / file.name)) for file in files]
    except OSError as error:
        raise UsageError(f"Cannot write to {folder}: {error.strerror}.") from None


def _home(name: str) -> Path:
    if name not in names():
        raise UsageError(
            f"There is no team file or bundled team {name!r}. {suggest(name, names())}"
        )
    return HOME / name
