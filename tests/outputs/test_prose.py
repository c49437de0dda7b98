"""A written answer's Markdown loses nothing on its way to a page."""

from html import unescape

import pytest

from signoff.outputs.prose import as_html, parse


@pytest.mark.parametrize(
    "text",
    [
        "None has no __dict__, nor _private_ names.",
        "It is 2*3*4, or 2**3 + 4**5.",
        "See src/**/a.py and tests/**/b.py.",
        r"It matches \d+\.\d in C:\*.txt, and &lt; is escaped.",
        "From ~~5 to ~~6.",
    ],
)
def test_signs_that_are_no_markup_stay(text):
    assert unescape(as_html(parse(text))) == f"<p>{text}</p>\n"


def test_stars_at_the_start_of_a_word_are_emphasis():
    shown = as_html(parse("**Rent:** *due* (**now**)"))
    assert shown == "<p><strong>Rent:</strong> <em>due</em> (<strong>now</strong>)</p>\n"


def test_an_entry_of_a_list_keeps_its_number():
    assert '<li value="7">b</li>' in as_html(parse("2. a\n7. b"))


@pytest.mark.parametrize(
    "text", ["> " * 500 + "deep", "| a |\n| - |\n| 1 | lost |", "*a " * 500 + "b" + " c*" * 500]
)
def test_what_would_lose_words_or_nests_too_deep_is_not_parsed(text):
    assert parse(text) is None
