"""The PDFs and scans behind a run's items. No file is given out unless it has the recorded hash.

An upload has no file on this machine, so the ledger keeps it with its run, until that is deleted.
"""

from pathlib import Path
from typing import NamedTuple

from signoff.api.scope import Scope
from signoff.core.contract import Item
from signoff.core.encoding import content_hash, encode
from signoff.core.events import RunStarted
from signoff.inputs.archives import Archives
from signoff.inputs.pages import has_pages
from signoff.inputs.text import FileError, read_bytes
from signoff.server.errors import NotFound
from signoff.store.base import Store
from signoff.store.secrets import Secrets


class Original(NamedTuple):
    name: str
    sha256: str | None
    folder: Path | None
    """The run's folder. None for an upload, whose name is never a path."""
    encoding: str | None

    @classmethod
    def of(cls, started: RunStarted, name: str) -> "Original | None":
        """None for an item that is no PDF or scan."""
        origin, sha256 = started.origin, started.originals.get(name)
        if not (has_pages(name) and (sha256 or name in started.files)):
            return None
        return cls(name, sha256, None if origin.uploaded else Path(origin.folder), origin.encoding)

    def read(self, store: Store, run: str) -> bytes:
        """Raises NotFound, with the reason, if the bytes that the run read are not to be had."""
        if self.sha256 is None:
            raise NotFound("The run did not record the file's hash, so no file can be trusted.")
        if self.folder:
            return self._from_disk(self.folder / self.name)
        # A fork, or a run that adds a column, has the files of the run that it came from.
        for other in (run, *reversed(store.runs())):
            data = store.kept(other, _key(self.sha256))
            if data is not None and content_hash(data) == self.sha256:
                return data
        raise NotFound("The original was uploaded, and this ledger has no copy of it.")

    def _from_disk(self, path: Path) -> bytes:
        try:
            with Archives(self.encoding).on_disk(path) as file:
                file.stat()
                data = read_bytes(file)
        except (FileNotFoundError, NotADirectoryError):
            raise NotFound(f"The original is gone from {path}.") from None
        except (FileError, OSError):
            raise NotFound(f"The original at {path} can no longer be read.") from None
        if content_hash(data) != self.sha256:
            raise NotFound(f"The file {path} has changed since the run read it.")
        return data


def keep(store: Store, run: str, scope: Scope, folder: Path, encoding: str | None) -> None:
    """Copy the uploaded PDFs and scans into the ledger, but none that holds a credential."""
    archives, secrets = Archives(encoding), Secrets.of_environment()
    for item in scope.found:
        if has_pages(item.id) and (sha256 := scope.originals.get(item.id)):
            with archives.on_disk(folder / item.id) as file:
                data = read_bytes(file)
            text = encode(item.text if isinstance(item, Item) else "")
            if not (secrets.appear_in(text) or secrets.appear_in(data)):
                store.keep(run, _key(sha256), data)


def _key(sha256: str) -> str:
    return f"original-{sha256}"
