"""Writes raised and lowered marks so that they cannot be read as part of a number."""

import re

_RAISED = str.maketrans("0123456789+-\u2212()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁽⁾")
_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_ORDINALS = ("st", "nd", "rd", "th", "e", "er", "re", "ème", "o")


def raised(mark: str, after: str) -> str:
    """`after` is the text that the mark follows. Gives `1,200³`, `900^a` and `1st`."""
    if re.fullmatch(r"[\d+\-\u2212(),* ]+", mark):
        return mark.translate(_RAISED)
    if after.strip() and any(map(str.isdecimal, mark)):
        return f"^{mark}"
    merges = after[-1:].isdecimal() and mark[:1].isalnum()
    return f"^{mark}" if merges and mark.rstrip(" .,").lower() not in _ORDINALS else mark


def lowered(mark: str) -> str:
    return mark.translate(_LOWERED)
