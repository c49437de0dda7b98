"""Properties of matching, against dates and numbers that Babel writes for many countries."""

import subprocess
import sys
from datetime import date
from decimal import Decimal

from babel.dates import format_date
from babel.numbers import format_decimal
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from signoff.checks.figures import unfounded
from signoff.values import as_date, as_number, currency_of, same, stands_in

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=100)

LOCALES = ["en_US", "en_GB", "en_IN", "de_DE", "fr_FR", "es_ES", "it_IT", "pt_BR"]
locales = st.sampled_from([*LOCALES, "nl_NL", "pl_PL", "sv_SE", "ru_RU", "ja_JP", "zh_CN"])
days = st.dates(date(1900, 1, 1), date(2099, 12, 31))
cents = st.integers(-(10**11), 10**11)
PIECES = [
    *("5", "30", "2027", "1,200", "1.250", "4.2", "007", "$", "€", "%", "-", "(", ")", ".", ","),
    *("two", "twenty", "million", "m", "half", "a", "June", "juin", "of", "the", "to", "and", "de"),
    *("not", "non", "rent", "days", "USD", "+", "*", "/", "=", "^", "\n", "万", "½", "²", "[", "]"),
]
texts = st.lists(
    st.tuples(st.sampled_from(PIECES), st.sampled_from(["", " ", " "])), max_size=8
).map(lambda pairs: "".join(piece + gap for piece, gap in pairs))


@seeded
@given(days, days, locales)
def test_a_date_with_its_month_named_matches_itself_and_no_other(day, other, locale):
    text = f"Due: {format_date(day, 'long', locale)}; signed."
    assume("listopad" not in text)  # It is October in Croatian.
    assert as_date(text) == day.isoformat()
    assert stands_in(other.isoformat(), text) == (other == day)
    assert not stands_in(day.day, text)
    assert not stands_in(day.year, text)


@seeded
@given(days, st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%d.%m.%Y", "%m/%d/%y"]))
def test_a_date_in_digits_is_read_rightly_or_not_at_all(day, form):
    assert as_date(day.strftime(form)) in (day.isoformat(), None)


@seeded
@given(cents, locales)
def test_an_amount_matches_itself_and_no_piece_or_multiple(amount, locale):
    assume(amount)
    value = Decimal(amount) / 100
    text = f"It comes to {format_decimal(value, '#,##0.00', locale)} € in all."
    assert as_number(text) == float(value)
    assert currency_of(float(value), text) == "€"
    for other in (-value, value * 1000, value / 1000, value * 100, value + 1):
        assert not stands_in(float(other), text)


@seeded
@given(st.integers(0, 10**9), locales)
def test_a_whole_number_is_read_rightly_or_not_at_all(number, locale):
    assert as_number(f"about {format_decimal(number, locale=locale)} units") in (number, None)


@settings(seeded, max_examples=600)
@given(texts, st.sampled_from([5, 30, 2027, 1200, 4.2, "5", "$5", "rent", "two", "30 days"]), texts)
def test_the_shortcut_for_a_literal_value_accepts_nothing_more(before, value, after):
    """The shortcut looks only at the first place, so the second text takes the long way."""
    text = f"{before}{value}{after}"
    if stands_in(value, text):
        assert stands_in(value, f"{value}x0 ;; {text}")


@seeded
@given(texts, texts)
def test_any_text_is_handled_and_is_the_same_as_itself(text, other):
    assert same(text, text)
    assert same(text, other) == same(other, text)
    assert all(why.endswith(".") for why in unfounded(text, [other], [other]))
    if (number := as_number(text)) is not None:
        assert stands_in(number, text)


@seeded
@given(st.lists(st.integers(1, 10**6), min_size=2, max_size=6), st.integers(-1000, 1000))
def test_a_sum_passes_only_if_it_is_right(terms, error):
    amounts = [f"${term:,}" for term in terms]
    text = f"{' + '.join(amounts)} = ${sum(terms) + error:,}"
    assert bool(unfounded(text, amounts)) == bool(error)


def test_a_value_that_is_plainly_in_its_quote_loads_no_library():
    code = (
        "import sys; from signoff.values import stands_in\n"
        "assert stands_in(2400, 'The monthly payment is $2,400.')\n"
        "assert stands_in('Acme Holdings', 'The landlord is Acme Holdings, of Leeds.')\n"
        "assert not {'babel', 'text_to_num'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
