"""What a PDF page draws besides its words: pictures, lines and boxes, and how it all looks."""

from collections.abc import Iterable, Iterator
from ctypes import (
    PYFUNCTYPE,
    addressof,
    byref,
    c_float,
    c_int,
    c_uint,
    c_ulong,
    c_ushort,
    c_void_p,
    cast,
    sizeof,
)
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from math import sqrt
from typing import Any, NamedTuple

import pypdfium2
from PIL import Image, ImageChops
from pypdfium2 import PdfMatrix, raw

from signoff.inputs.layout import Rect, around
from signoff.inputs.ocr import MAX_PIXELS

OCR_ZOOM = 250 / 72

_THIN = 2.5
_WHITE = 235
_WIDEST_BOX = 22
_MOST_CLUSTERS = 100
_DRAWING_SEGMENTS = 20
"""More than a border and a background have."""
_OUTLINE_SEGMENTS = 300
"""About a dozen letters, where text was converted to curves."""


def unchecked(function: Any) -> Any:
    """A PDFium function without ctypes' checks of its arguments, which take most of a call's time.

    It is for those called for each word or object, and takes only integers and pointers.
    """
    bare = PYFUNCTYPE(function.restype)(cast(function, c_void_p).value or 0)
    bare.argtypes = None  # type: ignore[assignment]
    return bare


_object_at = unchecked(raw.FPDFPage_GetObject)
_type_of = unchecked(raw.FPDFPageObj_GetType)
_fill_colour = unchecked(raw.FPDFPageObj_GetFillColor)
_stroke_colour = unchecked(raw.FPDFPageObj_GetStrokeColor)
_render_mode = unchecked(raw.FPDFTextObj_GetTextRenderMode)
_count_marks = unchecked(raw.FPDFPageObj_CountMarks)


class _Fill(NamedTuple):
    rect: Rect
    shade: int
    texts_before: int


@dataclass
class Drawing:
    """Every rectangle is measured from the top left corner of the page, before any /Rotate."""

    page: pypdfium2.PdfPage
    has_layers: bool
    """Whether the file has forms that can be switched off. PDFium does not say which."""
    images: list[Rect] = field(default_factory=list)
    rules: list[Rect] = field(default_factory=list)
    """Horizontal lines."""
    squares: list[Rect] = field(default_factory=list)
    """Outlines the size of a tick box."""
    curves: list[tuple[Rect, int]] = field(default_factory=list)
    """Filled shapes that may be letters, each with its number of segments."""
    texts: list[Any] = field(default_factory=list)
    unpainted: set[int] = field(default_factory=set)
    """The addresses of the text objects that are set to leave no ink."""
    suspects: list[Rect] = field(default_factory=list)
    """Where text may be pale, covered, clipped or on a layer that is off. Only rendering tells."""

    def __post_init__(self) -> None:
        left, bottom, right, top = self.page.get_bbox()
        self.origin = left, top
        self.bounds = Rect(0, 0, right - left, top - bottom)
        self._text_shades: set[int] = set()
        self._segments = 0
        self._fills: list[_Fill] = []
        self._forms: list[tuple[Rect, int]] = []
        self._matrices: list[PdfMatrix | None] = []
        self._colour = (c_uint * 4)()
        self._channels = [byref(self._colour, at * sizeof(c_uint)) for at in range(4)]
        page, count = self.page.raw, raw.FPDFPage_CountObjects(self.page)
        self._survey([_object_at(page, at) for at in range(count)], None)
        self.suspects += self._concealing_fills()
        # A figure may clip its text. Some programs put a stamp in a form, or the whole page.
        figures = range(5, len(self.texts) * 9 // 10)
        self.suspects += [
            rect for rect, texts in self._forms if texts in figures or (texts and self.has_layers)
        ]

    def rect(self, left: float, bottom: float, right: float, top: float) -> Rect:
        """Convert from PDF's own coordinates."""
        x, y = self.origin
        left, right = sorted((left - x, right - x))
        top, bottom = sorted((y - top, y - bottom))
        return Rect(left, top, right, bottom)

    def _survey(self, objects: list[Any], matrix: PdfMatrix | None) -> None:
        for one in objects:
            kind = _type_of(one)
            if kind == raw.FPDF_PAGEOBJ_TEXT:
                self._add_text(one, matrix)
            elif kind == raw.FPDF_PAGEOBJ_PATH:
                self._add_path(one, self._bounds(one, matrix))
            elif kind == raw.FPDF_PAGEOBJ_IMAGE:
                self.images.append(self._bounds(one, matrix).within(self.bounds))
            elif kind == raw.FPDF_PAGEOBJ_FORM:
                self._add_form(one, matrix)

    def _add_form(self, form: Any, matrix: PdfMatrix | None) -> None:
        raw.FPDFPageObj_GetMatrix(form, own := raw.FS_MATRIX())
        count, before = raw.FPDFFormObj_CountObjects(form), len(self.texts)
        inner = [raw.FPDFFormObj_GetObject(form, at) for at in range(count)]
        self._survey(inner, PdfMatrix.from_raw(own).multiply(matrix or PdfMatrix()))
        self._forms.append((self._bounds(form, matrix), len(self.texts) - before))

    def _add_text(self, text: Any, matrix: PdfMatrix | None) -> None:
        self.texts.append(text)
        self._matrices.append(matrix)
        self._text_shades.add(shade := self._shade(text))
        if _render_mode(text) == raw.FPDF_TEXTRENDERMODE_INVISIBLE:
            self.unpainted.add(addressof(text.contents))
        elif shade > _WHITE or (_count_marks(text) and _is_on_a_layer(text)):
            self.suspects.append(self._bounds(text, matrix))

    def _shade(self, one: Any, colour_of: Any = _fill_colour) -> int:
        """How light an object is on white paper, from 0 to 255."""
        if not colour_of(one, *self._channels):
            return 0
        red, green, blue, alpha = self._colour[:]
        return int(255 - (765 - red - green - blue) * alpha // 765)

    def _bounds(self, one: Any, matrix: PdfMatrix | None) -> Rect:
        raw.FPDFPageObj_GetBounds(one, *(edges := [c_float() for _ in range(4)]))
        box = [edge.value for edge in edges]
        return self.rect(*(matrix.on_rect(*box) if matrix else box))

    def _add_path(self, path: Any, rect: Rect) -> None:
        width, height = rect.width, rect.height
        raw.FPDFPath_GetDrawMode(path, filled := c_int(), stroked := c_int())
        if height <= _THIN or width <= _THIN:
            pen = _stroke_colour if stroked.value else _fill_colour
            if width > height and self._shade(path, pen) <= _WHITE:
                self.rules.append(rect)
            return
        segments = raw.FPDFPath_CountSegments(path)
        self._segments += segments
        if stroked.value and _is_tick_box(rect):
            if segments >= 4 and not any(square.holds(rect) for square in self.squares[-2:]):
                self.squares.append(rect)
        elif filled.value and segments > 9 and (height < 30 or segments > _OUTLINE_SEGMENTS):
            self.curves.append((rect, segments))
        elif filled.value and height > 5:
            self._fills.append(_Fill(rect, self._shade(path), len(self.texts)))

    def _concealing_fills(self) -> Iterator[Rect]:
        """Shapes that have the colour of some text, or that were drawn over some."""
        earlier: list[Rect] = []
        for rect, shade, texts_before in self._fills:
            if any(abs(shade - other) < 12 for other in self._text_shades):
                yield rect
                continue
            new = slice(len(earlier), texts_before)
            earlier += map(self._bounds, self.texts[new], self._matrices[new])
            if len(earlier) * len(self._fills) > 100_000 or any(map(rect.meets, earlier)):
                yield rect

    def pictures(self) -> list[Rect]:
        """Where text may be shown without being text: images, and letters drawn as curves."""
        outlines = [
            cluster
            for cluster in _clusters([rect for rect, _ in self.curves], 14)
            if sum(n for rect, n in self.curves if cluster.holds(rect)) > _OUTLINE_SEGMENTS
        ]
        margined = [outline.grown(4).within(self.bounds) for outline in outlines]
        if self._segments > _DRAWING_SEGMENTS and not self.texts:
            return [self.bounds]
        return _clusters([rect for rect in [*self.images, *margined] if rect.area], 1)

    def tick_boxes(self) -> list[Rect]:
        """Small squares: outlines, and those that are put together from lines or are pictures."""
        short = sorted((round(r.left), r.top, r) for r in self.rules if r.width <= _WIDEST_BOX)
        pairs = [around((upper[2], lower[2])) for upper, lower in pairwise(short)]
        boxes = list(self.squares)
        for rect in filter(_is_tick_box, [*pairs, *self.images]):
            if self._is_frame(rect) and not any(box.meets(rect.grown(-1)) for box in boxes):
                boxes.append(rect)
        return boxes

    def _is_frame(self, square: Rect) -> bool:
        """Whether ink runs along all four sides, around paper that is mostly blank."""
        view = self.shown.crop(square.grown(0.7)).point(lambda level: 255 * (level < _WHITE))
        for _ in range(4):
            side = view.crop((2, 0, view.width - 2, 3))
            if not all(side.getprojection()[0]):
                return False
            view = view.rotate(90, expand=True)
        return dark_share(self.shown.crop(square.grown(-0.2 * square.width))) < 0.6

    @cached_property
    def shown(self) -> "Rendering":
        return Rendering(self, 1.5)

    @cached_property
    def wordless(self) -> "Rendering":
        return Rendering(self, 1.5, without=self.texts)

    @cached_property
    def _lettering(self) -> Image.Image:
        change = ImageChops.difference(self.shown.image, self.wordless.image)
        return change.point(lambda level: 255 if level > 6 else 0)

    def shows_text(self, rect: Rect) -> bool:
        """Whether the page would look any different there without its text."""
        left, top, right, bottom = self.shown.pixels(rect)
        return bool(self._lettering.crop((left, top, right + 1, bottom + 1)).getbbox())

    @cached_property
    def sharp(self) -> "Rendering":
        """Without its words, so that a stamp does not disturb the OCR of the scan below it."""
        return Rendering(self, OCR_ZOOM, without=self.texts)


def _is_tick_box(rect: Rect) -> bool:
    return 6 <= rect.width <= _WIDEST_BOX and abs(rect.width - rect.height) < 0.15 * rect.width


def dark_share(view: Image.Image) -> float:
    return sum(view.histogram()[:170]) / (view.width * view.height)


def _is_on_a_layer(one: Any) -> bool:
    for index in range(_count_marks(one)):
        mark, name = raw.FPDFPageObj_GetMark(one, index), (c_ushort * 3)()
        raw.FPDFPageObjMark_GetName(mark, name, sizeof(name), c_ulong())
        if bytes(name) == "OC\0".encode("utf-16-le"):
            return True
    return False


def _clusters(rects: list[Rect], gap: float) -> list[Rect]:
    """Join rectangles that nearly touch, such as the strips into which a scanner cuts a page."""
    clusters: list[Rect] = []
    for rect in rects:
        while near := [one for one in clusters if one.meets(rect.grown(gap))]:
            clusters = [one for one in clusters if one not in near]
            rect = around([rect, *near])
        clusters.append(rect)
        if len(clusters) > _MOST_CLUSTERS:  # A map or a scatter plot.
            return [around(rects)]
    return clusters


class Rendering:
    """The page in grey, with up to `zoom` pixels to a point, less the objects in `without`."""

    def __init__(self, drawing: Drawing, zoom: float, without: Iterable[Any] = ()) -> None:
        self.zoom = min(zoom, sqrt(MAX_PIXELS / max(drawing.bounds.area, 1)))
        page, left_out = drawing.page, list(without)
        for one in left_out:
            raw.FPDFPageObj_SetIsActive(one, False)
        self.image: Image.Image = page.render(
            scale=self.zoom,
            rotation=-page.get_rotation() % 360,
            grayscale=True,
            may_draw_forms=False,
            draw_annots=False,
        ).to_pil()
        for one in left_out:
            raw.FPDFPageObj_SetIsActive(one, True)

    def pixels(self, rect: Rect) -> Iterator[int]:
        return (round(edge * self.zoom) for edge in rect)

    def crop(self, rect: Rect) -> Image.Image:
        left, top, right, bottom = self.pixels(rect)
        return self.image.crop((left, top, max(right, left + 1), max(bottom, top + 1)))
