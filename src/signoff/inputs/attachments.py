"""Reads a file that holds other files, an e-mail or an archive, as one document.

Each inner file goes to the usual reader for its format, and its places are put under its name, as
in "attachment lease.pdf, page 2". One that cannot be read is an unread part, and costs only itself.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from signoff.core.contract import Item, UnreadPart
from signoff.inputs import limits, mail
from signoff.inputs.archives import (
    Allowance,
    Member,
    UniqueNames,
    ending_of,
    members_of,
    printable,
    temporary_file,
    too_deep,
)
from signoff.inputs.converter import run_converter
from signoff.inputs.document import UNREAD_WRITING, Document, join
from signoff.inputs.mail import Attachment, Body, Message
from signoff.inputs.text import (
    AllUnread,
    FileError,
    NoText,
    decoded,
    name_of,
    read_bytes,
    unix_lines,
)

MAX_ICON_PIXELS = 5_000
"""A picture in a message's body of up to this area, such as 70 by 70, is skipped."""
MAX_LOGO_PIXELS = 130_000
"""One of up to this area, such as 650 by 200, is unread only if OCR finds illegible writing."""
MAX_NAME = 200

_PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp")

Reader = Callable[[Path, str | None], Item]


def read_container(path: Path, encoding: str | None, reader: Reader) -> Item:
    """`reader` reads the inner files."""
    data = read_bytes(path)
    document = _Unpacker(reader, encoding, Allowance(len(data))).file(path, data, 0)
    # A text file that only has the ending of a message is counted in lines.
    if not (document.places or document.unread):
        return Item(id=name_of(path), text=document.text)
    return document.as_item(name_of(path))


class _Unpacker:
    """`depth` is the number of messages and archives around a file."""

    def __init__(self, reader: Reader, encoding: str | None, allowance: Allowance) -> None:
        self._reader, self._encoding, self._allowance = reader, encoding, allowance

    def file(self, path: Path, data: bytes, depth: int) -> Document:
        ending = ending_of(path.name).lower()
        if ending == ".zip":
            members = members_of(path, data, self._encoding, self._allowance, depth)
            return _joined([self._member(one, path, depth + 1) for one in members])
        if ending in mail.ENDINGS:
            return self._mail(path, data, depth)
        return self._picture(data) if ending in _PICTURES else self._document(ending, data)

    def _picture(self, data: bytes) -> Document:
        """A model is shown no picture inside a document, so it is read as a scan is."""
        try:
            scan = self._document(".tiff", data)
        except AllUnread as error:
            scan = Document("", unread=error.parts)
        unread = [UnreadPart(where="", reason=one.reason) for one in scan.unread[:1]]
        return replace(scan, places=[], unread=unread)

    def _document(self, ending: str, data: bytes) -> Document:
        with temporary_file(f"file{ending}", data) as file:
            item = self._reader(file, self._encoding)
        return Document(item.text, item.places or [], item.regions, item.unread)

    def _member(self, member: Member, archive: Path, depth: int) -> Document:
        name = member.path.relative_to(archive).as_posix()
        if member.is_hidden:
            return _under(name, f"Hidden file, left out: {name}", Document(""))
        try:
            if member.refusal:
                raise FileError(member.path, member.refusal)
            document = self.file(member.path, member.read(), depth)
        except FileError as error:
            document = _unread(error.reason)
        return _under(name, f"File: {name}", document)

    def _mail(self, path: Path, data: bytes, depth: int) -> Document:
        messages = run_converter(mail.parse, path, data, self._encoding)
        if not messages:
            return Document(decoded(path, data, self._encoding))
        if len(messages) > limits.MAX_MEMBERS:
            raise FileError(path, f"over the limit of {limits.MAX_MEMBERS:,} messages. Split it.")
        read = [self._message(path, one, depth) for one in messages]
        if len(read) == 1:
            return read[0]
        return _joined([_under(f"message {n}", f"Message {n}", x) for n, x in enumerate(read, 1)])

    def _message(self, path: Path, message: Message, depth: int) -> Document:
        if depth >= limits.MAX_NESTING:
            raise too_deep(path)
        if len(message.attachments) > limits.MAX_MEMBERS:
            raise FileError(path, f"over the limit of {limits.MAX_MEMBERS:,} attachments.")
        lines = (f"{name}: {printable(text)}" for name, text in message.headers.items() if text)
        return _joined(
            [
                _under("headers", "\n".join(lines), Document("")),
                _under("body", "", _joined([self._body(one) for one in message.bodies])),
                *self._attachments(message, depth + 1),
                Document("", unread=message.unread),
            ]
        )

    def _body(self, body: Body) -> Document:
        plain = Document(unix_lines(body.plain).replace("\0", "").strip())
        if not body.rich:
            return plain
        try:
            return replace(self._document(body.ending, body.rich), places=[])
        except FileError as error:
            return plain if plain.text or isinstance(error, NoText) else _unread(error.reason)

    def _attachments(self, message: Message, depth: int) -> Iterator[Document]:
        unique = UniqueNames()
        for one in message.attachments:
            area = message.area_of(one)
            if area is None or area > MAX_LOGO_PIXELS:
                document = self._attachment(one, depth)
            else:
                document = self._logo(one, depth) if area > MAX_ICON_PIXELS else Document("")
                if not (document.text or document.unread):
                    continue
            name = unique(printable(one.name)[-MAX_NAME:])
            yield _under(f"attachment {name}", f"Attachment: {name}", document)

    def _logo(self, picture: Attachment, depth: int) -> Document:
        read = self._attachment(picture, depth)
        return replace(read, unread=[one for one in read.unread if one.reason in UNREAD_WRITING])

    def _attachment(self, attachment: Attachment, depth: int) -> Document:
        path = Path(f"attachment{ending_of(attachment.name)}")
        if attachment.problem:
            return _unread(attachment.problem)
        try:
            if isinstance(attachment.content, Message):
                return self._message(path, attachment.content, depth)
            return self.file(path, attachment.content, depth)
        except FileError as error:
            # Apple Mail and Exchange attach an empty page after each real attachment.
            is_filler = isinstance(error, NoText) and path.suffix.lower() in (".htm", ".html")
            return Document("") if is_filler else _unread(error.reason)


def _unread(reason: str) -> Document:
    return Document("", unread=[UnreadPart(where="", reason=reason)])


def _under(place: str, heading: str, document: Document) -> Document:
    """Put a heading above the text, and `place` before each place and unread part."""

    def inside(where: str) -> str:
        return f"{place}, {where}" if where else place

    whole = _joined([Document(heading), document])
    places = {0: place} | {at: inside(where) for at, where in whole.places}
    unread = [UnreadPart(where=inside(one.where), reason=one.reason) for one in whole.unread]
    return replace(whole, places=[*places.items()], unread=unread)


def _joined(parts: list[Document]) -> Document:
    """Join documents that have their places already. Two parts of a body may both be unread."""
    whole, filled = join(("", one) for one in parts), [one for one in parts if one.text.strip()]
    starts = zip(whole.places, filled, strict=True)
    places = [(start + at, where) for (start, _), one in starts for at, where in one.places]
    return replace(whole, places=places, unread=[*{x.where: x for x in whole.unread}.values()])
