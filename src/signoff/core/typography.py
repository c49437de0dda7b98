"""Which differences between two printings of the same words are only typography.

A text is *characters* with *gaps* between them. The characters are its letters, digits and
punctuation. A gap is a run of what a typesetter, a converter or a model may set differently:
spaces, dashes, quote marks, table bars, bullets. Two texts say the same if they have the same
characters (their `skeleton`) and each pair of gaps can be read the same way (`same_gaps`).
"""

import re
import unicodedata
from collections.abc import Callable

_INVISIBLE = "\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff\u202a\u202b\u202c\u202d\u202e"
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
    **{mark: mark for mark in "|*#\u00ad"},
}
GAP = "".join(_GAP_SHAPES)
"""Every character that belongs to a gap."""

_GAPS = re.compile(f"[{re.escape(GAP)}]+")
_SAME_LETTER = ("<wide>", "<narrow>", "<initial>", "<medial>", "<final>", "<isolated>")
_NO_SPACES = ("CJK", "KANGXI", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER")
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
    plain = {"\u066b": ".", "\u066c": ","}.get(character) or _plain(character)
    return "x" if category[0] in "LM" and not plain.isascii() else plain


_PLAIN, _SHAPE = _Table(_plain), _Table(_shape)


def skeleton(text: str) -> str:
    """The characters of a text without its gaps. That of a text is that of its parts, joined."""
    return text.translate(_PLAIN)


def shape(text: str) -> str:
    return text.translate(_SHAPE)


# These patterns see the shapes on both sides of a cut, with a ^ between them.
_INSIDE = re.compile(
    r"""
      (?<=[A-Za-z9²])  \^ (?: [A-Za-z9] | -(?:\ *\n\s*)?[A-Za-z9] | '(?!s\b)[A-Za-z9] )
    | (?<=[A-Za-z9²])(?<![A-Za-z]{3}) \^ ²                  # 10² and m², but not a footnote
    | (?<=[A-Za-z9²]-) \^ [A-Za-z9]                         # non-compete
    | (?<=[A-Za-z9]')(?<!\b[dlDL]')(?<!qu') \^ [A-Za-z9]    # can't, but not l'article
    | (?<=9)           \^ (?: [.,:/]9 | -(?!-) | \ ?[十] )   # 1,200 and 500- and 5万
    | (?<=9)           \^ \s*(?i:hundred|thousand|[mb]illion|trillion|milliard|mio\b|mrd\b|bn\b)
    | (?<=9[.,:/])     \^ 9
    | (?<=[^A-Za-z字十.)]\.) \^ 9                            # .5, but not No.5
    | (?<=[-+±])(?<!--) \^ \$?\.?9                          # -5 and -$5
    | (?<=[^-]-\$)     \^ \.?9
    | (?<=十)          \^ 十
    """,
    re.VERBOSE,
)
_SPLIT_WORD = re.compile(r"[A-Za-z]-\ *\n\s*\^[A-Za-z]|[A-Za-z]-\^\ *\n\s*[A-Za-z]")
_SPACED_THOUSANDS = re.compile(r"(?<![A-Za-z9])(?<!9[.,:/-])9{1,3}(?:\^ | \^)999(?!9)")
_CONTEXT = 24
_SOFT_HYPHEN = re.compile("\u00ad\\s*")


def splits_word(text: str, at: int) -> bool:
    """Whether a quote that starts or ends at `at` would have only part of a word or a figure."""
    if at in (0, len(text)):
        return False
    before = shape(text[max(0, at - _CONTEXT) : at]).replace("^", "~")
    around = f"  {before}^{shape(text[at : at + _CONTEXT])}"
    if "\u00ad" in around:
        around = _SOFT_HYPHEN.sub("", around)
    return bool(
        _INSIDE.match(around, around.index("^"))
        or ("\n" in around and _SPLIT_WORD.search(around))
        or ("999" in around and _SPACED_THOUSANDS.search(around))
    )


def same_gaps(quote: str, words: str, before: str) -> bool:
    """Whether two texts with one skeleton are the same words. `before` comes before `words`."""
    ours, theirs = _gaps(quote), _gaps(words)
    characters = skeleton(quote)
    for at in (ours.keys() | theirs.keys()) - {0, len(characters)}:
        (our, our_start), (their, their_start) = ours.get(at, ("", 0)), theirs.get(at, ("", 0))
        if our == their:
            continue
        left, right = shape(characters[max(0, at - 2) : at]), shape(characters[at : at + 2])
        lead = before + words[max(0, their_start - QUOTATION) : their_start]
        quoted = _in_quotation(lead) or _in_quotation(quote[:our_start][-QUOTATION:])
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


QUOTATION = 200
"""How far back to look for the mark that opens a quotation."""

_OPEN_QUOTATION = re.compile(r"""(?<![A-Za-z9.,])["'][^\s"'][^"']*\Z""")


def _in_quotation(before: str) -> bool:
    return bool(_OPEN_QUOTATION.search(shape(before)))


_TABLE_RULE = re.compile(r"(?<=\|) *-{3,} *(?=\|)|(?<=\n)-{3,}(?= *\n)")
_LINE_MARK = re.compile(r"\n *(?:[-*]|#+) ")
_LINE_END_HYPHEN = re.compile(r"- *\n\s*")


def _readings(gap: str, left: str, right: str, quoted: bool) -> set[str]:
    """What a gap may stand for, between the shapes of two characters on each side."""
    gap = _SOFT_HYPHEN.sub("", gap)
    readings = {_reading(gap, left, right, quoted)}
    readings.add(_reading(_LINE_MARK.sub(" ", _TABLE_RULE.sub(" ", gap)), left, right, quoted))
    if _LINE_END_HYPHEN.fullmatch(gap) and (left[-1] + right[0]).isalpha():
        readings.add("")
    return readings


_IN_WORD = re.compile(r"[A-Za-z]\^[A-Za-z]|[9²]\^[9²]")
_IN_FIGURE = re.compile(r"9\^[.,]9|(?<![A-Za-z字十)])[.,]\^9")
_SIGN = re.compile(r"(?:[\s|•]|^(?=-$))-$")
_FIGURE = re.compile(r"\$?\.?9|\$\.")


def _reading(gap: str, left: str, right: str, quoted: bool) -> str:
    """A gap reduced to what it means: a space between words, a dash, a sign, an apostrophe."""
    around = f"{left}^{right}"
    in_word = _IN_WORD.search(around)
    if in_word and gap in ("'", '"', "*", "•"):  # As in we'll, 1'000, 2*3 and 2·5.
        return gap
    unit = ""
    if left[-1] == "9" and gap[:1] in ("'", '"') and not quoted:  # Feet or inches.
        unit = '"' if gap.startswith("''") else gap[0]
    if left[-1] == "9" == right[0] and gap.strip() in ("*", "**"):
        return gap.strip()
    gap = re.sub(r"""["'*]""", "", gap)
    if _FIGURE.match(right) and _SIGN.search(gap) and (gap != "-" or not left[-1].isalnum()):
        return unit + ("- minus" if "-" in gap[:-1] else "minus")
    if "-" in gap:
        return f"{unit}-"
    return unit + (" " if gap and (in_word or _IN_FIGURE.search(around)) else "")
