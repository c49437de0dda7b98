"""Takes an Outlook .msg file apart. Its layout is in [MS-OXMSG], its properties in [MS-OXPROPS]."""

import struct
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from enum import IntEnum
from io import BytesIO

import compressed_rtf
from olefile import OleFileIO

from signoff.inputs import mail
from signoff.inputs.mail import Attachment, Body, Message


class Property(IntEnum):
    MESSAGE_CLASS = 0x001A
    SUBJECT = 0x0037
    SENT = 0x0039
    AUTHOR_NAME = 0x0042
    START = 0x0060
    END = 0x0061
    AUTHOR_ADDRESS = 0x0065
    TRANSPORT_HEADERS = 0x007D
    RECIPIENT_TYPE = 0x0C15
    SENDER_NAME = 0x0C1A
    SENDER_ADDRESS = 0x0C1F
    DISPLAY_BCC = 0x0E02
    DISPLAY_CC = 0x0E03
    DISPLAY_TO = 0x0E04
    BODY = 0x1000
    RTF = 0x1009
    HTML = 0x1013
    DISPLAY_NAME = 0x3001
    ADDRESS = 0x3003
    DATA = 0x3701
    SHORT_FILE_NAME = 0x3704
    ATTACH_METHOD = 0x3705
    FILE_NAME = 0x3707
    MEDIA_TYPE = 0x370E
    CONTENT_ID = 0x3712
    ATTACH_FLAGS = 0x3714
    SMTP_ADDRESS = 0x39FE
    INTERNET_CODE_PAGE = 0x3FDE
    CODE_PAGE = 0x3FFD
    SENDER_SMTP_ADDRESS = 0x5D01
    AUTHOR_SMTP_ADDRESS = 0x5D02


_EMBEDDED_MESSAGE, _EMBEDDED_OBJECT = 5, 6  # of ATTACH_METHOD
_IN_HTML = 0x4  # of ATTACH_FLAGS
_OBJECT = "an object that only its own program shows. Print the message to PDF."

# Python knows most other code pages as cpN.
_CODECS = {20127: "ascii", 20866: "koi8-r", 21866: "koi8-u", 51932: "euc-jp", 51949: "euc-kr"}
_CODECS |= {54936: "gb18030", 65000: "utf-7"} | dict.fromkeys((50220, 50221, 50222), "iso-2022-jp")
_CODECS |= {28590 + number: f"iso-8859-{number}" for number in range(1, 16)}


class _Storage:
    """A folder in the file, which holds the properties of a message, recipient or attachment."""

    def __init__(self, file: OleFileIO, path: str, header: int, charsets: list[str | None]) -> None:
        """`header` is the number of bytes before the first property of fixed size."""
        self.file, self.path = file, path
        table = self._stream("__properties_version1.0")[header:]
        rows = struct.iter_unpack("<2xH4xQ", table[: len(table) // 16 * 16])
        self._fixed: dict[int, int] = dict(rows)
        self.charsets = [self.codec(Property.CODE_PAGE), *charsets]

    def number(self, name: Property) -> int:
        return self._fixed.get(name, 0) & 0xFFFFFFFF

    def codec(self, name: Property) -> str | None:
        page = self.number(name)
        return _CODECS.get(page, f"cp{page}") if page else None

    def time(self, name: Property) -> str:
        since = timedelta(microseconds=self._fixed.get(name, 0) // 10)
        is_set = timedelta() < since < timedelta(days=2000 * 365)  # Outlook's "none" is in 4501.
        return format_datetime(datetime(1601, 1, 1, tzinfo=UTC) + since) if is_set else ""

    def binary(self, name: Property, kind: str = "0102") -> bytes:
        stream = f"__substg1.0_{name:04X}{kind}"
        return self._stream(stream) if self.file.exists(self.path + stream) else b""

    def text(self, *names: Property) -> str:
        """The first of them that is filled. Files in Outlook's old format use a code page."""
        charsets = [*self.charsets, self.codec(Property.INTERNET_CODE_PAGE)]
        for name in names:
            text = self.binary(name, "001F").decode("utf-16le", "replace")
            if text := (text or mail.text_of(self.binary(name, "001E"), *charsets)).rstrip("\0"):
                return text
        return ""

    def children(self, kind: str) -> Iterator["_Storage"]:
        entry = self.file.root
        for name in filter(None, self.path.split("/")):
            entry = entry.kids_dict[name.lower()]
        charsets = [*self.charsets, self.codec(Property.INTERNET_CODE_PAGE)]
        for name in sorted(one.name for one in entry.kids if one.name.startswith(f"__{kind}_")):
            yield _Storage(self.file, f"{self.path}{name}/", 8, charsets)

    def _stream(self, name: str) -> bytes:
        data: bytes = self.file.openstream(self.path + name).read()
        if len(data) != self.file.get_size(self.path + name):
            raise EOFError  # olefile gives what is left of a file that is cut short.
        return data


def parse(data: bytes, encoding: str | None) -> Message:
    with OleFileIO(BytesIO(data)) as file:
        return _message(_Storage(file, "", 32, []), encoding)


def _message(storage: _Storage, encoding: str | None) -> Message:
    headers, attached = _headers(storage, encoding), [*storage.children("attach")]
    if attached and "SMIME" in storage.text(Property.MESSAGE_CLASS).upper():
        # A signed message is kept whole, as MIME, in its only attachment.
        if attached[0].text(Property.MEDIA_TYPE).lower() != "multipart/signed":
            return Message(headers, attachments=[Attachment("smime.p7m", problem=mail.ENCRYPTED)])
        signed = mail.from_mime(attached[0].binary(Property.DATA), encoding)
        return Message(headers, signed.bodies, signed.attachments, signed.unread)
    return Message(headers, [_body(storage)], [_attachment(one, encoding) for one in attached])


def _headers(storage: _Storage, encoding: str | None) -> dict[str, str]:
    """A message that was received also has the headers that it came with."""
    p = Property
    received = mail.from_mime(storage.text(p.TRANSPORT_HEADERS).lstrip().encode(), encoding).headers
    author = storage.text(p.AUTHOR_NAME), storage.text(p.AUTHOR_SMTP_ADDRESS, p.AUTHOR_ADDRESS)
    sender = storage.text(p.SENDER_NAME), storage.text(p.SENDER_SMTP_ADDRESS, p.SENDER_ADDRESS)
    return {
        "From": received["From"] or _person(*author) or _person(*sender),
        "Reply-To": received["Reply-To"],
        "To": _recipients(storage, 1) or storage.text(p.DISPLAY_TO) or received["To"],
        "Cc": _recipients(storage, 2) or storage.text(p.DISPLAY_CC) or received["Cc"],
        "Bcc": _recipients(storage, 3) or storage.text(p.DISPLAY_BCC),
        "Date": received["Date"] or storage.time(p.SENT),
        "Subject": storage.text(p.SUBJECT) or received["Subject"],
        "Start": storage.time(p.START),
        "End": storage.time(p.END),
    }


def _recipients(storage: _Storage, kind: int) -> str:
    return ", ".join(
        _person(one.text(Property.DISPLAY_NAME), one.text(Property.SMTP_ADDRESS, Property.ADDRESS))
        for one in storage.children("recip")
        if one.number(Property.RECIPIENT_TYPE) & 0xF == kind
    )


def _person(name: str, address: str) -> str:
    """An address within Exchange, such as /O=ACME/CN=ANN, is never shown."""
    if "@" not in address or address in name:
        return name or address
    return f"{name} <{address}>" if name else address


def _body(storage: _Storage) -> Body:
    plain = storage.text(Property.BODY)
    charsets = storage.codec(Property.INTERNET_CODE_PAGE), *storage.charsets
    html = storage.text(Property.HTML) or mail.text_of(storage.binary(Property.HTML), *charsets)
    if html or plain.strip() or not (rtf := storage.binary(Property.RTF)):
        return Body(plain, html.rstrip("\0").encode("utf-8-sig", "replace") if html else b"")
    return Body(rich=compressed_rtf.decompress(rtf), ending=".rtf")


def _attachment(storage: _Storage, encoding: str | None) -> Attachment:
    name = storage.text(Property.FILE_NAME, Property.SHORT_FILE_NAME, Property.DISPLAY_NAME)
    method = storage.number(Property.ATTACH_METHOD)
    if method == _EMBEDDED_MESSAGE:
        path = f"{storage.path}__substg1.0_{Property.DATA:04X}000D/"
        message = _message(_Storage(storage.file, path, 24, storage.charsets), encoding)
        return Attachment(name or message.headers["Subject"] or "message", message)
    name = mail.file_name(name, storage.text(Property.MEDIA_TYPE))
    if not (data := storage.binary(Property.DATA)) and method > 1:
        why = _OBJECT if method == _EMBEDDED_OBJECT else mail.NOT_INCLUDED
        return Attachment(name, problem=why)
    is_inline = bool(storage.number(Property.ATTACH_FLAGS) & _IN_HTML)
    return Attachment(name, data, None, is_inline, storage.text(Property.CONTENT_ID))
