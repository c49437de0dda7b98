"""Which differences between two printings of the same words are only typography.

A text is *characters* with *gaps* between them. The characters are its letters, digits and
punctuation. A gap is a run of what a typesetter, a converter or a model may set differently:
spaces, dashes, quote marks, table bars, bullets. Two texts say the same if they have the same
characters (their `skeleton`) and each pair of gaps can be read the same way (`same_gaps`).
"""

import re
import unicodedata
from collections.abc import Callable

ZERO_WIDTH_SPACE = "\u200b"

_INVISIBLE = "\u200b\u200c\u200d\u200e\u200f\u2060\ufeff\u202a\u202b\u202c\u202d\u202e"
_HYPHENS = "-\u2010\u2011\u2012\u2013\u2212\ufe63\uff0d"
_LONG_DASHES = "\u2014\u2015"
_APOSTROPHES = "'`\u00b4\u02bc\u2018\u2019\u201a\u201b\u2032\u2039\u203a\uff07"
_QUOTE_MARKS = '"\u00ab\u00bb\u201c\u201d\u201e\u201f\u2033\u300c\u300d\u300e\u300f\uff02'
# The last two are the bullets of Word's symbol fonts.
_BULLETS = "\u00b7\u2022\u2023\u2043\u25a0\u25aa\u25cb\u25cf\u25e6\uf0a7\uf0b7"
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))

_GAP_SHAPES = {
    **dict.fromkeys(_SPACES, " "),
    **dict.fromkeys("\n\r\f\v\x85\u2028\u2029", "\n"),
    **dict.fromkeys(_INVISIBLE, ""),
    **dict.fromkeys(_HYPHENS, "-"),
    **dict.fromkeys(_LONG_DASHES, "--"),
    **dict.fromkeys(_APOSTROPHES, "'"),
    **dict.fromkeys(_QUOTE_MARKS, '"'),
    **dict.fromkeys(_BULLETS, "•"),
    **{mark: mark for mark in "|*#\\\u00ad"},
    "\t": "  ",
}
GAP = "".join(_GAP_SHAPES)
"""Every character that belongs to a gap."""

_GAPS = re.compile(f"[{re.escape(GAP)}]+")
_SAME_LETTER = ("<wide>", "<narrow>", "<initial>", "<medial>", "<final>", "<isolated>")
_NO_SPACES = ("CJK", "KANGXI", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER")
_SEPARATORS = {"\u066b": ".", "\u066c": ",", "^": "/", "\u2044": "/"}
"""Marks that join the parts of a figure, each with a usual one that does the same."""
_CHINESE_NUMERALS = "〇零一二三四五六七八九十百千万萬亿億两壹贰叁肆伍陆柒捌玖拾佰仟"


class _Table(dict[int, str]):
    """A table for `str.translate` that works out each character when it first meets it."""

    def __init__(self, convert: Callable[[str], str]) -> None:
        self._convert = convert

    def __missing__(self, code: int) -> str:
        self[code] = converted = self._convert(chr(code))
        return converted


def _plain(character: str) -> str:
    """The character without its typography. NFKC would go too far, and make 102 of 10²."""
    if character in _GAP_SHAPES:
        return ""
    is_variant = (
        "\ufb00" <= character <= "\ufb06"  # Ligatures.
        or "\u2f00" <= character <= "\u2fd5"  # Radicals, which PDFs give for the same ideographs.
        or character in "…ĳĲµ"
        or unicodedata.decomposition(character).startswith(_SAME_LETTER)
    )
    return unicodedata.normalize("NFKD" if is_variant else "NFD", character)


def _shape(character: str) -> str:
    """What the patterns below see in place of a character.

    9 is a digit, ² a raised or lowered one, $ a currency sign, 十 a Chinese numeral, 字 a letter
    of a script without spaces, and x any other letter that has no ASCII form.
    """
    if character in _GAP_SHAPES:
        return _GAP_SHAPES[character]
    category = unicodedata.category(character)
    if category == "Nd":
        return "9"
    if category == "No" or character in "⁺⁻":
        return "²"
    if category == "Sc":
        return "$"
    if character in _CHINESE_NUMERALS:
        return "十"
    if category[0] in "LM" and unicodedata.name(character, "").startswith(_NO_SPACES):
        return "字"
    plain = _SEPARATORS.get(character) or _plain(character)
    return "x" if category[0] in "LM" and not plain.isascii() else plain


_PLAIN, _SHAPE = _Table(_plain), _Table(_shape)
_ASCII_GAP = GAP.encode("ascii", "ignore")


def skeleton(text: str) -> str:
    """The characters of a text without its gaps. That of a text is that of its parts, joined."""
    if text.isascii():  # bytes are ten times as fast
        return text.encode().translate(None, _ASCII_GAP).decode()
    return text.translate(_PLAIN)


def shape(text: str) -> str:
    return text.translate(_SHAPE)


_PLAIN_CUT = re.compile(r"(?<=[A-Za-z.,;:)])[ \n]|(?<=[A-Za-z0-9.,;:)][ \n])[A-Za-z]")
"""The usual ends of a quote, which need no closer look."""

# The patterns from here on see shapes. Where they see two sides of a cut or a gap, ^ is between.
_INSIDE = re.compile(
    r"""
      (?<=[A-Za-z9²]) \^ (?: _? | -(?:\ *\n\s*)? | '(?!s\b) ) [A-Za-z9]
    | (?<=[A-Za-z9²][-_]) \^ [A-Za-z9]                      # non-compete
    | (?<=[A-Za-z9]')(?<!\b[dlDL]')(?<!qu') \^ [A-Za-z9]    # can't, but not l'article
    | (?<=[A-Za-z9²])(?<![A-Za-z]{3}) \^ ²                  # 10² and m², but not a footnote
    | (?<=9) \^ (?: [.,:/]9 | -(?!-) | \ ?十 )               # 1,200 and 500- and 5万
    | (?<=9) \^ \s? (?i: hundred | thousand | [mb]illion | trillion | milliard | (?:mio|mrd|bn)\b )
    | (?<=9[.,:/]) \^ 9
    | (?<=[^A-Za-z字十.)]\.) \^ 9                            # .5, but not No.5
    | (?<=[-+±])(?<!--) \^ \$?\.?9                          # -5 and -$5
    | (?<=[^-]-\$) \^ \.?9
    | (?<=十) \^ 十
    """,
    re.VERBOSE,
)
_SPLIT_WORD = re.compile(r"[A-Za-z]-(?: *\n\s*\^|\^ *\n\s*)[A-Za-z]")
_SPACED_THOUSANDS = re.compile(r"(?<![A-Za-z9])(?<!9[.,:/-])9{1,3}(?:\^ | \^)999(?!9)")
_SOFT_HYPHEN = re.compile("\u00ad\\s*")
_ESCAPED_SPACE = re.compile(r"\\[nrt]\^")


def splits_word(text: str, at: int) -> bool:
    """Whether a quote that starts or ends at `at` would have only part of a word or a figure."""
    if at == 0 or at == len(text) or _PLAIN_CUT.match(text, at):
        return False
    reach = 400 if ZERO_WIDTH_SPACE in text[max(0, at - 16) : at + 16] else 16
    around = f"  {shape(text[max(0, at - reach) : at])}^{shape(text[at : at + reach])}"
    if "\u00ad" in around:
        around = _SOFT_HYPHEN.sub("", around)
    if "\\" in around:  # A tool's reply may be JSON, where a word comes straight after a \n.
        around = _ESCAPED_SPACE.sub(" ^", around)
    return bool(
        _INSIDE.match(around, around.index("^"))
        or ("-" in around and _SPLIT_WORD.search(around))
        or ("999" in around and _SPACED_THOUSANDS.search(around))
    )


_SIGNED = re.compile(r"(?<!-)-\^\$?\.?9")
_SUFFIX = re.compile(r"""(?<=9)\^(?:-(?!-)|''|['"])|(?<=[A-Za-z9])\^#""")


def with_edges(quote: str, text: str, start: int, end: int) -> tuple[int, int] | None:
    """Widen a span that has the quote's characters by the marks at the quote's two ends.

    The text may lack those, as when a model puts its quote in quote marks. The result is None if
    it lacks one that has a meaning: the sign of -5, the inches of 5" or the sharp of C#.
    """
    core = quote.strip(GAP)
    if core == quote:
        return start, end
    lead, _, trail = quote.partition(core)
    first = start - _shared(lead[::-1], text[max(0, start - len(lead)) : start][::-1])
    last = end + _shared(trail, text[end : end + len(trail)])
    head, tail = shape(core[:3]), shape(core[-1])
    signs = (_SIGNED.search(f"{shape(marks)}^{head}") for marks in (lead, text[first:start]))
    ours, theirs = (_SUFFIX.search(f"{tail}^{shape(marks)}") for marks in (trail, text[end:last]))
    if next(signs) and not next(signs):
        return None
    if not ours or (theirs and theirs[0] == ours[0]):
        return first, last
    is_opened = shape(lead).startswith(("'", '"')) or _in_quotation(quote, len(lead + core))
    return (first, last) if is_opened and shape(trail).startswith(("'", '"')) else None


def _shared(ours: str, theirs: str) -> int:
    """How many marks at the edge of a quote the source has too, in whatever style."""
    count = 0
    for size, (our, their) in enumerate(zip(ours, theirs, strict=False), 1):
        if shape(our).replace('"', "'")[:1] != shape(their).replace('"', "'")[:1]:
            break
        count = size if shape(their).strip() else count
    return count


def same_gaps(quote: str, words: str) -> bool:
    """Whether two texts have the same characters, and gaps between them that mean the same."""
    if quote.strip(GAP) == words.strip(GAP):
        return True
    if (characters := skeleton(quote)) != skeleton(words):  # One has only half of a ligature.
        return False
    ours, theirs = _gaps(quote), _gaps(words)
    for at in (ours.keys() | theirs.keys()) - {0, len(characters)}:
        (our, our_start), (their, their_start) = ours.get(at, ("", 0)), theirs.get(at, ("", 0))
        if our == their:
            continue
        reach = 1 if at == 1 or at - 1 in ours or at - 1 in theirs else 2
        left, right = shape(characters[at - reach : at]), shape(characters[at : at + 2])
        quoted = left[-1] == "9" and (
            _in_quotation(quote, our_start) or _in_quotation(words, their_start)
        )
        if _readings(our, left, right, quoted).isdisjoint(_readings(their, left, right, quoted)):
            return False
    return True


def _gaps(text: str) -> dict[int, tuple[str, int]]:
    """The shape and the start of each gap, by its offset in the skeleton."""
    gaps, size, last = {}, 0, 0
    for gap in _GAPS.finditer(text):
        size += len(skeleton(text[last : gap.start()]))
        gaps[size], last = (shape(gap[0]), gap.start()), gap.end()
    return gaps


_OPEN_QUOTATION = re.compile(r"""(?<![A-Za-z9.,])["'][^\s"'](?:[^"']|'(?=[A-Za-z]))*\Z""")


def _in_quotation(text: str, at: int) -> bool:
    """Whether a mark at `at` would close a quotation. If not, one after a digit is a unit."""
    return bool(_OPEN_QUOTATION.search(shape(text[max(0, at - 200) : at])))


_LAYOUT = re.compile(
    r"""
      (?<=\|) \ *-{3,}\ * (?=\|)            # the rule under a table's header
    | (?<=\n) [-*]{3,} (?=\ *\n)            # a rule across the page
    | (?<=\n) \ * (?: [-*] | \#+ ) (?=\ )   # a bullet or a heading
    """,
    re.VERBOSE,
)
_ESCAPE = re.compile(r"\\(?=\S)")
_LINE_END_HYPHEN = re.compile(r"- *\n\s*")


def _readings(gap: str, left: str, right: str, quoted: bool) -> set[str]:
    """What a gap may stand for, between the shapes of the nearest characters."""
    gap = _ESCAPE.sub("", gap.removesuffix("\\") if right[0] in "_[]" else gap)
    plain = _SOFT_HYPHEN.sub("", gap)
    forms = {plain, _LAYOUT.sub(" ", plain)}
    if (left[-1] + right[0]).isalpha():
        forms.add("" if _LINE_END_HYPHEN.fullmatch(gap) else gap.replace("\u00ad", "-"))
    return {_reading(form, left, right, quoted) for form in forms}


_IN_WORD = re.compile(r"[A-Za-z]\^[A-Za-z]|[9²]\^[9²]")
_IN_FIGURE = re.compile(r"9\^[.,]9|(?<![A-Za-z字十)])[.,]\^9")
_OPERATOR = re.compile(r"[#\\]|(?<=\s)\*+(?=\s)")
_UNIT = re.compile(r"""''|['"]""")
_EMPHASIS = re.compile(r"""["'*]""")
_FIGURE = re.compile(r"\$?\.?9|\$\.")


def _reading(gap: str, left: str, right: str, quoted: bool) -> str:
    """A gap reduced to what it means: a space between words, a dash, a sign, an apostrophe."""
    around = f"{left}^{right}"
    in_word = _IN_WORD.search(around)
    if in_word and gap in ("'", '"', "*", "**", "•"):  # As in we'll, 1'000, 2*3 and 2·5.
        return gap
    if left[-1] == "[" and right[0] == "]":  # A redaction is [***] or [* * *].
        return "".join(gap.split())
    unit = _UNIT.match(gap) if left[-1] == "9" and not quoted else None
    kept = "".join(_OPERATOR.findall(gap)) + (unit[0].replace("''", '"') if unit else "")
    gap = _EMPHASIS.sub("", gap)
    if _FIGURE.match(right) and _ends_in_sign(gap, left):
        return kept + ("- minus" if "-" in gap[:-1] else "minus")
    if "-" in gap:
        return f"{kept}-"
    return kept + (" " if gap and (in_word or _IN_FIGURE.search(around)) else "")


def _ends_in_sign(gap: str, left: str) -> bool:
    """Before a figure, the dash is a sign in "is -5" and "(-5)", and not in "1-5" or "a - 5"."""
    if gap == "-":
        return not left[-1].isalnum() and left[-1] not in "%)."
    return gap.endswith("-") and not gap.endswith("--")
