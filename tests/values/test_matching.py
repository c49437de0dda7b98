"""Words, dates and numbers match however they are written, and never by a guess."""

import pytest

from signoff.values import as_date, as_number, currency_of, same, stands_in, values_of

DATES = [
    "the 30th day of June, 2027",
    "this thirtieth day of June 2027",
    "June 30, 2027",
    "JUNE 30,2027",
    "Jun. 30th, 2027",
    "30 th day of June 2027",
    "30-Jun-2027",
    "30.06.2027",
    "6/30/2027",
    "30/06/2027",
    "2027-06-30",
    "30 juin 2027",
    "30. Juni 2027",
    "30 de junio de 2027",
    "30 июня 2027",
    "2027年6月30日",
    "June\n30, 2027",
]
NUMBERS = {
    "1.250,50 €": 1250.5,
    "1 250,50": 1250.5,
    "1\u202f250": 1250,
    "CHF 1'250.50": 1250.5,
    "$1,014": 1014,
    "$2,400.00": 2400,
    "12,34,567": 1234567,
    "Rs. 5 lakh": 500_000,
    "two (2) years": 2,
    "2 (two) years": 2,
    "twenty-four": 24,
    "vingt-quatre mois": 24,
    "vierundzwanzig": 24,
    "one hundred and five": 105,
    "Twelve Hundred Dollars ($1,200)": 1200,
    "Two Thousand and 50/100 Dollars ($2,000.50)": 2000.5,
    "five percent (5%)": 5,
    "$4.2 million": 4_200_000,
    "4.2m": 4_200_000,
    "4,2 Mio. €": 4_200_000,
    "£3bn": 3_000_000_000,
    "120万円": 1_200_000,
    "(1,200)": -1200,
    "$(1,200)": -1200,
    "-$5": -5,
    "\u22125": -5,
    "minus 5": -5,
    "5%": 5,
    "4.125%": 4.125,
    "0.125": 0.125,
    ".5": 0.5,
    "2½": 2.5,
    "2 1/2": 2.5,
    "a 30-day notice": 30,
    "5kg": 5,
    "5 m": 5,
    "USD100": 100,
}


@pytest.mark.parametrize("written", DATES)
def test_a_date_is_found_however_it_is_written(written):
    assert as_date(f"as of {written}") == "2027-06-30"
    assert stands_in("2027-06-30", f"It ends on {written}, at noon.")
    assert same(written, "30 June 2027")
    for other in ("2027-06-03", "2026-06-30", "2027-07-30", 30, 2027, "30"):
        assert not stands_in(other, f"It ends on {written}.")


@pytest.mark.parametrize(("written", "number"), NUMBERS.items())
def test_a_number_is_found_however_it_is_written(written, number):
    assert as_number(written) == number
    assert stands_in(number, f"It is {written}, in all.")
    assert stands_in(written, f"It is {written}, in all.")
    for other in (-number, number * 10, number / 1000, number + 1):
        assert not stands_in(other, f"It is {written}, in all.")


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("2 years", "for two (2) years"),
        ("two years", "for 2 years"),
        ("30 day", "a thirty (30)-day period"),
        ("2006-05-01", "this 1 st day of May 2006"),
        ("June 2027", "on 30 June 2027"),
        ("2027", "on 30 June 2027"),
        ("01/02/2024", "on 01/02/2024"),
        ("1.250", "about 1.250 units"),
        (1250, "1.250 € and 3,50 €"),
        (1914, "the war of 1914\u20131918"),
        (5, "Up to 5 may apply"),
        ("5", "under Clause 5"),
        ("June", "on 30 June 2027"),
        ("1250.5", "1 250,50"),
        ("1 250", "environ 1 250 habitants"),
        ("$4 to $5 million", "It cost $4 to $5 million."),
        ("$100", "100 dollars"),
        ("$100", "USD 100"),
        ("100 EUR", "€100"),
        ("5%", "5 per cent"),
        ("$1,200", "a deposit ($1,200)"),
        ("o'brien & sons", "O\u2019Brien and Sons, Inc."),
        ("Acme", "Acme's office"),
        ("office", "the o\ufb03ce"),
        ("termination", "on termi-\nnation"),
        ("non-compete", "a non-\ncompete clause"),
        ("北京", "他住在北京。"),
        ("urllib3 2.0.7", "needs urllib3 2.0.7."),
        ("COVID-19", "during COVID-19"),
    ],
)
def test_a_value_stands_in_its_text(value, text):
    assert stands_in(value, text)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (4242, "The rent is $1,014"),
        (4.2, "$4.2 million"),
        ("$4.2", "$4.2 million"),
        (1200, "1,200,000"),
        ("$1,200", "$1,200,000"),
        (5, "-5"),
        (5, "5.5"),
        ("5", "5.5"),
        (5, "5-10"),
        (4, "4 to 5 million"),
        ("$4", "$4 to $5 million"),
        (500, "5 hundred thousand"),
        (100_000_000, "1億2000万"),
        (100_000_000, "the 100m sprint"),
        (1_800_000, "1.8m tall"),
        (5_000_000, "5 mn"),
        (-2.5, "for (2.5) years"),
        (1990, "the 1990s"),
        ("twenty four", "twenty four and a half"),
        ("三十", "三十五天"),
        ("2000-10-05", "5 out of 2000"),
        (5, "Notice is due under Section 5."),
        (30, "a fee of $30, 000"),
        (3, "urllib3"),
        (19, "COVID-19"),
        (12, "flat 12A"),
        (10, "10²"),
        (102, "10²"),
        (10, "at 10:30"),
        (7, "agent 007"),
        (1, "no one knows"),
        (1, "one-half"),
        (2, "two and a half"),
        ("two", "two thirds"),
        (20, "the twenty-first"),
        (100, "several hundred"),
        (1_000_000, "half a million"),
        (2, "two (3) years"),
        (3, "two (3) years"),
        (11, "once a year"),
        (200, "Net income (200)"),
        (10200, "Units 10 200"),
        (1250, "1.250"),
        (1.25, "1.250"),
        ("two years", "twenty two years"),
        ("Python 3.1", "Python 3.10"),
        ("$100", "€100"),
        ("$100", "100"),
        ("USD 100", "$100"),
        ("USD 100", "$100 CAD"),
        ("5%", "$5"),
        ("<5", ">5"),
        ("2024-01-02", "01/02/2024"),
        ("2024-02-01", "01/02/2024"),
        ("2027-06-01", "June 2027"),
        ("2027-06-30", "30 June"),
        ("2027-06-30", "6/30/27"),
        ("compete", "non-compete"),
        ("compete", "non-\ncompete"),
        ("renewable", "It is not renewable."),
        ("can", "You can't."),
        ("C", "C++"),
        ("AA", "rated AA-."),
        ("rent", "current"),
        (".", "Yes."),
        ("", "Yes."),
        (float("nan"), "5"),
    ],
)
def test_a_piece_or_a_guess_is_no_match(value, text):
    assert not stands_in(value, text)


@pytest.mark.parametrize(
    "text", ["June 2027", "30 June", "01/02/2024", "31 June 2027", "1 May 2006 or 2 May 2006", ""]
)
def test_only_one_complete_date_is_converted(text):
    assert as_date(text) is None


@pytest.mark.parametrize("text", ["1.250", "5 or 6", "30 June 2027", "3.1.4", "none", ""])
def test_only_one_certain_number_is_converted(text):
    assert as_number(text) is None


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        (2400, "$2,400.00", True),
        (2, 2.0, True),
        ("Two years.", "2 years", True),
        (True, "Yes", True),
        (None, None, True),
        (True, 1, False),
        (False, None, False),
        ("2 years", "2 months", False),
        (2, "2 years", False),
        ("$5", "€5", False),
        ("June 2027", "30 June 2027", False),
        ("Acme", "Acme Holdings", False),
        ("?", "!", False),
    ],
)
def test_two_values_are_the_same_in_either_order(a, b, expected):
    assert same(a, b) is same(b, a) is expected


def test_the_currency_is_the_one_beside_the_amount():
    text = "Pay $100, 1.250,50 €, CHF 7, $9 CAD and 5% on ALL 3 days, or £8 or €8."
    found = [currency_of(amount, text) for amount in (100, 1250.5, 7, 9, 5, 3, 8, 6)]
    assert found == ["$", "€", "CHF", "CAD", None, None, None, None]


def test_the_values_of_a_result_keep_their_types():
    assert list(values_of({"a": [1, 2.5, "x"], "b": True, "c": None})) == [1, 2.5, "x"]


@pytest.mark.parametrize(
    "text",
    ["its share (US$5,000,000) is due", "US$5,000,000 (five million United States dollars) is due"],
)
def test_an_amount_that_a_second_reader_has_to_confirm_still_has_its_currency(text):
    assert currency_of(5_000_000, text) == "US$"
