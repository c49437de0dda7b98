"""Takes an e-mail apart into what a mail program shows: headers, body and attachments.

This runs in the converter's process. `attachments.py` then reads each part as a file of its own.
"""

import base64
import binascii
import codecs
import io
import mimetypes
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from email import errors, message_from_bytes, policy
from email.message import MIMEPart
from pathlib import Path
from typing import NamedTuple, cast

import imagesize
import webencodings

from signoff.core.contract import UnreadPart
from signoff.inputs.archives import ending_of
from signoff.inputs.text import loosely_decoded, unix_lines

ENDINGS = (".eml", ".emlx", ".mbox", ".mht", ".mhtml", ".msg")
HEADERS = ("From", "Reply-To", "To", "Cc", "Bcc", "Date", "Subject")

NOT_INCLUDED = "the message only links to it. Save the file, and name it too."
ENCRYPTED = "encrypted or sealed. Open the message in a mail program, and print it to PDF."
_CUT_SHORT = "the message is cut short. Save it again from the mail program."
_DAMAGED = "damaged in the message. Save it again from the mail program."
_TNEF = "packed by Outlook in a format that is not read. Save the message from Outlook as .msg."

_UNREADABLE = {
    "application/ms-tnef": _TNEF,
    "application/vnd.ms-tnef": _TNEF,
    "application/pkcs7-mime": ENCRYPTED,
    "application/x-pkcs7-mime": ENCRYPTED,
    "application/x-microsoft-rpmsg-message": ENCRYPTED,
    "multipart/encrypted": ENCRYPTED,
    "message/external-body": NOT_INCLUDED,
    "message/partial": _CUT_SHORT,
}
_NEVER_SHOWN = {
    "application/applefile",
    "application/pgp-signature",
    "application/pkcs7-signature",
    "application/x-pkcs7-signature",
}
_MAIL_HEADERS = {*map(str.lower, HEADERS), "content-type", "message-id", "received"}
_TEXT_ENDINGS = ("", ".txt", ".csv", ".tsv", ".md", ".log", ".htm", ".html", ".ics", ".vcf", ".xml")
_TRANSFER = "Content-Transfer-Encoding"
_IMG = re.compile(rb"(?i)<img\b[^<>]*")
_WIDTH = re.compile(rb"""(?i)[\s"';]width\s*[=:]\s*["']?([0-9]{1,5})(?:px)?(?![0-9.%a-z])""")
_UUENCODED = re.compile(r"^begin [0-7]{3,4} (.+)\n(?:[ -`]*+\n)*+end$", re.MULTILINE)


_MEDIA_TYPES = mimetypes.MimeTypes()  # Python's own table, which is the same on every machine
_OFFICE = "application/vnd.openxmlformats-officedocument"
_MEDIA_TYPES.add_type(f"{_OFFICE}.wordprocessingml.document", ".docx")
_MEDIA_TYPES.add_type(f"{_OFFICE}.spreadsheetml.sheet", ".xlsx")
_MEDIA_TYPES.add_type(f"{_OFFICE}.presentationml.presentation", ".pptx")
_MEDIA_TYPES.add_type("text/calendar", ".ics")


class Body(NamedTuple):
    """A stretch of a message's body. It may come in two forms that say the same."""

    plain: str = ""
    rich: bytes = b""
    ending: str = ".html"
    """The format of `rich`."""


@dataclass(frozen=True, slots=True)
class Attachment:
    name: str
    content: "bytes | Message" = b""
    problem: str | None = None
    """Why it has no content."""
    is_inline: bool = False
    content_id: str = ""
    """The name by which an HTML body refers to it."""


@dataclass(frozen=True, slots=True)
class Message:
    headers: dict[str, str]
    bodies: list[Body] = field(default_factory=list)
    attachments: list[Attachment] = field(default_factory=list)
    unread: list[UnreadPart] = field(default_factory=list)

    def area_of(self, picture: Attachment) -> int | None:
        """How many pixels a picture in the body covers. None for any other attachment."""
        tags = self._tags_of(picture.content_id) if picture.content_id else []
        if isinstance(picture.content, Message) or not (tags or picture.is_inline):
            return None
        width, height = imagesize.get(io.BytesIO(picture.content))
        if min(width, height) <= 0:
            return None
        # A logo is often stored far larger than it is shown.
        stated = (int(found[1]) for found in map(_WIDTH.search, tags) if found)
        shown = min(max(stated, default=width), width)
        return int(shown * shown * height / width)

    def _tags_of(self, content_id: str) -> list[bytes]:
        name = f"cid:{content_id}".encode(errors="replace")
        return [tag for body in self.bodies for tag in _IMG.findall(body.rich) if name in tag]


def parse(path: Path, data: bytes, encoding: str | None) -> list[Message]:
    """The messages in a file. Empty if it is no mail, as other programs use `.msg` for text."""
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        from signoff.inputs import outlook

        return [outlook.parse(data, encoding)]
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = loosely_decoded(data, []).encode()
    sources = _split(data.removeprefix(codecs.BOM_UTF8).lstrip(), path.suffix.lower())
    return [from_mime(one, encoding) for one in sources] if sources and _is_mail(sources[0]) else []


def _split(data: bytes, ending: str) -> list[bytes]:
    if ending == ".mbox":
        sources = re.split(rb"(?m)^From \S+ .*\d\d:\d\d.*\n", data)
        return [re.sub(rb"(?m)^>(>*From )", rb"\1", one) for one in sources if one.strip()]
    # Apple Mail puts the message's length above it, and its own notes below.
    if ending == ".emlx" and (length := re.match(rb"(\d{1,10}) *\n", data)):
        return [data[length.end() :][: int(length[1])]]
    return [data]


def _is_mail(source: bytes) -> bool:
    return any(name.lower() in _MAIL_HEADERS for name in message_from_bytes(source[: 2**18]))


def from_mime(source: bytes, encoding: str | None) -> Message:
    return _message(message_from_bytes(source, policy=policy.default), encoding)


def _message(mime: MIMEPart, encoding: str | None) -> Message:
    message = Message(dict(_headers(mime, encoding)))
    _add(mime, message, encoding)
    cuts = errors.CloseBoundaryNotFoundDefect, errors.StartBoundaryNotFoundDefect
    if _has_defect(mime, *cuts):
        message.unread.append(UnreadPart(where="end of the message", reason=_CUT_SHORT))
    return message


def _headers(mime: MIMEPart, encoding: str | None) -> Iterator[tuple[str, str]]:
    """As free text: the parser of addresses and dates drops what it finds malformed."""
    for name in HEADERS:
        values = (value for key, value in mime.raw_items() if key.lower() == name.lower())
        texts = (text_of(one.encode("utf-8", "surrogateescape"), encoding) for one in values)
        words = (policy.default.header_factory("free", " ".join(one.split())) for one in texts)
        yield name, ", ".join(words)


def _add(part: MIMEPart, message: Message, encoding: str | None) -> None:
    kind = part.get_content_type()
    if kind in _NEVER_SHOWN:
        return
    if kind in _UNREADABLE or part.get_content_maintype() != "multipart":
        if _is_body(part):
            _add_body(part, message, encoding)
        else:
            message.attachments.append(_attachment(part, encoding))
    elif kind == "multipart/alternative":
        _add_alternatives(part, message, encoding)
    else:
        for number, inner in enumerate(part.iter_parts()):
            if not (kind == "multipart/related" and number and _is_styling(inner)):
                _add(inner, message, encoding)


def _is_styling(part: MIMEPart) -> bool:
    return part.get_content_type() == "text/css" or part.get_content_maintype() == "font"


def _is_body(part: MIMEPart) -> bool:
    is_text = part.get_content_type() in ("text/plain", "text/html")
    return is_text and not (part.is_attachment() or part.get_filename())


def _add_body(part: MIMEPart, message: Message, encoding: str | None) -> None:
    text = unix_lines(text_of(_payload(part), part.get_content_charset(), encoding))
    if _has_defect(part, errors.InvalidBase64LengthDefect):
        message.unread.append(UnreadPart(where="body", reason=_DAMAGED))
    elif "\n-----BEGIN PGP MESSAGE-----\n" in f"\n{text}":
        message.unread.append(UnreadPart(where="body", reason=ENCRYPTED))
    elif part.get_content_subtype() == "html":
        message.bodies.append(Body(rich=text.encode("utf-8-sig", "replace")))
    else:
        message.attachments.extend(map(_uuencoded, _UUENCODED.finditer(text)))
        message.bodies.append(Body(plain=_unwrapped(_UUENCODED.sub("", text), part)))


def _add_alternatives(part: MIMEPart, message: Message, encoding: str | None) -> None:
    """A mail program shows the HTML. Other forms, such as an invitation, are attachments."""
    forms = Message({}, [], message.attachments, message.unread)
    choices: list[list[Body]] = []
    for inner in part.iter_parts():
        if inner.get_content_subtype() not in ("enriched", "watch-html", "x-amp-html"):
            _add(inner, forms, encoding)
            choices.append([*forms.bodies])
            forms.bodies.clear()
    best = max(reversed(choices), key=lambda one: (any(x.rich for x in one), bool(one)), default=[])
    plain = next((x.plain for one in choices for x in one if x.plain.strip()), "")
    message.bodies.extend([best[0]._replace(plain=plain)] if len(best) == 1 else best)


def _unwrapped(text: str, part: MIMEPart) -> str:
    """In flowed text (RFC 3676), a line that ends in a space goes on in the next."""
    if str(part.get_param("format")).lower() != "flowed":
        return text
    space = "" if str(part.get_param("delsp")).lower() == "yes" else " "
    return re.sub(r"(?m)(?<!^--) \n(?![>\n])", space, re.sub(r"(?m)^ ", "", text))


def _uuencoded(block: re.Match[str]) -> Attachment:
    try:
        return Attachment(block[1], codecs.decode(f"{block[0]}\n".encode(), "uu"))
    except ValueError:
        return Attachment(block[1], problem=_DAMAGED)


def _attachment(part: MIMEPart, encoding: str | None) -> Attachment:
    kind = part.get_content_type()
    name = file_name(part.get_filename() or "", kind)
    if kind in _UNREADABLE:
        return Attachment(name, problem=_UNREADABLE[kind])
    if kind in ("message/rfc822", "message/global"):
        return _attached_message(part, encoding)
    data = _payload(part)
    if _has_defect(part, errors.InvalidBase64LengthDefect):
        return Attachment(name, problem=_DAMAGED)
    if not data and part["X-Apple-Content-Length"]:
        return Attachment(name, problem=NOT_INCLUDED)
    if ending_of(name).lower() in _TEXT_ENDINGS and (charset := part.get_content_charset()):
        data = text_of(data, charset, encoding).encode("utf-8-sig", "replace")
    content_id = str(part["Content-ID"] or "").strip("<> ")
    is_placed = bool(content_id or part["Content-Location"] or part["Content-Disposition"])
    is_inline = is_placed and not part.is_attachment()
    return Attachment(name, data, is_inline=is_inline, content_id=content_id)


def _attached_message(part: MIMEPart, encoding: str | None) -> Attachment:
    inner = cast("MIMEPart", part.get_payload(0))
    # The standard forbids Base64 here, so the parser does not decode it. Some programs use it.
    if _transfer_encoding(part) != "base64":
        message = _message(inner, encoding)
    else:
        try:
            message = from_mime(base64.b64decode(_payload(inner)), encoding)
        except binascii.Error:
            return Attachment(part.get_filename() or "message", problem=_DAMAGED)
    return Attachment(part.get_filename() or message.headers["Subject"] or "message", message)


def file_name(name: str, media_type: str) -> str:
    """Add the ending that selects the reader, if the sender gave only a media type."""
    usual = _MEDIA_TYPES.guess_extension(media_type) or ""
    is_typed = re.search(r"\.[A-Za-z][A-Za-z0-9]{0,4}$", name) or usual == ".bin"
    return (name or "unnamed") + ("" if is_typed else usual)


def _payload(part: MIMEPart) -> bytes:
    if part.is_multipart():  # such as the blocks of headers in a delivery report
        blocks = cast("list[MIMEPart]", part.get_payload())
        return b"".join(block.as_bytes() for block in blocks)
    # The parser decodes nothing if a space or a comment follows the encoding's name.
    if part[_TRANSFER]:
        part.replace_header(_TRANSFER, _transfer_encoding(part))
    return cast("bytes | None", part.get_payload(decode=True)) or b""


def _transfer_encoding(part: MIMEPart) -> str:
    name = re.search(r"[a-z0-9-]+", str(part[_TRANSFER] or "").lower())
    return name[0] if name else "7bit"


def _has_defect(part: MIMEPart, *kinds: type[Exception]) -> bool:
    return any(isinstance(one, kinds) for one in part.defects)


def text_of(data: bytes, *charsets: str | None) -> str:
    """Senders often mislabel UTF-8, so it goes first. Some other encodings use only ASCII bytes."""
    known = ((one, webencodings.lookup(one)) for one in charsets if one and one.isascii())
    named = [found.codec_info.name if found else one for one, found in known]
    is_labelled_ascii = data.isascii() and charsets[0] and named
    return loosely_decoded(data, named if is_labelled_ascii else ["utf-8", *named, "cp1252"])
