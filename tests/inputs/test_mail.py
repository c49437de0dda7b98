"""Every message here is made up, and is built by the test that reads it."""

import base64
import codecs
import io
import struct
from email.message import EmailMessage
from pathlib import Path
from zipfile import ZipFile

import compressed_rtf
import pytest
from PIL import Image, ImageDraw
from xlsxwriter import Workbook

from office_samples import illegible_scan
from signoff.core.contract import Item
from signoff.inputs import limits
from signoff.inputs.documents import read_document
from signoff.inputs.text import FileError


def message(body="See attached.", subject="Lease", **options):
    mail = EmailMessage()
    mail["From"], mail["Subject"] = "Zoë <zoe@example.com>", subject
    mail.set_content(body, **options)
    return mail


def attach(mail, name, data, kind="application/octet-stream", **options):
    mail.add_attachment(data, *kind.split("/"), filename=name, **options)
    return mail


def read(data, name="a.eml", encoding=None):
    Path(name).write_bytes(bytes(data))
    return read_document(Path(name), encoding)


def place(item, words):
    at = item.text.index(words)
    return [name for start, name in item.places if start <= at][-1]


def unread(item):
    return {part.where: part.reason for part in item.unread}


def workbook(text):
    with Workbook(data := io.BytesIO()) as book:
        book.add_worksheet("Rents").write(0, 0, text)
    return data.getvalue()


def picture(width, height):
    image = Image.new("RGB", (width, height), "navy")
    ImageDraw.Draw(image).ellipse((0, 0, width, height), "orange")
    image.save(data := io.BytesIO(), "PNG")
    return data.getvalue()


@pytest.mark.parametrize("cte", ["base64", "quoted-printable", "8bit"])
@pytest.mark.parametrize("charset", ["utf-8", "iso-8859-15", "windows-1252"])
def test_a_message_reads_as_a_mail_program_shows_it(cte, charset):
    mail = message("The café pays €900.", "Bail résilié", cte=cte, charset=charset)
    mail["Received"], mail["To"] = "from relay.example.com", "al@example.com, bo@example.com"
    mail["Date"] = "Tue, 02 Mar 2027 10:00:00 +0100"
    item = read(mail)
    assert item.text == (
        "From: Zoë <zoe@example.com>\nTo: al@example.com, bo@example.com\n"
        "Date: Tue, 02 Mar 2027 10:00:00 +0100\nSubject: Bail résilié\n\nThe café pays €900."
    )
    assert (place(item, "Zoë"), place(item, "€900"), item.unread) == ("headers", "body", [])


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("Subject: Größe\n\nx".encode(), "Größe"),
        ("Subject: Größe\n\nx".encode("cp1252"), "Größe"),
        ("Subject: x\nContent-Type: text/plain; charset=iso-8859-1\n\nGröße".encode(), "Größe"),
        ("Subject: x\nContent-Type: text/plain; charset=what\n\nGröße".encode(), "Größe"),
        ("Content-Type: text/plain; charset=iso-2022-jp\n\n契約".encode("iso-2022-jp"), "契約"),
        ("\r\nSubject: Größe\r\n\r\nx".encode("utf-8-sig"), "Subject: Größe\n\nx"),
        ("Subject: Größe\nX-Spam: no\n\nx".encode("utf-16"), "Subject: Größe\n\nx"),
        (b"Subject: x\nContent-Transfer-Encoding: Base64 \n\nUmVudA==\n", "Rent"),
        (b"To: Smith, Al <al@>; bo\n\nx", "To: Smith, Al <al@>; bo"),
        (b"Content-Type: text/plain; format=flowed; delsp=yes\n\nman \nagement", "management"),
    ],
)
def test_messages_as_careless_programs_write_them(source, words):
    assert words in read(source).text


def test_the_html_form_is_read_and_the_plain_one_only_in_its_absence():
    mail = message("Rent: 900 800")
    mail.add_alternative('<meta charset="koi8-r"><p>Café: <s>900</s> 800</p>', "html")
    assert read(mail).text.endswith("Lease\n\nCafé: ~~900~~ 800")
    mail = message("Rent: 800")
    mail.add_alternative("<p></p>", "html")
    mail.add_alternative("LOCATION:Room 4", "calendar")
    item = read(mail)
    assert (place(item, "800"), place(item, "Room 4")) == ("body", "attachment unnamed.ics")


def test_each_attachment_is_read_by_its_own_reader_and_has_its_own_places():
    with ZipFile(archive := io.BytesIO(), "w") as inner:
        inner.writestr("old/rents.xlsx", workbook("Third"))
        inner.writestr("torn.xlsx", "no")
    mail = attach(message(), "rents.xlsx", workbook("First"))
    attach(mail, "rents.xlsx", workbook("Second"))
    attach(mail, "all.zip", archive.getvalue())
    attach(mail, "ATT00001.htm", b"<html><body></body></html>", "text/html")
    mail.add_attachment("Четвёртый", filename="../notes.txt", charset="koi8-r")
    item = read(mail)
    assert [place(item, words) for words in ("First", "Second", "Third", "Четвёртый")] == [
        "attachment rents.xlsx, sheet Rents",
        "attachment rents (2).xlsx, sheet Rents",
        "attachment all.zip, old/rents.xlsx, sheet Rents",
        "attachment ../notes.txt",
    ]
    assert [*unread(item)] == ["attachment all.zip, torn.xlsx"]


def test_regions_and_unread_parts_of_an_attachment_are_carried_over():
    page = b'<p>Rent: 900</p><p hidden>Secret</p><object data="plan.svg"></object>'
    item = read(attach(message(), "a.html", page))
    assert [(one.kind, "Secret" in item.text[one.start : one.end]) for one in item.regions] == [
        ("hidden", True)
    ]
    assert [*unread(item)] == ["attachment a.html, frame 1"]


def test_a_forwarded_message_is_read_however_it_is_attached():
    def inner(words):
        return attach(message(subject="Offer"), "a.xlsx", workbook(words))

    mail = attach(message(), "saved.eml", bytes(inner("First")))
    mail.add_attachment(inner("Second"))
    attach(mail, "coded.eml", bytes(inner("Third")), "x/rfc822")
    item = read(bytes(mail).replace(b"x/rfc822", b"message/rfc822"))
    assert [place(item, words) for words in ("First", "Second", "Third")] == [
        f"attachment {name}, attachment a.xlsx, sheet Rents"
        for name in ("saved.eml", "Offer", "coded.eml")
    ]


def test_nesting_is_limited():
    mail = message("The core.")
    for _ in range(limits.MAX_NESTING):
        mail = attach(message(), "in.eml", bytes(mail))
    item = read(mail)
    assert "The core." not in item.text
    assert ["which is the limit" in why for why in unread(item).values()] == [True]


def test_what_cannot_be_read_is_named_and_the_rest_is_kept():
    mail = attach(message("Rent: 900"), "plan.dwg", b"\0\1\2")
    attach(mail, "winmail.dat", b"x", "application/ms-tnef")
    attach(mail, "smime.p7m", b"x", "application/pkcs7-mime")
    attach(mail, "smime.p7s", b"\0", "application/pkcs7-signature")
    attach(mail, "site.png", picture(100, 100), "image/png", cid="<unused>")
    item = read(mail)
    assert "Rent: 900" in item.text
    names = ("plan.dwg", "winmail.dat", "smime.p7m", "site.png")
    assert [*unread(item)] == [f"attachment {name}" for name in names]


def test_a_message_that_is_cut_short_says_so():
    item = read(bytes(attach(message(), "a.txt", b"word " * 200))[:-300])
    assert "cut short" in unread(item)["end of the message"]


@pytest.mark.parametrize(
    ("size", "width", "is_unread"),
    [
        ((32, 32), "", False),
        ((300, 90), "", False),
        ((1200, 400), 'width="240"', False),
        ((1200, 400), 'style="width:100%"', True),
        ((900, 600), "", True),
    ],
)
def test_a_logo_is_no_unread_part_but_a_pasted_picture_is(size, width, is_unread):
    mail = message(f'<p>Regards</p><img {width} src="cid:p1">', subtype="html")
    mail.add_related(picture(*size), "image", "png", cid="<p1>", filename="image001.png")
    assert [*unread(read(mail))] == ["attachment image001.png"] * is_unread


def test_a_small_pasted_picture_of_illegible_writing_is_unread():
    mail = message('<p>See below.</p><img src="cid:p1">', subtype="html")
    mail.add_related(illegible_scan(), "image", "png", cid="<p1>", filename="image001.png")
    assert [*unread(read(mail))] == ["attachment image001.png"]


def test_a_uuencoded_file_is_an_attachment():
    block = codecs.encode(workbook("Old"), "uu").decode().replace("<data>", "a.xlsx")
    item = read(message(f"Hello\n\n{block}"))
    assert place(item, "Old") == "attachment a.xlsx, sheet Rents"


def test_mailboxes_and_apple_mail_files():
    first, second = (bytes(message(words, cte="base64")) for words in ("Eins", "Zwei"))
    line = b"From zoe@example.com Tue Mar  2 10:00:00 2027\n"
    item = read(line + first + b"\n" + line + second, "a.mbox")
    assert (place(item, "Eins"), place(item, "Zwei")) == ("message 1, body", "message 2, body")
    assert read(b"%d\n%b<plist/>" % (len(first), first), "a.emlx").text.endswith("\n\nEins")


def test_a_text_file_that_ends_in_msg_stays_text():
    assert read(b"float64 x\n", "Point.msg") == Item(id="Point.msg", text="float64 x\n")


def compound_file(tree):
    """The container of a .msg file. Its streams are small, so all are in the mini stream."""
    end, free = 0xFFFFFFFE, 0xFFFFFFFF
    entries, mini, mini_table = [], bytearray(), []

    def append(data, to, table, size):
        start, count = len(table), -(-len(data) // size)
        table += [*range(start + 1, start + count), end][:count]
        to += data.ljust(count * size, b"\0")
        return start if count else end

    def add(name, node, sibling):
        entries.append(None)
        index, child = len(entries) - 1, free
        for pair in node.items() if isinstance(node, dict) else ():
            child = add(*pair, child)
        data = b"" if isinstance(node, dict) else node
        start = append(data, mini, mini_table, 64)
        entries[index] = [name, 1 if data is not node else 2, sibling, child, start, len(data)]
        return index

    def packed(name, kind, sibling, child, start, size):
        raw = name.encode("utf-16le")
        fields = raw, len(raw) + 2, kind, 1, free, sibling, child, start, size
        return struct.pack("<64sHBB3I36xIQ", *fields)

    add("Root Entry", tree, free)
    body, table = bytearray(), [0xFFFFFFFD]
    entries[0][1], entries[0][4:] = 5, (append(bytes(mini), body, table, 512), len(mini))
    minis = append(struct.pack(f"<{len(mini_table)}I", *mini_table), body, table, 512)
    folder = append(b"".join(packed(*one) for one in entries), body, table, 512)
    sizes = 62, 3, 0xFFFE, 9, 6, 0, 1, folder, 0, 4096, minis, folder - minis, end, 0, 0
    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + struct.pack("<16x5H6x10I", *sizes)
    sectors = struct.pack(f"<{len(table)}I", *table)
    return header.ljust(512, b"\xff") + sectors.ljust(512, b"\xff") + body


def storage(header, properties, attach=(), recip=()):
    """A property's key is its tag: its id and then its type."""
    fixed = {tag: value for tag, value in properties.items() if isinstance(value, int)}
    rows = b"".join(struct.pack("<I4xQ", *pair) for pair in fixed.items())
    tree = {"__properties_version1.0": bytes(header) + rows}
    for tag in properties.keys() - fixed:
        value = properties[tag]
        tree[f"__substg1.0_{tag:08X}"] = value.encode("utf-16le") if tag & 0xFF == 0x1F else value
    for kind, children in (("attach", attach), ("recip", recip)):
        tree |= {f"__{kind}_version1.0_#{n:08X}": storage(8, x) for n, x in enumerate(children)}
    return tree


def outlook(properties, **children):
    return compound_file(storage(32, properties, **children))


def test_an_outlook_message_with_its_recipients_and_attachments():
    forwarded = storage(24, {0x0037001F: "Offer", 0x1000001F: "It was 800."})
    data = outlook(
        {
            0x0037001F: "Bail résilié",
            0x0C1A001F: "Zoë",
            0x0C1F001F: "/O=ACME/CN=ZOE",
            0x00390040: 116444736000000000,
            0x1000001F: "Plain",
            0x10130102: '<p>Rent: €900</p><img src="cid:logo">'.encode("cp1252"),
            0x3FDE0003: 1252,
        },
        recip=[
            {0x0C150003: 1, 0x3001001F: "Al", 0x39FE001F: "al@example.com"},
            {0x0C150003: 2, 0x3001001F: "Bo"},
        ],
        attach=[
            {0x37050003: 1, 0x3707001F: "terms.html", 0x37010102: b"<b>Ends</b> in May"},
            {0x37050003: 5, 0x3701000D: forwarded},
            {0x37050003: 1, 0x3707001F: "l.png", 0x3712001F: "logo", 0x37010102: picture(60, 40)},
            {0x37050003: 7, 0x3707001F: "cloud.docx"},
        ],
    )
    item = read(data, "a.msg")
    assert item.text.startswith(
        "From: Zoë\nTo: Al <al@example.com>\nCc: Bo\nDate: Thu, 01 Jan 1970 00:00:00 +0000\n"
        "Subject: Bail résilié\n\nRent: €900\n\n"
    )
    assert place(item, "Ends in May") == "attachment terms.html"
    assert place(item, "It was 800.") == "attachment Offer, body"
    assert [*unread(item)] == ["attachment cloud.docx"]


def test_an_outlook_message_in_a_code_page():
    data = outlook({0x1000001E: "Договор\r\n2027\0".encode("cp1251"), 0x3FFD0003: 1251})
    assert read(data, "a.msg").text == "Договор\n2027"


def test_an_outlook_message_whose_only_body_is_rtf():
    body = compressed_rtf.compress(rb"{\rtf1\ansi The rent is {\b 900}.\par}")
    assert read(outlook({0x10090102: body}), "a.msg").text == "The rent is 900."


def test_a_signed_outlook_message_is_read_from_its_attachment():
    signed = b'Content-Type: multipart/signed; boundary="b"\n\n--b\n'
    signed += b"Content-Transfer-Encoding: base64\n\n%b\n--b--\n" % base64.b64encode(b"Agreed.")
    attachment = {0x37050003: 1, 0x370E001F: "multipart/signed", 0x37010102: signed}
    data = outlook({0x001A001F: "IPM.Note.SMIME.MultipartSigned"}, attach=[attachment])
    assert read(data, "a.msg").text == "Agreed."


def test_a_damaged_outlook_file_is_unreadable():
    with pytest.raises(FileError, match="damaged"):
        read(outlook({0x1000001F: "Rent " * 300})[:-900], "a.msg")
