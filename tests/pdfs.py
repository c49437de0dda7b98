"""Builds small made-up PDFs and scans. Pages are 600 by 800 points, with y from the bottom."""

import io
import zlib
from pathlib import Path

import pypdfium2

from signoff.inputs.documents import read_document

UNMAPPED = (
    "/Subtype/Type0/BaseFont/Arial/Encoding/Identity-H/DescendantFonts[<</Type/Font"
    "/Subtype/CIDFontType2/BaseFont/Arial/CIDToGIDMap/Identity/DW 550"
    "/CIDSystemInfo<</Registry(Adobe)/Ordering(Identity)/Supplement 0>>>>]"
)
FONTS = {
    "F": "/Subtype/Type1/BaseFont/Helvetica",
    "Mono": "/Subtype/Type1/BaseFont/Courier",
    "Dingbats": "/Subtype/Type1/BaseFont/ZapfDingbats",
    "Unmapped": UNMAPPED,
}
LEASE = [
    "The tenant shall pay a rent of 2,400 dollars a month.",
    "The lease begins on 1 July 2024 and runs for three years.",
    "It ends on 30 June 2027, unless both parties renew it.",
    "The landlord shall keep the roof and walls in repair.",
]


def at(x, y, text, size=11, font="F", before=""):
    escaped = text.replace("(", r"\(").replace(")", r"\)")
    return f"q BT {before} /{font} {size} Tf {x} {y} Td ({escaped}) Tj ET Q\n"


def lines(texts, x=72, y=640, **style):
    return "".join(at(x, y - 14 * n, text, **style) for n, text in enumerate(texts))


def row(y, *cells):
    """Each cell is its x and its text."""
    return "".join(at(x, y, text) for x, text in cells)


def stream(content, entries=""):
    return f"<<{entries}/Length {len(content)}>>stream\n{content}\nendstream"


def pdf(*pages, page="", root="", resources="", more=()):
    """`page` and `root` are further entries. The objects in `more` are numbered from 3."""
    fonts = "".join(f"/{name}<</Type/Font{font}>>" for name, font in FONTS.items())
    first = 3 + len(more)
    kids = " ".join(f"{first + 2 * n} 0 R" for n in range(len(pages)))
    shared = f"/MediaBox[0 0 600 800]/Resources<</Font<<{fonts}>>{resources}>>"
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{root}>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>",
        *more,
    ]
    for n, drawn in enumerate(pages):
        contents = f"/Contents {first + 2 * n + 1} 0 R"
        objects += [f"<</Type/Page/Parent 2 0 R{shared}{page}{contents}>>", stream(drawn)]
    body = "".join(f"{n} 0 obj\n{one}\nendobj\n" for n, one in enumerate(objects, 1))
    return f"%PDF-1.7\n{body}trailer<</Root 1 0 R>>\n%%EOF\n".encode("latin-1")


def scan(drawn):
    """A picture of a page, at 144 dots an inch."""
    page = pypdfium2.PdfDocument(pdf(drawn))[0]
    return page.render(scale=2, grayscale=True).to_pil().copy()


def placed(picture, x=0, y=0, width=600, height=800):
    data = zlib.compress(picture.tobytes()).hex()
    entries = f"/W {picture.width}/H {picture.height}/CS/G/BPC 8/F[/AHx/Fl]"
    return f"q {width} 0 0 {height} {x} {y} cm BI {entries} ID {data}> EI Q\n"


def encoded(first, *others, format="tiff", **options):
    several = {"save_all": True, "append_images": others} if others else {}
    first.save(data := io.BytesIO(), format, **several, **options)
    return data.getvalue()


def read(data, name="a.pdf"):
    Path(name).write_bytes(data)
    return read_document(Path(name), None)


def regions(item, *kinds):
    return [item.text[one.start : one.end].strip() for one in item.regions if one.kind in kinds]
