"""The rules for an expected answer. Every case here is made up."""

import math
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from signoff.evals.matching import RULES

TWO = '{"firm": "Heron", "price": "20"}\n{"firm": "Stork", "price": "10"}'


@pytest.mark.parametrize(
    ("rule", "answer", "expected", "score"),
    [
        ("equal", "The  Hague.", "hague", 1),
        ("equal", "$1,200.50", 1200.5, 1),
        ("equal", "2027-06-30", "the 30th day of June, 2027", 1),
        ("equal", "June 2027", "2027-06-30", 0),
        ("equal", "two (2) years", "2 years", 1),
        ("equal", 4200000, "$4.2 million", 1),
        ("equal", "Heron & Stork, L.P.", "heron and stork LP", 1),
        ("equal", "1 2", "12", 0),
        ("contains", "for two (2) years from now", "2 years", 1),
        ("equal", "-5", "5", 0),
        ("equal", "1.5", "15", 0),
        ("equal", "A", "the", 0),
        ("equal", "C", "C++", 0),
        ("equal", "not Oslo", "Oslo", 0),
        ("equal", '{"rent": "95", "let": true}', {"let": True, "rent": 95}, 1),
        ("equal", ["b", "c"], ["c", "b"], 0),
        ("contains", "It is in Oslo, Norway.", ["norway", "Oslo"], 1),
        ("contains", "It is 142.", 42, 0),
        ("overlaps", "in June 2027", "June 2027", 1),
        ("overlaps", "June 2027", "30 June 2027", 1),
        ("overlaps", "June", "30 June 2027", 0),
        ("gaia", "I counted. FINAL ANSWER: $1,200", "1200", 1),
        ("gaia", "1200 dollars", "1200", 0),
        ("gaia", "Sea Gull!", "seagull", 1),
        ("gaia", "3.0; Elm", "3, elm", 1),
        ("gaia", "elm, 3", "3, elm", 0),
        ("gaia", "3, elm.", "3, elm", 0),
        ("assistantbench", 80, "$100", 1 - math.log(1.25)),
        ("assistantbench", "-100", "100", 0),
        ("assistantbench", [100, 100], "100", 0),
        ("assistantbench", "", "Elm", 0),
        ("assistantbench", "the old mill", "Mill Lane", 0.5),
        ("assistantbench", "gate 4", "gate 5", 0),
        ("assistantbench", '["oak", "elm", "ash"]', "Elm\nOak", 2 / 3),
        ("assistantbench", [{"firm": "stork", "price": 10}], TWO, 0.5),
        ("assistantbench", {"firm": "heron"}, TWO, 1 / 3),
        ("assistantbench", "Heron", TWO, 0),
    ],
)
def test_a_rule_scores_an_answer(rule, answer, expected, score):
    assert RULES[rule](answer, expected) == pytest.approx(score)


ENTRIES = st.lists(st.sets(st.sampled_from("uvwxyz"), min_size=1), min_size=1, max_size=5)


@given(ENTRIES, ENTRIES)
def test_lists_are_scored_by_their_best_pairing(answer, gold):
    short, long = sorted([answer, gold], key=len)
    best = max(
        sum(2 * len(a & b) / (len(a) + len(b)) for a, b in zip(short, order, strict=False))
        for order in permutations(long)
    )
    texts = ([" ".join(words) for words in side] for side in (answer, gold))
    assert RULES["assistantbench"](*texts) == pytest.approx(best / len(long))
