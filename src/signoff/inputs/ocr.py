"""Reads scans with Tesseract, on this machine. It never downloads anything.

Tesseract turns any ink into words, even a script that it does not know or a page that is upside
down. Its confidence in those is low, so they become an unread part and not text.
"""

import io
import math
import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from itertools import groupby, islice, repeat
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageOps, ImageSequence

from signoff.core.contract import UnreadPart
from signoff.inputs import limits
from signoff.inputs.converter import watchdog
from signoff.inputs.document import ILLEGIBLE, PARTLY_ILLEGIBLE, TICK_BOXES, Document, join
from signoff.inputs.layout import Rect, Word, arrange, write
from signoff.inputs.tick_boxes import has_tick_box

NOT_SET_UP = (
    "it needs OCR, which is not set up. Install Tesseract's language data with "
    "`apt install tesseract-ocr-{language}` or `brew install tesseract`, "
    "or set TESSDATA_PREFIX to a folder that has {language}.traineddata."
)
NO_ENGINE = "it needs OCR, and the package tesserocr is not installed. Install it."
NO_WORDS = "a picture in which OCR found no text. To have a model look at it, save it as PNG."
NO_PICTURE = "a picture that is damaged, too large or in a format that is not read. Save it as PNG."

MAX_PIXELS = 12_000_000
"""A larger picture is scaled down. A4 at 300 dots an inch has 8.7 million."""

# Pillow knows more, but would start Ghostscript for one of them.
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP", "JPEG2000")
_DATA_FOLDERS = (
    "/usr/share/tesseract-ocr/5/tessdata",
    "/usr/share/tesseract-ocr/4.00/tessdata",
    "/usr/share/tesseract/tessdata",
    "/usr/share/tessdata",
    "/usr/local/share/tessdata",
    "/opt/homebrew/share/tessdata",
    f"{sys.prefix}/share/tessdata",
)
# Tesseract's confidence, from 0 to 100. On clean print it is about 95.
_SURE, _LEGIBLE, _DOUBT, _GUESS = 85, 70, 55, 30
GAP_MARK = "[illegible]"


class Reading(NamedTuple):
    words: list[Word]
    problem: str | None = None
    """Why some or all of the picture is unread."""
    turned: bool = False


class _Found(NamedTuple):
    """A word as Tesseract gives it, in pixels."""

    text: str
    confidence: float
    rect: Rect
    line: Rect
    """From where its line's baseline starts to where that ends."""
    size: float


def convert(path: Path, data: bytes) -> Document:
    """Read a TIFF or BMP file. Models take neither as an image."""
    return read_picture(data, "")


def read_picture(data: bytes, where: str) -> Document:
    """Read an image file of any common format. Call it in the converter's process.

    An unread part is named `where`, or "WHERE, page 2" in a TIFF file with several pages. With an
    empty `where` the picture is a file of its own, and its pages are the document's places.
    """
    read: list[tuple[str, Document]] = []
    for number, (picture, count) in enumerate(pages(data), 1):
        place = f"page {number}"
        name = where if where and count == 1 else ", ".join(filter(None, (where, place)))
        read.append((place, read_page(picture, name)))
    document = join(read)
    return replace(document, places=[]) if where else document


def page_sizes(data: bytes) -> list[tuple[float, float]]:
    """In pixels, as stored. No page is decoded."""
    with Image.open(io.BytesIO(data), formats=_FORMATS) as file:
        return [frame.size for frame in islice(ImageSequence.Iterator(file), limits.MAX_PAGES)]


def pages(data: bytes, skip: int = 0) -> Iterator[tuple[Image.Image | None, int]]:
    """Each page with the number of pages. None stands for one that does not decode."""
    count, done = 1, skip
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as file:
            count = getattr(file, "n_frames", 1) if file.format == "TIFF" else 1
            for frame in islice(ImageSequence.Iterator(file), skip, min(count, limits.MAX_PAGES)):
                yield _on_white(ImageOps.exif_transpose(frame)), count
                done += 1
    except (OSError, ValueError, TypeError, SyntaxError, Image.DecompressionBombError):
        pass
    yield from repeat((None, count), count - done)


def _on_white(picture: Image.Image) -> Image.Image:
    """A grey copy with square pixels, which a fax lacks, at a size that suits Tesseract."""
    across, down = (float(dots) or 72 for dots in picture.info.get("dpi", (72, 72)))
    if picture.mode.startswith("I;16"):
        picture = picture.convert("I").point(lambda value: value / 256)
    if picture.has_transparency_data:
        white = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white, picture.convert("RGBA"))
    width, height = picture.width, picture.height * (2 if 1.8 < across / down < 2.3 else 1)
    zoom = min(2 if max(width, height) < 1500 else 1, math.sqrt(MAX_PIXELS / (width * height)))
    grey = picture.convert("L").resize((math.ceil(width * zoom), math.ceil(height * zoom)))
    grey.info["zoom"] = zoom * (across if across > 1 else 72) / 72
    return grey


def read_page(picture: Image.Image | None, where: str) -> Document:
    reading = recognise(picture, picture.info["zoom"]) if picture else Reading([], NO_PICTURE)
    document = write(arrange(reading.words), boxes=True)
    if reading.problem:
        document.unread.append(UnreadPart(where=where, reason=reading.problem))
    return document


def ink(picture: Image.Image) -> Image.Image:
    """A mask of the sharp edges in a grey picture. Shading and the grain of paper have none."""
    edges = ImageChops.difference(picture, picture.filter(ImageFilter.BoxBlur(3)))
    return edges.point(lambda level: 255 if level > 14 else 0)


def is_blank(picture: Image.Image) -> bool:
    """Whether a grey picture shows light paper, with at most a few specks."""
    small = picture.reduce(max(1, max(picture.size) // 800))
    inner = small.crop(_inset(small, 0.02))
    levels = inner.histogram()
    marked = ink(inner).histogram()[255]
    return sum(levels[:180]) < 0.01 * sum(levels) and marked <= 0.0002 * sum(levels)


def _inset(picture: Image.Image, share: float) -> tuple[int, int, int, int]:
    x, y = int(picture.width * share), int(picture.height * share)
    return x, y, picture.width - x, picture.height - y


def recognise(
    picture: Image.Image, zoom: float, at: tuple[float, float] = (0, 0), turns: int = 0
) -> Reading:
    """Read a grey picture that has `zoom` pixels to a point, and its top left corner `at`.

    `turns` is the number of quarter turns to the left that it most likely needs.
    """
    if is_blank(picture):
        return Reading([])
    if problem := missing_step():
        return Reading([], problem)
    engine = _engine()
    watchdog.restart()  # The time limit is for each page, or no long scan could be read.
    more, found = _upright(engine, picture.rotate(90 * turns, expand=True))
    turns = (turns + more) % 4
    if found and _confidence(found) < _LEGIBLE:
        is_writing = sum(len(one.text) for one in found) >= 30
        return Reading([], ILLEGIBLE if is_writing else NO_WORDS)
    found += _overlooked(engine, picture.rotate(90 * turns, expand=True), found)
    if not found:
        return Reading([], NO_WORDS)
    found = _without_illegible_lines(found)
    words = list(_words(found, turns, picture.size, zoom, at))
    if has_tick_box(picture, zoom, at, words):
        return Reading(words, TICK_BOXES, turns > 0)
    return Reading(words, PARTLY_ILLEGIBLE if _has_gaps(found) else None, turns > 0)


def missing_step() -> str | None:
    """What the user must do before OCR works, if anything."""
    return engine if isinstance(engine := _engine(), str) else None


@cache
def _engine() -> Any:
    """Tesseract with its language data loaded, or else a message with the step that is missing."""
    if not find_spec("tesserocr"):
        return NO_ENGINE
    languages = os.environ.get("SIGNOFF_OCR_LANGUAGES") or "eng"
    named = os.environ.get("TESSDATA_PREFIX")
    folder = next(filter(os.path.isdir, [named] if named else _DATA_FOLDERS), "")
    for language in languages.split("+"):
        if not (folder and Path(folder, f"{language}.traineddata").is_file()):
            return NOT_SET_UP.format(language=language)
    import tesserocr

    try:
        return tesserocr.PyTessBaseAPI(path=folder, lang=languages)
    except RuntimeError:
        return f"it needs OCR, and the language data in {folder} does not load. Install it again."


def _upright(engine: Any, picture: Image.Image) -> tuple[int, list[_Found]]:
    """Read the picture, after as many quarter turns to the left as it needs."""
    found = _find(engine, picture)
    if _confidence(found) >= _LEGIBLE or not found:
        return 0, found
    middle = found[len(found) // 2].rect
    sample = picture.crop(middle.grown(400).within(Rect(0, 0, *picture.size)))
    scores = {n: _confidence(_find(engine, sample.rotate(90 * n, expand=True))) for n in (1, 2, 3)}
    turns = max(scores, key=scores.__getitem__)
    if scores[turns] <= _confidence(found):
        return 0, found
    return turns, _find(engine, picture.rotate(90 * turns, expand=True))


def _find(engine: Any, picture: Image.Image, *, scattered: bool = False) -> list[_Found]:
    from tesserocr import PSM, RIL, iterate_level

    engine.SetPageSegMode(PSM.SINGLE_BLOCK if scattered else PSM.AUTO)
    engine.SetImageBytes(picture.tobytes(), picture.width, picture.height, 1, picture.width)
    engine.Recognize()
    found, words = [], engine.GetIterator()
    for word in iterate_level(words, RIL.WORD) if words else ():
        if not word.Empty(RIL.WORD) and (text := word.GetUTF8Text(RIL.WORD).strip()):
            rect = Rect(*word.BoundingBox(RIL.WORD))
            start, end = word.Baseline(RIL.TEXTLINE) or (rect[::3], rect[2:])
            line, size = Rect(*start, *end), word.RowAttributes()["row_height"] or rect.height
            # Tesseract reads some sideways text, but its lines then make no rows.
            confidence = word.Confidence(RIL.WORD) if abs(line.height) < abs(line.width) else 0
            found.append(_Found(text, confidence, rect, line, max(size, 1)))
    return found


def _overlooked(engine: Any, picture: Image.Image, found: list[_Found]) -> list[_Found]:
    """Tesseract's layout analysis drops figures that stand alone, as in a table. Look again."""
    rest = picture.copy()
    levels = picture.histogram()
    pen, paper = ImageDraw.Draw(rest), levels.index(max(levels))
    for one in found:
        pen.rectangle(one.rect.grown(3), fill=paper)
    again = _find(engine, rest, scattered=True)
    return [one for one in again if one.confidence >= _SURE and any(map(str.isalnum, one.text))]


def _confidence(found: list[_Found]) -> float:
    letters = sum(len(one.text) for one in found)
    return sum(one.confidence * len(one.text) for one in found) / letters if found else 0


def _without_illegible_lines(found: list[_Found]) -> list[_Found]:
    """In a line of another script, even the words that Tesseract is sure of are wrong."""
    kept: list[_Found] = []
    for _, group in groupby(found, lambda one: one.line):
        line = list(group)
        is_illegible = len(line) >= 4 and _confidence(line) < _LEGIBLE
        kept += [one._replace(confidence=0) for one in line] if is_illegible else line
    return kept


def _has_gaps(found: list[_Found]) -> bool:
    """Whether more is in doubt than a signature or a smudge would explain."""
    doubted = [one.confidence < _DOUBT for one in found if sum(map(str.isalnum, one.text)) > 1]
    longest = max((len(list(run)) for doubt, run in groupby(doubted) if doubt), default=0)
    return longest >= 4 or sum(doubted) > max(3, 0.1 * len(doubted))


def _words(
    found: list[_Found], turns: int, size: tuple[int, int], zoom: float, at: tuple[float, float]
) -> Iterator[Word]:
    """Convert to points, and level the lines of a page that was fed in askew."""
    lines = [one.line for one in found if one.line.width > 8 * one.size]
    slope = median([line.height / line.width for line in lines] or [0])
    x, y = at
    for one in found:
        guessed = one.confidence < (_DOUBT if any(map(str.isdigit, one.text)) else _GUESS)
        if one.text == "|" or (guessed and not any(map(str.isalnum, one.text))):
            continue  # A table's border, or a speck.
        level = (one.line.top + one.line.bottom - slope * (one.line.left + one.line.right)) / 2
        left, right = (x + (edge + slope * level) / zoom for edge in one.rect[::2])
        a, b, c, d = (edge / zoom for edge in _turned_back(one.rect, turns, size))
        text, rect = GAP_MARK if guessed else one.text, Rect(x + a, y + b, x + c, y + d)
        yield Word(text, left, right, y + level / zoom, one.size / zoom, ocr=True, turned=rect)


def _turned_back(rect: Rect, turns: int, size: tuple[int, int]) -> Rect:
    for turn in range(turns, 0, -1):
        height = size[1 - turn % 2]
        rect = Rect(height - rect.bottom, rect.left, height - rect.top, rect.right)
    return rect
