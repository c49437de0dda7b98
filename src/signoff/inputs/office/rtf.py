"""Rich Text Format. What anydoc would lose is first rewritten as plain text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias

from signoff.inputs.embedded import Embedded
from signoff.inputs.office.blocks import BREAK, read_stories, verbatim, with_margins
from signoff.inputs.styled import TINY, Look, styled, tick
from signoff.inputs.symbols import in_font

Group: TypeAlias = "list[str | Group]"

_CHARACTER = r"\\(?:'[0-9a-fA-F]{2}|u-?\d+ ?|[\\{}~_-]|(?:e[mn]dash|[lr](?:dbl)?quote|bullet)\b ?)"
_TOKEN = re.compile(rf"[{{}}]|(?:{_CHARACTER}|[^\\{{}}])+|\\(?:[a-zA-Z]+-?\d* ?|.)", re.DOTALL)
_CONTROL = re.compile(rf"(?!{_CHARACTER})\\([a-zA-Z]+|.)(-?\d+)?", re.DOTALL)
_CODE = re.compile(r"\\u(-?\d+) ?(?:\\'..|\?)?|\\'(..)|([^\\\r\n])")
_FONT = re.compile(r"\\f(\d+)[^;]*?\b(Wingdings(?: 2)?|Symbol)\s*[;{]")
_SYMBOL_FIELD = re.compile(r'SYMBOL (\d+) .*?"([^"]+)"')
_STORY = re.compile(r"(header|footer)[lrf]?|annotation")
_TWIPS_PER_INCH = 1440

_LOOKS = {"v": Look.HIDDEN, "strike": Look.STRUCK, "striked": Look.STRUCK}
_SCRIPTS = {"super": {Look.RAISED}, "sub": {Look.LOWERED}, "nosupersub": set()}
# These hold no text of the document, and stay as they are.
_SETTINGS = ("fonttbl", "colortbl", "stylesheet", "listtable", "listoverridetable")
# A list's entry has its number as the writer counted it, which is safer than counting again.
_LABELS, _LIST_WORDS = ("listtext", "pntext"), ("ls", "pnlvlbody", "pnlvlblt", "pndec")
_DRAWINGS = ("shp", "shpgrp", "do", "shppict", "pict", "object")
# Copies for programs that cannot read shapes, and LibreOffice's copy of the headers.
_COPIES = ("nonshppict", "shprslt", "pgdsctbl")


def read_text(path: Path, data: bytes, embedded: Embedded) -> str:
    rewriter = _Rewriter(embedded, has_labels=any(f"\\{n}".encode() in data for n in _LABELS))
    body = rewriter.content(_parse(data.decode("latin-1")), _State())
    stories = "".join(rf"\pard\plain\par{_text(BREAK)}\par{text}" for _, text in rewriter.stories)
    copy = rf"{{{body}\par{rewriter.take_floating()}{stories}}}"
    kinds = (kind for kind, _ in rewriter.stories)
    texts = read_stories(copy.encode("latin-1"), "rtf", has_labels=rewriter.has_labels)
    return with_margins(texts, kinds)


def _parse(source: str) -> Group:
    stack: list[Group] = [[]]
    at = source.index("{") + 1
    while found := _TOKEN.match(source, at):
        token, at = found[0], found.end()
        if token == "{":
            stack.append([])
            stack[-2].append(stack[-1])
        elif token == "}" and len(stack) > 1:
            stack.pop()
        elif token == "}":
            return stack[0]
        elif _control(token)[0] == "bin":
            size = max(_control(token)[1], 0)
            stack[-1].append(source[at : at + size].encode("latin-1").hex())
            at += size
        else:
            stack[-1].append(token)
    raise EOFError("The file was cut short.")


@dataclass(frozen=True)
class _State:
    looks: frozenset[Look] = frozenset()
    is_tiny: bool = False
    deleted: bool = False
    font: int | None = None

    def after(self, word: str, number: int) -> "_State":
        if word == "plain":
            return _State()
        if word in _LOOKS and number:
            return replace(self, looks=self.looks | {_LOOKS[word]})
        if word in _LOOKS:
            return replace(self, looks=self.looks - {_LOOKS[word]})
        if word in _SCRIPTS:
            level = self.looks - {Look.RAISED, Look.LOWERED}
            return replace(self, looks=level | _SCRIPTS[word] if number else level)
        if word == "fs":
            return replace(self, is_tiny=0 < number <= 2 * TINY)
        if word == "deleted":
            return replace(self, deleted=bool(number))
        return replace(self, font=number) if word == "f" else self


@dataclass
class _Rewriter:
    embedded: Embedded
    has_labels: bool
    stories: list[tuple[str, str]] = field(default_factory=list)
    _floating: list[str] = field(default_factory=list)
    """Text boxes and pictures that wait for the end of their paragraph."""
    _fonts: dict[int | None, str] = field(default_factory=dict)
    _in_table: bool = False
    _in_margin: bool = False

    def take_floating(self) -> str:
        texts, self._floating = self._floating, []
        return "".join(rf"{{\pard\plain {text}\par}}" for text in texts)

    def content(self, group: Group, state: _State) -> str:
        pieces = []
        for token in group:
            if isinstance(token, list):
                pieces.append(self._group(token, state))
            elif (control := _control(token))[0]:
                state = state.after(*control)
                pieces.append(self._control(token, control[0], state))
            elif not state.deleted:
                pieces.append(self._words(token, state))
        return "".join(pieces)

    def _control(self, token: str, word: str, state: _State) -> str:
        if word in ("intbl", "pard"):
            self._in_table = word == "intbl"
        if (word == "par" and state.deleted) or (word in _LIST_WORDS and self.has_labels):
            return "{}"
        return token + self.take_floating() if word == "par" and not self._in_table else token

    def _words(self, source: str, state: _State) -> str:
        source = source.replace("\r", "").replace("\n", "")
        if font := self._fonts.get(state.font):
            source = _text(in_font(_decode(source), font))
        looks = state.looks | {Look.HIDDEN} if state.is_tiny else state.looks
        if not looks or not source.strip():
            return f"{{}}{source}"
        start, end = styled("x", *looks).split("x")
        return _text(start) + source + _text(end)

    def _group(self, group: Group, state: _State) -> str:
        name = _name(group)
        if name == "fonttbl":
            self._fonts = {int(number): font for number, font in _FONT.findall(_source(group))}
        if name in _SETTINGS:
            return _source(group)
        if name in _COPIES or (
            state.deleted and name in (*_DRAWINGS, *_LABELS, "footnote", "field")
        ):
            return "{}"
        if name in _DRAWINGS:
            self._drawing(group, state)
            return "{}"
        if story := _STORY.fullmatch(name):
            text = self._apart(group, in_margin=True)
            self.stories.append((story[1] or "comment", text))
            return "{}"
        if name in _LABELS:
            return self._label(group)
        if name == "field" and (answer := _answer(group)):
            return self._words(answer, replace(state, font=None))
        return f"{{{self.content(group, state)}}}"

    def _label(self, group: Group) -> str:
        tokens = [token for token in group if isinstance(token, str)]
        words = "".join(token for token in tokens if not _control(token)[0]).strip()
        in_symbols = any(word == "f" and n in self._fonts for word, n in map(_control, tokens))
        if in_symbols or _decode(words) in ("o", "\xb7") or _decode(words) >= "\uf000":
            return "{* }"
        return f"{{{words}}}{{ }}" if words else "{}"

    def _apart(self, group: Group, *, in_margin: bool) -> str:
        """A group's content as paragraphs of their own, without its name."""
        inner = replace(self, _floating=[], _in_table=False, _in_margin=in_margin)
        start = next(n for n, token in enumerate(group) if _control(token)[0] == _name(group))
        return rf"{{{inner.content(group[start + 1 :], _State())}\par{inner.take_floating()}}}"

    def _drawing(self, group: Group, state: _State) -> None:
        match _name(group):
            case "object":
                self.embedded.skip_object()
            case "shptxt" | "dptxbxtext":
                self._floating.append(self._apart(group, in_margin=self._in_margin))
            case "pict" if not self._in_margin:  # A picture in a header is the letterhead.
                text = self.embedded.attempt("picture", lambda: _picture(group, self.embedded))
                self._floating.append(_text(verbatim(styled(text, *state.looks))))
            case "sp" if "gtextUNICODE" in _source(group[:2]):  # WordArt, or a watermark
                self._floating += (self._apart(one, in_margin=True) for one in _find(group, "sv"))
            case name if name not in _COPIES:
                for inner in group:
                    if isinstance(inner, list):
                        self._drawing(inner, state)


def _picture(group: Group, embedded: Embedded) -> str:
    tokens = [token for token in group if isinstance(token, str)]
    numbers = dict(map(_control, tokens))
    width, height = (
        numbers.get(f"pic{side}goal", 9 * _TWIPS_PER_INCH)
        * numbers.get(f"picscale{axis}", 100)
        / (100 * _TWIPS_PER_INCH)
        for side, axis in (("w", "x"), ("h", "y"))
    )
    digits = "".join("".join(token.split()) for token in tokens if not _control(token)[0])
    return embedded.picture(bytes.fromhex(digits), (width, height))


def _answer(field: Group) -> str:
    """The RTF for what a check box, a drop-down list or a symbol shows. "" for any other field."""
    code = "".join(map(_source, _find(field, "fldinst")))
    numbers = {word: int(n) for word, n in re.findall(r"\\(ffres|ffdefres)(\d+)", code)}
    chosen = numbers.get("ffres", 25)
    chosen = numbers.get("ffdefres", 0) if chosen == 25 else chosen
    if "FORMCHECKBOX" in code:
        return _text(tick(bool(chosen)))
    if "FORMDROPDOWN" in code:
        return "".join(_source(entry[2:]) for entry in list(_find(field, "ffl"))[chosen:][:1])
    symbol = _SYMBOL_FIELD.search(code)
    return _text(in_font(chr(int(symbol[1])), symbol[2])) if symbol else ""


def _control(token: "str | Group") -> tuple[str, int]:
    """A control word and its number, which is 1 if it has none. For text, the word is ""."""
    found = _CONTROL.match(token) if isinstance(token, str) else None
    return (found[1], int(found[2] or 1)) if found else ("", 0)


def _name(group: Group) -> str:
    words = (_control(token)[0] for token in group[:3])
    return next((word for word in words if word not in ("", "*")), "")


def _find(group: Group, name: str) -> Iterator[Group]:
    for inner in group:
        if isinstance(inner, list):
            yield from [inner] if _name(inner) == name else _find(inner, name)


def _source(group: Group) -> str:
    return "{" + "".join(one if isinstance(one, str) else _source(one) for one in group) + "}"


def _decode(source: str) -> str:
    """The characters of text in a symbol font, which has no code page."""
    return "".join(
        plain or chr(int(byte, 16) if byte else int(unit) % 0x10000)
        for unit, byte, plain in _CODE.findall(source)
    )


def _text(text: str) -> str:
    units = memoryview(text.encode("utf-16-le", "surrogatepass")).cast("h")
    return r"{\uc0" + "".join(rf"\u{unit} " for unit in units) + "}"
