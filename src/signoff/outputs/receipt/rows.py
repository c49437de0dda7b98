"""Telling which rows of a table changed, so that one new row does not blame all those below it."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence


def paired(
    old: Sequence[Hashable], new: Sequence[Hashable]
) -> Iterator[tuple[int | None, int | None]]:
    """The places of each row, then and now. None stands for a row that is new, or gone.

    It takes linear time, where difflib's is quadratic in a table with many changes.
    """
    surplus = Counter(old)
    surplus.subtract(new)
    then = now = 0
    while then < len(old) or now < len(new):
        gone = then < len(old) and surplus[old[then]] > 0
        fresh = now < len(new) and surplus[new[now]] < 0
        both_left = then < len(old) and now < len(new)
        if both_left and (gone == fresh or old[then] == new[now]):
            gone = fresh = True
        elif not both_left:
            gone, fresh = then < len(old), now < len(new)
        yield then if gone else None, now if fresh else None
        if gone:
            surplus[old[then]] -= 1
            then += 1
        if fresh:
            surplus[new[now]] += 1
            now += 1
