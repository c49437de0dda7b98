"""Reading order, tested through made-up PDFs."""

import random
from textwrap import wrap

import pytest
from pdfs import LEASE, at, lines, pdf, read, row

PROSE = " ".join(LEASE)
OTHER = (
    "Notice must be given in writing and sent by post to the address that is stated above, "
    "and it takes effect on the third working day after the day on which it was posted."
)


def text_of(*drawn):
    return read(pdf("".join(drawn))).text


def flat(text):
    return " ".join(text.split())


@pytest.mark.parametrize("seed", range(3))
def test_a_value_stands_beside_its_label_whatever_the_drawing_order(seed):
    cells = [(72, 700, "Invoice no."), (160, 700, "70011"), (300, 700, "Customer no.")]
    cells += [(400, 700, "555"), (72, 686, "Date"), (160, 686, "7 May 2027")]
    random.Random(seed).shuffle(cells)
    assert text_of(*(at(*cell) for cell in cells)) == (
        "Invoice no.\t70011\tCustomer no.\t555\nDate\t7 May 2027"
    )


def test_a_cell_keeps_its_column_beside_an_empty_one_and_below_a_subheading():
    assert text_of(
        row(700, (72, "Item"), (250, "Paid out"), (400, "Paid in")),
        row(686, (72, "Rent"), (260, "500.00")),
        row(672, (72, "Payments that came from abroad in May")),
        row(658, (72, "Refund"), (410, "90.00")),
    ).splitlines() == [
        "| Item | Paid out | Paid in",
        "| Rent | 500.00",
        "Payments that came from abroad in May",
        "| Refund | | 90.00",
    ]


def test_figures_aligned_to_the_right_stay_under_a_heading_aligned_to_the_left():
    assert text_of(
        row(700, (72, "Item"), (250, "Out"), (400, "In")),
        row(686, (72, "Rent"), (310, "500")),
        row(672, (72, "Refund"), (460, "90")),
    ).splitlines() == ["| Item | Out | In", "| Rent | 500", "| Refund | | 90"]


def test_tall_rows_keep_their_columns():
    head = row(700, (72, "Item"), (250, "Out"), (400, "In"))
    assert text_of(head, row(645, (72, "Refund"), (400, "90"))).endswith("| Refund | | 90")


def test_a_sentence_that_wraps_in_its_cell_stays_whole():
    text = text_of(
        row(654, (72, "Term"), (200, "Meaning"), (520, "Days")),
        row(640, (72, "Notice"), (520, "30")),
        lines(wrap(OTHER, 50), x=200),
    )
    assert text.splitlines()[1] == f"Notice\t{OTHER}\t30"


def test_columns_are_read_one_after_the_other_below_their_title():
    left, right = wrap(PROSE, 40), wrap(OTHER, 40)
    text = text_of(lines(right, x=320), lines(left), at(220, 680, "The terms of the lease", 16))
    assert flat(text) == f"The terms of the lease {PROSE} {OTHER}"


def test_justified_typewriter_text_is_neither_a_table_nor_columns():
    dice = random.Random(1)
    stretched = [
        "".join(word + " " * dice.choice([1, 1, 2, 3]) for word in line.split())
        for line in wrap(f"{PROSE} {OTHER} " * 3, 50)
    ]
    text = text_of(lines(stretched, font="Mono", size=10))
    assert flat(text) == flat(f"{PROSE} {OTHER} " * 3)


def test_a_clause_number_leads_its_text_and_a_blank_line_parts_paragraphs():
    text = text_of(
        at(72, 640, "7.1"), lines(LEASE[:2], x=120), at(72, 600, "(a)"), lines(LEASE[2:], 120, 600)
    )
    assert text == f"7.1 {LEASE[0]}\n{LEASE[1]}\n\n(a) {LEASE[2]}\n{LEASE[3]}"


def test_two_small_lines_beside_a_large_word_are_not_woven_together():
    text = text_of(
        at(72, 696, "INVOICE", 24), at(300, 701, "12 High Street", 8), at(300, 692, "Leeds LS1", 8)
    )
    assert "12 High Street" in text
    assert "Leeds LS1" in text


@pytest.mark.parametrize(
    ("drawn", "text"),
    [
        ("(Rent 1,200) Tj /F 7 Tf 4 Ts (3) Tj", "Rent 1,200³"),
        ("(10) Tj 4 Ts (6) Tj 0 Ts ( units) Tj", "10⁶ units"),
        ("(5) Tj /F 7 Tf 4 Ts (2) Tj /F 11 Tf 0 Ts (.) Tj", "5²."),
        ("/F 7 Tf 4 Ts (1) Tj /F 11 Tf 0 Ts (500 shares) Tj", "¹500 shares"),
        ("(Rent 900) Tj /F 7 Tf 4 Ts (k) Tj", "Rent 900^k"),
        ("(the 30) Tj /F 7 Tf 4 Ts (th) Tj", "the 30th"),
        ("(CO) Tj /F 7 Tf -2 Ts (2) Tj", "CO₂"),
        ("/Dingbats 11 Tf (4) Tj /F 11 Tf (12 months) Tj", "✔12 months"),
        ("40 Tc (30) Tj", "3\t0"),
    ],
)
def test_a_mark_or_a_neighbour_never_merges_into_a_number(drawn, text):
    assert text_of(f"BT /F 11 Tf 72 700 Td {drawn} ET") == text


def test_a_mark_that_is_drawn_last_is_still_raised():
    assert text_of(at(72, 700, "900"), at(72, 686, "Due now"), at(90.5, 704, "2", 7))[:4] == "900²"


def test_a_value_typed_over_a_blank_stands_in_its_sentence():
    text = text_of(at(72, 700, "It ends on ____________ at noon."), at(130, 701, "30 June"))
    assert text == "It ends on ____________ 30 June at noon."


def test_a_slanted_watermark_breaks_no_sentence():
    watermark = "q 0.7 0.7 -0.7 0.7 150 560 cm " + at(0, 0, "DRAFT COPY", 30) + "Q "
    assert flat(text_of(lines(LEASE[:2]), watermark, lines(LEASE[2:], y=612))) == (
        f"{PROSE} DRAFT COPY"
    )
