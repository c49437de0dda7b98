"""Comparing words, dates and numbers, however they are written.

A match is accepted with no second reader, so nothing here guesses. What can be read in two ways,
such as 01/02/2024 or 1.250, matches only the same characters.
"""

from signoff.values.matching import (
    alike,
    as_date,
    as_number,
    currency_of,
    same,
    stands_in,
    values_of,
)

__all__ = ["alike", "as_date", "as_number", "currency_of", "same", "stands_in", "values_of"]
