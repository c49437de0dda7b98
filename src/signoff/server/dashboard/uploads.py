"""The items of a run that is started from the page. No path on the server can be named."""

from pydantic import Base64Bytes, Field

from signoff.core.errors import UsageError
from signoff.inputs.files import Upload as UploadedFile
from signoff.server.dashboard.shapes import Shape
from signoff.server.refusals import Invalid
from signoff.teams.scope import Scope, of_uploads


class Upload(Shape):
    name: str = Field(min_length=1, max_length=1024, pattern=r"^[^\x00-\x1f\x7f]+$")
    """The item's id. Its ending chooses how the file is read."""
    base64: Base64Bytes


def items(files: list[Upload], rows: Upload | None) -> Scope:
    try:
        return of_uploads([*map(_sent, files)], _sent(rows) if rows else None)
    except UsageError as error:
        raise Invalid(str(error)) from None


def _sent(upload: Upload) -> UploadedFile:
    return UploadedFile(upload.name, upload.base64)
