"""Finds tick boxes in a scan.

OCR drops a box or takes it for letters, whether it is ticked or not. The labels then read like
statements ("I smoke"), so a scan that has a box must not pass as read.
"""

import re
from collections.abc import Iterator, Sequence
from statistics import median
from unicodedata import east_asian_width

from PIL import Image, ImageFilter

from signoff.inputs.layout import Rect, Word

_INK = b"\xff"


def has_tick_box(
    picture: Image.Image, zoom: float, at: tuple[float, float], words: Sequence[Word]
) -> bool:
    """Whether a grey picture shows a lone square frame, about as high as the words on it.

    It has `zoom` pixels to a point, and its top left corner is `at`.
    """
    if not words:
        return False
    levels = picture.histogram()
    paper = levels.index(max(levels))
    # The blur thickens each line, so that a side that is slightly askew still fills a row.
    ink = picture.filter(ImageFilter.BoxBlur(1)).point(lambda level: 255 * (level < paper - 60))
    shortest = max(round(0.55 * zoom * median(word.size for word in words)), 8)
    boxes = (
        Rect(*(start + edge / zoom for start, edge in zip(at * 2, one, strict=True)))
        for one in _squares(ink, shortest, 4 * shortest)
        if _is_box(ink, one)
    )
    writing = [word.rect for word in words if _is_writing(word.text)]
    return any(not any(rect.holds(box) for rect in writing) for box in boxes)


def _is_writing(text: str) -> bool:
    """Whether a frame in this word is no box, but blurred letters or a Chinese character."""
    return bool(re.match(r"\w{3}", text)) or "W" in map(east_asian_width, text)


def _squares(ink: Image.Image, shortest: int, longest: int) -> Iterator[Rect]:
    """The square below each short level line that joins two upright ones."""
    lines = re.compile(_INK * shortest + b"+")
    across = Image.Transpose.TRANSPOSE
    columns = ink.transpose(across).tobytes()
    kept = bytearray(len(columns))
    for line in lines.finditer(columns):
        kept[line.start() : line.end()] = line[0]
    upright = Image.frombytes("L", ink.size[::-1], kept).transpose(across).tobytes()
    for line in lines.finditer(ink.tobytes()):
        start, end = line.span()
        first = upright.find(_INK, start, end)
        side = upright.rfind(_INK, start, end) + 1 - first
        if shortest <= side <= end - start <= longest:
            top, left = divmod(first, ink.width)
            yield Rect(left, top, left + side, top + side)


def _is_box(ink: Image.Image, square: Rect) -> bool:
    """Unlike a fat D or O it has straight, thin sides, and unlike most letters it stands alone."""
    step = square.width / 6
    return (
        all(_is_line(ink.crop(side)) for side in _sides(square, step))
        and all(_share(ink, side) < 0.2 for side in _sides(square.grown(2 * step), 2 * step))
        and all(_share(ink, side) < 0.75 for side in _sides(square.grown(-step), step))
    )


def _sides(rect: Rect, depth: float) -> list[Rect]:
    return [
        rect._replace(bottom=rect.top + depth),
        rect._replace(top=rect.bottom - depth),
        rect._replace(right=rect.left + depth),
        rect._replace(left=rect.right - depth),
    ]


def _is_line(strip: Image.Image) -> bool:
    """Whether one row or column of pixels is ink all along it."""
    across = (1, strip.height) if strip.width > strip.height else (strip.width, 1)
    return max(strip.resize(across, Image.Resampling.BOX).tobytes()) > 0.93 * 255


def _share(ink: Image.Image, rect: Rect) -> float:
    return ink.crop(rect).histogram()[255] / rect.area
