"""Exact statistics for a sample that is drawn without replacement, and looked at in stages.

Stage c is the smallest sample in which c errors or fewer would be rare, if the table had more
errors than its limit. "Rare" is the stage's share of the audit's risk, and the audits of one table
share the risk that the confidence leaves. The shares add up to 1, so no number of stages and audits
raises the chance of a false pass above that.

A looser limit has smaller stages of the same order, so whatever passes one limit passes all looser
ones. Trying several limits on one draw therefore adds no risk.

The arithmetic is in integers, so a receipt gives the same figures on every machine.
"""

from bisect import bisect_left
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from math import comb, perm

SHARES = tuple(Fraction(percent, 100) for percent in (40, 15, 12, 11, 11, 11))
"""Of an audit's risk, by the number of errors that the stage allows. At a limit of 5%, a clean
table passes after 81 cells, and the last stage has under 300."""


def risk(confidence: float, number: int) -> Fraction:
    """The chance of a false pass that the audit with this number, from 1, may take."""
    share = Fraction(4, 5) if number == 1 else Fraction(1, 5 * number * (number - 1))
    return (1 - Fraction(str(confidence))) * share


def allowed(cells: int, max_wrong: float) -> int:
    """How many of a table's cells may be wrong."""
    return int(cells * Fraction(str(max_wrong)))


@lru_cache(256)
def stages(population: int, allowed: int, risk: Fraction) -> tuple[int, ...]:
    """The size of the sample that passes with 0 errors, with 1, and so on."""
    if allowed >= population:
        return (0,)
    if not allowed:
        return (population,)

    def size(errors: int) -> int:
        level = risk * SHARES[errors]
        return _least(lambda n: _is_rare(errors, population, allowed + 1, n, level), population)

    return tuple(map(size, range(min(len(SHARES), allowed + 1))))


@lru_cache(256)
def most_wrong(population: int, checked: int, errors: int, risk: Fraction) -> int:
    """The largest number of wrong cells that this sample does not rule out."""
    level = risk * SHARES[min(errors, len(SHARES) - 1)]
    ruled_out = _least(lambda bad: _is_rare(errors, population, bad, checked, level), population)
    return ruled_out - 1


def _is_rare(errors: int, population: int, wrong: int, checked: int, level: Fraction) -> bool:
    """Is the hypergeometric chance of at most this many errors no more than `level`?"""
    few, many = sorted((wrong, checked))  # it is symmetric in these, and quicker this way round
    rest, total = population - many, 0
    least = max(0, few - rest)
    ways = comb(few, least) * perm(many, least) * perm(rest, few - least)
    for found in range(least, min(errors, few) + 1):
        total += ways
        ways = ways * (few - found) * (many - found) // ((found + 1) * (rest - few + found + 1))
    return total * level.denominator <= level.numerator * perm(population, few)


def _least(holds: Callable[[int], bool], most: int) -> int:
    """The least number from which on it holds, or `most + 1`. Small numbers are cheaper to try."""
    top = 1
    while top < most and not holds(top):
        top *= 2
    return bisect_left(range(min(top, most) + 1), True, lo=top // 2, key=holds)
