"""A quote is found whatever its typography, and never with a letter, digit or sign changed."""

import random
import re
import textwrap

import pytest

from signoff import Item
from signoff.core.contract import Region
from signoff.core.quotes import LONGEST_SENTENCE, LONGEST_SKIP, Aligner, Match, place, sentences

SEEDS = range(8)


def found(text, quote, regions=()):
    return [match.words for match in Aligner(text, regions).find(quote)]


@pytest.mark.parametrize(
    ("words", "quote"),
    [
        ("the tenant\u2019s “Term”", 'the tenant\'s "Term"'),
        ('the "Term" ends', "the 'Term' ends"),
        ("the «\u00a0Term\u00a0» ends", "the Term ends"),
        ("“Phase 1” means", "'Phase 1' means"),
        ("a 5\u2033 pipe", 'a 5" pipe'),
        ("2019\u20132020", "2019 - 2020"),
        ("rent—and tax", "rent -- and tax"),
        ("it is \u22125", "it is -5"),
        ("the \ufb01nal o\ufb03ce", "the final office"),
        ("cafe\u0301 rent", "café rent"),
        ("1\u202f000\u00a0€", "1 000€"),
        ("the 1 st  day ( a )", "the 1st day (a)"),
        ("main-\ntenance", "maintenance"),
        ("main-\ntenance", "main- tenance"),
        ("non-\n  compete", "non-compete"),
        ("main\u00ad\ntenance", "maintenance"),
        ("non\u00adcompete", "non-compete"),
        ("main\u200btenance\ufeff fee", "maintenance fee"),
        ("租金为每\n月五千元\uff0c含税", "租金为每月五千元,含税"),
        ("Item | Cost |\n| --- | --- |\n| Roof | 900", "Item Cost Roof 900"),
        ("Roof 900", "| Roof | 900 |"),
        ("pays:\n- rent\n• tax\n* fees", "pays: rent tax fees"),
        ("ends.\n\n## Rent\n\nIt is **due** now", "ends. Rent It is due now"),
        (r"a\_b is \"due\" now", 'a_b is "due" now'),
        ("pays [* * *] a year", "pays [***] a year"),
        ("The rent is 900", "“The rent is 900”"),
        ("rent is due", '"... rent is due…"'),
        ("Wait… what", "Wait... what"),
    ],
)
def test_typography_is_forgiven_and_the_sources_own_words_are_returned(words, quote):
    text = f"Before: {words} (after)"
    assert Aligner(text).find(quote) == [Match(8, 8 + len(words), words)]


@pytest.mark.parametrize(
    ("text", "quote"),
    [
        ("It is 1 000 now", "It is 10 00 now"),
        ("It is 1 000 now", "It is 1000 now"),
        ("It is now here", "It is nowhere"),
        ("We re-sign it", "We resign it"),
        ("so we'll pay", "so well pay"),
        ("It is 10² m", "It is 102 m"),
        ("It is 1.5 m", "It is 1,5 m"),
        ("Take 1, 200 or 5", "Take 1,200 or 5"),
        ("It is .5 m", "It is. 5 m"),
        ("pages 10-\n20", "pages 1020"),
        ("It is -5 now", "It is 5 now"),
        ("It is 5 now", "-5 now"),
        ("Rent - 500", "Rent -500"),
        ("Rent—500", "-500"),
        ("Sum:\n-5 a year", "Sum: 5 a year"),
        ("| Tax | - | 5 |", "Tax -5"),
        ("It is 500", "It is 500-"),
        ("a 5' pipe", 'a 5" pipe'),
        ("It is 5' long", 'It is 5"'),
        ("It is 2 * 3", "It is 2 3"),
        ("x = a * b", "x = a b"),
        ("It is 2·5", "It is 2 5"),
        ("We use C here", "We use C#"),
        ("The rent", "the rent"),
        ("résumé", "resume"),
    ],
)
def test_a_letter_a_digit_a_sign_or_a_decimal_mark_is_never_forgiven(text, quote):
    assert found(text, quote) == []


@pytest.mark.parametrize(
    "marked",
    [
        "{$1,200},000",
        "$1,{200,000}",
        "The rent is {$2},400",
        "{The rent is $2,}400",
        "{It is 1}.5",
        "1{.5 m}",
        "It is .{5 m}",
        "{It is 1} 200 000",
        "1 {200 000 euros}",
        "{It is $4.2} million",
        "It is -{5}",
        "It is \u2212{$5}",
        "It is -${5}",
        "{It is 500}- now",
        "{10}²",
        "{5 m}²",
        "{10}^2",
        "{on 30}/06/2027",
        "{10}\u201320 days",
        "{I can}'t",
        "I can\u2019{t go}",
        "non-{compete}",
        "{non}-compete",
        "non{-compete}",
        "not_{allowed}",
        "un{able}",
        "un-\n{able}",
        "un\u00ad{able}",
        "{the main}-\ntenance",
        "{cafe}\u0301",
        "{किराय}ा",
        "{租金五}千元",
        "{租金5}万元",
    ],
)
def test_a_match_starts_and_ends_at_whole_words_and_whole_figures(marked):
    text, quote = re.sub("[{}]", "", marked), re.search("{(.*)}", marked)[1]
    assert (
        found(text, quote) == found(text, f"“{quote}”") == found(text + " pad" * 2000, quote) == []
    )
    assert found(text, text) == [text]


def test_half_of_a_ligature_is_no_match():
    assert found("a \ufb01", "a f") == found("\ufb01 a", "i a") == []


@pytest.mark.parametrize(
    "marked",
    [
        "{Acme}'s rent",
        "l'{article 5}",
        "It is ${2,400}.",
        "rent—{and tax}—too",
        "- {5 apples}",
        "No.{5}",
        "{the rent}¹ is",
        "{12}\t500",
        "in {2019} 500 people",
        "每月{租金}五千元",
        r'"One.\n{Two}.\n"',
    ],
)
def test_a_word_or_a_figure_is_whole_beside_punctuation(marked):
    quote = re.search("{(.*)}", marked)[1]
    assert found(re.sub("[{}]", "", marked), quote) == [quote]


@pytest.mark.parametrize("quote", ["", " ", ".", "...", "$", "| - |", "…."])
def test_a_quote_needs_a_letter_or_a_digit(quote):
    assert found("It is $ 5 . ... | - |", quote) == []


def test_a_quote_that_stands_in_several_places_has_them_all():
    assert Aligner("It's 5. It's 55. It\u2019s\n5.").find("It's 5") == [
        Match(0, 6, "It's 5"),
        Match(17, 23, "It\u2019s\n5"),
    ]
    assert Aligner("10 0 0").find("0 0") == [Match(3, 6, "0 0")]


@pytest.mark.parametrize("dots", ["...", "…", "[...]", "(…)", ". . ."])
def test_an_ellipsis_returns_what_it_skipped(dots):
    text = "The tenant pays. The tenant may not sublet the shop."
    assert found(text, f"The tenant {dots} sublet {dots} shop.") == [text[17:]]
    assert found(text, f"sublet {dots} The tenant") == found(text, f"may {dots} let") == []


def test_an_ellipsis_skips_only_a_bounded_stretch():
    near, far = (f"Rent {'x' * size} tax" for size in (LONGEST_SKIP - 2, LONGEST_SKIP - 1))
    assert (found(near, "Rent ... tax"), found(far, "Rent ... tax")) == ([near], [])


def test_a_full_stop_may_close_a_clause_but_not_cut_one_short():
    text = "The rent is 900, and the tenant may sublet only with consent."
    assert found(text, "The rent is 900.") == ["The rent is 900"]
    assert found(text, "the tenant may sublet.") == []


def paged(first, second):
    footer, header = "Page 1 of 2", "A made-up lease between Acme and Bolt"
    text = f"{first}\n{footer}\n\n{header}\n{second}"
    at, to = text.index(footer), text.index(header)
    return text, [Region(at, at + len(footer), "footer"), Region(to, to + len(header), "header")]


def test_a_header_or_footer_in_the_middle_may_be_left_out_or_quoted():
    text, regions = paged("It pays the main-", "tenance fee.")
    for quote in ("It pays the maintenance fee.", "It pays ... fee."):
        assert Aligner(text, regions).find(quote) == [
            Match(0, len(text), "It pays the main-\ntenance fee.")
        ]
    assert found(text, text, regions) == [text]
    assert found(text, "Acme and Bolt", regions) == ["Acme and Bolt"]
    assert found(text, "It pays the main", regions) == found(text, "tenance fee", regions) == []


@pytest.mark.parametrize("kind", ["hidden", "ocr"])
def test_no_other_region_may_be_left_out(kind):
    assert found("may not go", "may go", [Region(4, 7, kind)]) == []


def test_the_nearest_words_are_those_that_the_quote_got_wrong():
    aligner = Aligner(
        "The shop is small. The monthly rent is $2,400, due in advance. It ends soon."
    )
    nearest = aligner.nearest("the monthly rent is $2,500, due in advance.")
    assert nearest == "The monthly rent is $2,400, due in advance."
    assert aligner.nearest("Pets are welcome here") == aligner.nearest("") == ""
    assert Aligner("").nearest("rent") == ""


@pytest.mark.parametrize(
    ("places", "span", "expected"),
    [
        (None, (4, 7), "line 2"),
        (None, (0, 4), "line 1"),
        (None, (0, 9), "lines 1-3"),
        ([], (0, 3), None),
        ([(0, "page 2"), (4, "page 3")], (4, 7), "page 3"),
        ([(0, "page 2"), (4, "page 3")], (0, 7), "pages 2-3"),
        ([(0, "attachment a.pdf, page 1"), (4, "attachment a.pdf, page 2")], (0, 7),
         "attachment a.pdf, pages 1-2"),
        ([(0, "sheet Q1"), (4, "sheet Q2")], (0, 7), "sheet Q1 to sheet Q2"),
        ([(4, "page 1")], (0, 3), None),
    ],
)  # fmt: skip
def test_a_span_has_its_place(places, span, expected):
    assert place(Item(id="a", text="one\ntwo\nthree", places=places), *span) == expected


def test_a_place_says_if_ocr_read_it_or_a_person_cannot_see_it():
    regions = [Region(0, 3, "ocr"), Region(4, 7, "hidden")]
    item = Item(id="a", text="one two three", places=[(0, "page 1")], regions=regions)
    assert [place(item, *span) for span in ((0, 4), (3, 9), (7, 9))] == [
        "page 1 (OCR)",
        "page 1 (hidden text)",
        "page 1",
    ]


def test_each_of_many_quotes_is_found_in_a_long_source_with_its_line():
    lines = [f"Charge {n} is for “item {n * 7919 % 10007}” and is due." for n in range(6000)]
    item = Item(id="a", text="\n".join([*lines, *lines[:200]]))
    aligner = Aligner(item.text)
    for n in range(400):
        matches = aligner.find(re.sub("[“”]", '"', lines[n]))
        expected = [f"line {n + 1}", f"line {n + 6001}"][: 1 + (n < 200)]
        assert [place(item, start, end) for start, end, _ in matches] == expected
    assert aligner.find(lines[5].replace("5", "6", 1)) == []


def test_a_repetitive_source_is_not_compared_at_every_offset():
    """That would take hours."""
    text, quote = "0 " * 500_000 + "00", "0 " * 5000 + "00"
    assert found(text, quote) == [quote]
    assert found("a" * 1_000_000, "a" * 5000) == []


@pytest.mark.parametrize("words", ["from $25 million ", "to 1 200 000 ", "租金为2400元"])
def test_each_piece_of_a_long_sentence_is_a_true_quote(words):
    for lead in range(1, 20):
        text = f"{'a' * lead} {words * 60}"
        pieces = sentences(text)
        assert "".join(pieces).replace(" ", "") == text.replace(" ", "")
        assert all(len(piece) <= LONGEST_SENTENCE and found(text, piece) for piece in pieces)


WORDS = (  # noqa: SIM905
    'the tenant landlord shall may not pay office final maintenance non-compete "Term" can\'t '
    "owner's (a) rent, fee. within days; $1,200 4.5% -5 30 2027 10-20 café"
).split()


def clause(draw):
    return " ".join(["Each", *draw.choices(WORDS, k=draw.randint(4, 25)), "applies."])


def typeset(text, draw):
    """The same words as a PDF might have them."""
    for plain, fancy in (
        (r'"(\w+)"', r"“\1”"),
        ("'", "\u2019"),
        ("fi", "\ufb01"),
        ("é", "e\u0301"),
        (r"(?<=\d)-", "\u2013"),
        (" -", " \u2212"),
        ("landlord", "land\u00adlord"),
        ("maintenance", "main-\ntenance"),
        ("non-", "non-\n"),
    ):
        text = re.sub(plain, fancy, text) if draw.random() < 0.6 else text
    return re.sub(" ", lambda _: draw.choice([" ", " ", "  ", "\n", "\u00a0", " \u200b"]), text)


def alterations(quote, draw):
    def once(pattern, change):
        for at in draw.sample(places := list(re.finditer(pattern, quote)), min(2, len(places))):
            yield quote[: at.start()] + change(at[0]) + quote[at.end() :]

    yield from once(r"\d", lambda digit: str((int(digit) + 1) % 10))
    yield from once(r"[a-z]", lambda letter: letter.upper())
    yield from once(r"\w", lambda _: "")
    yield from once(r" \S+(?= )", lambda _: "")
    yield from once(r" not\b|n't", lambda _: "")
    yield from once(" ", lambda _: " not ")
    yield from once(r"(?<=[a-z]) (?=[a-z])|(?<=\d) (?=\d)", lambda _: "")
    yield from once(r"(?<=[a-z])(?=[a-z])|(?<=\d)(?=\d)", lambda _: " ")
    yield from once(r"(?<= )-|(?<=\d)[-.,](?=\d)", lambda _: "")
    yield from once(r"(?<= )(?=[$\d])", lambda _: "-")
    yield from once(r"(?<=\d)[.,](?=\d)", lambda mark: ",."[mark == ","])


@pytest.mark.parametrize("seed", SEEDS)
def test_a_true_quote_is_found_however_its_source_was_typeset(seed):
    draw = random.Random(seed)
    for _ in range(40):
        quote, before = clause(draw), typeset(clause(draw), draw)
        words = typeset(quote, draw)
        aligner, start = Aligner(f"{before} {words} The end."), len(before) + 1
        for form in (quote, words, f'"{quote}"', textwrap.fill(quote, 30), typeset(quote, draw)):
            assert Match(start, start + len(words), words) in aligner.find(form), form


@pytest.mark.parametrize("seed", SEEDS)
def test_a_quote_with_a_digit_a_word_a_sign_or_a_not_changed_is_never_found(seed):
    draw = random.Random(seed)
    for _ in range(40):
        quote = clause(draw)
        aligner = Aligner(typeset(quote, draw))
        for wrong in alterations(quote, draw):
            assert aligner.find(wrong) == [], (quote, wrong)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_words_of_any_match_are_found_again(seed):
    """A receipt has those words, and not the worker's."""
    draw, matches = random.Random(seed), 0
    for _ in range(500):
        text = "".join(draw.choices("aab1100  \n-.,'\"|*#\\\u00ad\u200b\ufb01…五字", k=20))
        start = draw.randrange(20)
        aligner = Aligner(text, [Region(8, 10, "footer")] * draw.randrange(2))
        quote = text[start : start + draw.randint(1, 12)].replace(draw.choice(" -'|\n"), "")
        for match in aligner.find(quote):
            matches += 1
            assert aligner.find(match.words), (text, quote, match)
    assert matches > 50
