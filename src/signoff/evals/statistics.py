"""pass^k, and 95% intervals that treat the trials of one task as one observation.

An interval is a Bayesian bootstrap over clusters, with one more cluster that holds the worst
possible value for the lower end, and the best for the upper. Without it, ten passes in ten tasks
would look certain. For yes-or-no values this is the Clopper-Pearson interval, and for paired ones
it leaves out zero when the exact sign test would.
"""

from collections import Counter
from collections.abc import Iterable
from math import comb
from random import Random

Interval = tuple[float, float]
Cluster = tuple[float, int]
"""A sum of values, and how many they are."""

SEED = 0
DRAWS = 4000
TAIL = 0.025


def pass_hat(successes: int, trials: int, k: int) -> float:
    """The chance that k of these trials, drawn without replacement, all succeeded."""
    return comb(successes, k) / comb(trials, k)


def interval(clusters: Iterable[Cluster], least: float = 0.0) -> Interval:
    """For the mean of values that lie between `least` and 1. There must be a value."""
    alike = sorted(Counter(cluster for cluster in clusters if cluster[1]).items())
    largest = max(size for (_, size), _ in alike)
    random, lows, highs = Random(SEED), [], []
    for _ in range(DRAWS):
        extra = random.expovariate(1) * largest
        total, weight = 0.0, extra
        for (value, size), times in alike:
            share = random.gammavariate(times, 1)
            total, weight = total + share * value, weight + share * size
        lows.append((total + extra * least) / weight)
        highs.append((total + extra) / weight)
    cut = int(DRAWS * TAIL)
    return round(sorted(lows)[cut], 4), round(sorted(highs)[-1 - cut], 4)
