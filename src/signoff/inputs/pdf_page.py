"""One page of a PDF as a person sees it: its words, fields and ticks, and the scans on it."""

from collections import defaultdict
from collections.abc import Iterator
from ctypes import addressof
from hashlib import sha256
from string import punctuation
from typing import NamedTuple

from PIL import Image, ImageDraw

from signoff.inputs import ocr
from signoff.inputs.document import TICK_BOXES, UNREAD_WRITING
from signoff.inputs.layout import Line, Rect, Word, around, arrange
from signoff.inputs.pdf_annotations import Annotations
from signoff.inputs.pdf_drawing import OCR_ZOOM, Drawing, Rendering, dark_share
from signoff.inputs.pdf_words import PageWords, levelled
from signoff.inputs.styled import TICKED, TINY, UNTICKED, tick
from signoff.inputs.tick_boxes import has_tick_box

_UNMAPPED = "its font does not say which letters it draws, so "
_HANDWRITING = "it has handwriting or a recording on it. Look at the page."
_TURNED = 360
"""The direction of turned words that line up with no others."""

Readings = dict[tuple[bytes, Rect], ocr.Reading]
"""What OCR made of each picture so far, since a letterhead comes back on every page."""


class Page(NamedTuple):
    lines: list[Line]
    """In the main direction of writing."""
    sideways: list[Line]
    hidden: list[Line]
    problems: list[str]


def read_page(drawing: Drawing, annotations: Annotations, readings: Readings) -> Page:
    return _PageReader(drawing, annotations, readings).read()


class _PageReader:
    def __init__(self, drawing: Drawing, annotations: Annotations, readings: Readings) -> None:
        self.drawing, self.annotations, self.readings = drawing, annotations, readings
        strikes = [_middle_line(drawing.rect(*edges)) for edges in annotations.strikes]
        words = PageWords(drawing, strikes)
        self.seen, self.unseen, self.unmapped = words.painted, words.unpainted, words.unmapped
        self.problems = [_HANDWRITING] if annotations.has_unread else []

    def read(self) -> Page:
        pictures = [one for one in self.drawing.pictures() if one.width > 50 and one.height > 7]
        self._set_aside_concealed(pictures)
        self._read_unmapped(pictures)
        for picture in pictures:
            self._read_picture(picture)
        self._add_drawn_ticks()
        main, *others = sorted(self.seen, key=lambda angle: -len(self.seen[angle]))
        for edges, value in self.annotations.values:
            self.seen[main] += _placed(value, self.drawing.rect(*edges), main)
        return Page(
            arrange(self.seen[main], () if main else self.drawing.rules),
            [line for angle in others for line in arrange(self.seen[angle])],
            [line for words in self.unseen.values() for line in arrange(words)],
            list(dict.fromkeys(self.problems)),
        )

    def _set_aside_concealed(self, pictures: list[Rect]) -> None:
        """Move out words that are off the page, too small to read, or leave no trace on it."""
        right, bottom = self.drawing.bounds[2:]
        suspects = [*self.drawing.suspects, *pictures]
        suspect = around(suspects) if suspects else None
        low, high = (suspect.top - 20, suspect.bottom + 20) if suspect else (0, 0)
        for angle, words in self.seen.items():
            doubted = {
                word
                for word in words
                if angle
                or low < word.baseline < high
                or not (word.size > TINY and 0 < word.right < right and 0 < word.baseline < bottom)
            }
            if not doubted:
                continue
            shown, self.seen[angle] = True, []
            for word in words:
                # A dash or a dot leaves too little ink to go by, so it goes with the word before.
                if word.text.strip(punctuation):
                    shown = word not in doubted or self._is_shown(word, suspect)
                (self.seen if shown else self.unseen)[angle].append(word)

    def _is_shown(self, word: Word, suspect: Rect | None) -> bool:
        rect = word.rect
        if word.size <= TINY or not rect.meets(self.drawing.bounds):
            return False
        if not (suspect and suspect.meets(rect)):
            return True
        return self.drawing.shows_text(rect.grown(-0.15 * min(rect.width, rect.height)))

    def _read_unmapped(self, pictures: list[Rect]) -> None:
        """A lone glyph with no name is a symbol. Several in a row are text, which OCR may read."""
        pieces = [word for words in self.unmapped.values() for word in words]
        if _reads_as_words(" ".join(word.text for word in pieces)):
            for word in pieces:
                self.seen[_TURNED if word.turned else 0].append(word)
            return
        longest = max((len(set(word.text)) for word in pieces), default=0)
        if longest < 2 and len(pieces) < max(20, sum(map(len, self.seen.values())) / 3):
            self.seen[0] += [word._replace(text="\ufffd") for word in pieces if not word.turned]
            return
        texts = [t for t in self.drawing.texts if addressof(t.contents) not in self.unmapped]
        rendering = Rendering(self.drawing, OCR_ZOOM, without=texts)
        pen = ImageDraw.Draw(rendering.image)
        for picture in pictures:
            if not any(picture.holds(word.rect) for word in pieces):
                pen.rectangle(list(rendering.pixels(picture)), fill="white")
        area = around(word.rect for word in pieces).grown(8).within(self.drawing.bounds)
        reading = ocr.recognise(rendering.crop(area), rendering.zoom, area[:2])
        self._add(reading)
        if reading.problem or not reading.words:
            problem = reading.problem if reading.problem != ocr.NO_WORDS else None
            self.problems.append(_UNMAPPED + (problem or "it is unread, and OCR found no text."))

    def _read_picture(self, picture: Rect) -> None:
        view = self.drawing.wordless.crop(picture)
        if ocr.is_blank(view):
            return None
        layer = self._take_layer(picture)
        words = [word for words in layer.values() for word in words]
        if words and self._covers(words, picture, view):
            sharp = self.drawing.sharp
            if has_tick_box(sharp.crop(picture), sharp.zoom, picture[:2], words):
                self.problems.append(TICK_BOXES)
            return self._add_layer(layer)
        reading = self._recognise(picture, view)
        if reading.words:
            for angle, words in layer.items():
                self.unseen[angle] += words
        else:
            self._add_layer(layer)
        if reading.problem and self._matters(picture, reading.problem):
            self.problems.append(reading.problem)
        elif not self._matters(picture, ""):  # Of a logo, only what is certain.
            reading = reading._replace(words=[w for w in reading.words if w.text != ocr.GAP_MARK])
        return self._add(reading)

    def _take_layer(self, picture: Rect) -> dict[int, list[Word]]:
        """The unseen words that lie on the ink of a picture: what an earlier OCR made of it."""
        layer: dict[int, list[Word]] = defaultdict(list)
        for angle, words in self.unseen.items():
            inked, self.unseen[angle] = True, []
            for word in words:
                if any(map(str.isalnum, word.text)):
                    darkest, lightest = self.drawing.wordless.crop(word.rect).getextrema()
                    inked = lightest - darkest > 30  # type: ignore[operator]
                is_layer = inked and picture.holds(word.rect)
                (layer if is_layer else self.unseen)[angle].append(word)
        return layer

    def _covers(self, words: list[Word], picture: Rect, view: Image.Image) -> bool:
        """Whether the words account for most of the picture's ink."""
        marks = ocr.ink(view)
        total, pen = marks.histogram()[255], ImageDraw.Draw(marks)
        for word in words:
            left, top, right, bottom = word.rect.grown(0.4 * word.size)
            x, y = picture[:2]
            moved = Rect(left - x, top - y, right - x, bottom - y)
            pen.rectangle(list(self.drawing.wordless.pixels(moved)), fill=0)
        return marks.histogram()[255] < 0.4 * total

    def _add_layer(self, layer: dict[int, list[Word]]) -> None:
        for angle, words in layer.items():
            self.seen[angle] += [word._replace(ocr=True) for word in words]

    def _recognise(self, picture: Rect, view: Image.Image) -> ocr.Reading:
        if problem := ocr.missing_step():
            return ocr.Reading([], problem)
        key = sha256(view.tobytes()).digest(), picture
        if key not in self.readings:
            sharp = self.drawing.sharp
            turns = -self.drawing.page.get_rotation() // 90 % 4
            self.readings[key] = ocr.recognise(sharp.crop(picture), sharp.zoom, picture[:2], turns)
        return self.readings[key]

    def _add(self, reading: ocr.Reading) -> None:
        """Add the words that OCR read, but for those that the page has as text already."""
        there = [word.rect for words in self.seen.values() for word in words if not word.ocr]
        known = {word.text for words in self.seen.values() for word in words}
        self.seen[_TURNED if reading.turned else 0] += [
            word
            for word in reading.words
            if word.text not in known or not any(rect.holds(word.rect) for rect in there)
        ]

    def _matters(self, picture: Rect, problem: str) -> bool:
        """Whether a picture may hold content, unlike a logo, a signature or a background."""
        page = self.drawing.bounds
        words = [word for words in self.seen.values() for word in words if not word.ocr]
        if not words and not self.annotations.values:
            return True
        body = picture.within(Rect(0, 0.15 * page.bottom, page.right, 0.88 * page.bottom))
        if not body.area:
            return False
        lines_over = len({word.baseline for word in words if body.holds(word.rect)})
        if lines_over >= 3 and _inked_share(self.drawing.wordless.crop(body)) < 0.01:
            return False
        if problem == ocr.NO_WORDS:
            return picture.area > page.area / 4
        if problem in UNREAD_WRITING and body.height > picture.height / 2:
            return True
        is_wide = picture.width > 0.45 * page.width
        return body.area > 0.06 * page.area or (is_wide and body.height > picture.height / 2)

    def _add_drawn_ticks(self) -> None:
        """Read the boxes of a form that was printed or flattened, by the ink inside them."""
        fields = [self.drawing.rect(*edges) for edges, _ in self.annotations.values]
        boxes = {
            square: dark_share(self.drawing.shown.crop(square.grown(-0.25 * square.width)))
            for square in self.drawing.tick_boxes()
            if not any(one.holds(square) for one in fields) and _has_label(square, self.seen[0])
        }
        if min(boxes.values(), default=1) > 0.95:
            return  # The key of a chart.
        for square, dark in boxes.items():
            inside = [word for word in self.seen[0] if square.holds(word.rect)]
            if all(word.text in "xX✓✔✕✖✗✘●■•\ufffd" for word in inside):
                self.seen[0] = [word for word in self.seen[0] if word not in inside]
                self.seen[0] += _placed(tick(dark > 0.04 or bool(inside)), square)


def _reads_as_words(text: str) -> bool:
    """Many fonts with no map, such as TeX's bitmap fonts, number their glyphs as ASCII does.

    Any other numbering gives control characters, capitals or too few vowels.
    """
    letters = sum(map(str.isalpha, text))
    if letters < 20 or not (text.isascii() and text.isprintable()):
        return False
    vowels = sum(map(text.lower().count, "aeiou"))
    is_lower = sum(map(str.islower, text)) > 0.6 * letters
    return is_lower and 0.32 < vowels / letters < 0.5 and text.count(" ") > letters / 12


def _has_label(square: Rect, words: list[Word]) -> bool:
    beside = square._replace(left=square.left - 25, right=square.right + 25)
    return any(
        beside.top < word.baseline - 0.3 * word.size < beside.bottom
        and word.left < beside.right
        and word.right > beside.left
        and sum(map(str.isalnum, word.text)) > 1
        for word in words
    )


def _inked_share(view: Image.Image) -> float:
    return ocr.ink(view).histogram()[255] / (view.width * view.height)


def _middle_line(rect: Rect) -> Rect:
    middle = (rect.top + rect.bottom) / 2
    return rect._replace(top=middle, bottom=middle)


def _placed(value: str, rect: Rect, angle: int = 0) -> Iterator[Word]:
    """Spread a field's value over its first line, however long it is."""
    field, turned = levelled(rect, angle), rect if angle else None
    size = max(min(field.height, 10), 4)
    baseline = field.top + (field.height / 2 + 0.3 * size if field.height < 30 else size)
    letter = max(min(size / 2, (field.width - 2) / len(value)), 0.01)
    left = field.left + 1
    for text in value.split():
        right = field.right if value in (TICKED, UNTICKED) else left + letter * len(text)
        yield Word(text, left, right, baseline, size, turned=turned)
        left = right + letter
