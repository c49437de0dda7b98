"""A ledger's location (an SQLite path or a Postgres URL), and the files that belong to it."""

import os
import re
import shlex
from pathlib import Path
from urllib.parse import unquote

from signoff.core.errors import UsageError
from signoff.store.permissions import restrict

DEFAULT_LEDGER = ".signoff/ledger.db"

Location = str | os.PathLike[str]

# Stricter than libpq, which would take the end of an unescaped password for a host, and echo it.
_URL = re.compile(
    r"(?P<scheme>postgres(?:ql)?://)(?:(?P<user>[^:@/?]*)(?::(?![^@]*password=)[^@/]*)?@)?"
    r"(?P<place>[^@?]*)(?:\?(?P<query>[^@]*))?"
)
_FOLDERS = ("workspaces", "evals")
_ENDS = ("", "-wal", "-shm", "-journal", "-locks")
_SECRET_KEYS = ("password", "secret", "_key")


_NETWORK_FILESYSTEMS = frozenset(
    {
        *("nfs", "nfs4", "cifs", "smb3", "smbfs", "afs", "afpfs", "webdav", "davfs"),
        *("beegfs", "ceph", "gfs2", "glusterfs", "gpfs", "lustre", "ocfs2", "panfs", "wekafs"),
        # A folder that a virtual machine shares with its host.
        *("9p", "drvfs", "prl_fs", "vboxsf", "virtiofs", "vmhgfs"),
        # Most of these are remote, such as sshfs and rclone.
        *("fuse", "macfuse", "osxfuse"),
    }
)


def file_of(location: Location) -> Path | None:
    """The SQLite file, or None for Postgres."""
    text = os.fspath(location)
    if _URL.fullmatch(text) and text.isprintable():
        return None
    if re.match(r"postgres(ql)?:/", text):
        raise malformed()
    if "://" in text or re.search(r"(^|\s)(host|dbname|password)=\S*\s+\w+=", text):
        raise UsageError("A ledger is the path of an SQLite file, or a postgresql:// URL.")
    return Path(text)


def shown(location: Location) -> str:
    """The location without its password. It still works for someone who has set PGPASSWORD."""
    if file_of(location) or not (url := _URL.fullmatch(os.fspath(location))):
        return os.fspath(location)
    pairs = (url["query"] or "").split("&")
    query = "&".join(p for p in pairs if not unquote(p.partition("=")[0]).endswith(_SECRET_KEYS))
    user = f"{url['user']}@" if url["user"] else ""
    return f"{url['scheme']}{user}{url['place']}{'?' if query else ''}{query}"


def run_argument(run: str, location: Location) -> str:
    """How a command names this run: `r1`, or `r1 --ledger PATH` if that is not the default."""
    is_default = file_of(location) == Path(DEFAULT_LEDGER)
    return shlex.join([run] if is_default else [run, "--ledger", shown(location)])


def stand_in(identity: str) -> Path:
    """A made-up file path for a Postgres ledger. Its local folders go beside that path."""
    return Path(DEFAULT_LEDGER).with_name(identity)


def folder_beside(file: Path, kind: str) -> Path:
    return Path(f"{file.resolve().with_suffix('')}-{kind}")


def own_files(location: Location) -> list[Path]:
    """The real paths of the ledger and its folders, found without opening it."""
    if not (file := file_of(location)):
        home = Path(DEFAULT_LEDGER).resolve().parent
        return [folder for kind in _FOLDERS for folder in home.glob(f"*-{kind}")]
    folders = [folder_beside(file, kind) for kind in _FOLDERS]
    return [*(Path(f"{file.resolve()}{end}") for end in _ENDS), *folders]


def restrict_ledger(file: Path) -> None:
    """If others can read the ledger, make it and the files beside it private to their owner."""
    if restrict(file.resolve()):
        # The evals one by one, since a user's own folder may well be called `my-evals`.
        evals = (plan.parent for plan in folder_beside(file, "evals").glob("*/plan.json"))
        beside = (Path(f"{file.resolve()}{end}") for end in _ENDS)
        for path in (*beside, folder_beside(file, "workspaces"), *evals):
            restrict(path)


def malformed() -> UsageError:
    """The message quotes none of the URL, because any part of it could be the password."""
    return UsageError(
        "The ledger's URL is not of the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with "
        "libpq's parameters after a ?. Within a part, write @ as %40, / as %2F and % as %25."
    )


def is_local(file: Path) -> bool:
    """Is the file on a local disk, where SQLite's write-ahead log is safe? False if unsure."""
    try:
        import psutil

        mounts = psutil.disk_partitions(all=True)
    except (ImportError, OSError):
        return False
    real = file.resolve()
    above = [mount for mount in mounts if real.is_relative_to(mount.mountpoint)]
    if not above:  # such as \\server\share
        return False
    # Of two on one folder, the later hides the earlier.
    mount = max(reversed(above), key=lambda mount: len(mount.mountpoint))
    return mount.fstype.partition(".")[
        0
    ] not in _NETWORK_FILESYSTEMS and "remote" not in mount.opts.split(",")
