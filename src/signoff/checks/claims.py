"""A cell while it is being checked."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from signoff.core.cells import RESULT, Column, Support, is_empty
from signoff.core.contract import Evidence
from signoff.core.failures import Code, Failure

_YES_OR_NO = re.compile(r"\W*(yes|no|true|false|none|n/a|unknown)\W*", re.IGNORECASE)


class Quote(NamedTuple):
    """A true quote."""

    evidence: Evidence
    sentence: str
    """Its words, with those around them."""
    as_given: str = ""
    """As the worker typed it."""


@dataclass(slots=True)
class Claim:
    """It is undecided until it has a `support` or a `failure`."""

    column: Column
    value: Any
    quotes: list[Quote] = field(default_factory=list)
    """Those that name its field, then those that name none."""
    has_own_quote: bool = False
    support: Support | None = None
    failure: Failure | None = None
    note: str = ""
    is_settled: bool = False
    """A person stands behind it, or it was accepted before. No model looks at it again."""

    @property
    def question(self) -> str:
        """What it answers, for a model that has been told the task."""
        column = self.column
        return column.ask or ("The task above." if column.name == RESULT else column.name)

    @property
    def is_undecided(self) -> bool:
        return not (self.support or self.failure)

    @property
    def says_nothing(self) -> bool:
        """It is empty or, with no quote, is a false or what its type demands in place of null."""
        value, column = self.value, self.column
        is_blank = value is False or value == column.blank or not (value or column.may_be_null)
        return is_empty(value) or (is_blank and not self.has_own_quote)

    def reject(self, code: Code, why: str, detail: str = "") -> None:
        if earlier := self.failure:
            code, why, detail = (
                earlier.code,
                f"{earlier.text} {why}",
                f"{earlier.in_full} {detail or why}",
            )
        self.failure = Failure(code, why, detail)


class Entry(NamedTuple):
    """A cell's value, or one entry of a list, with the quotes that may support it."""

    value: Any
    quotes: Sequence[Quote]


def is_yes_or_no(value: Any) -> bool:
    return isinstance(value, bool) or bool(isinstance(value, str) and _YES_OR_NO.fullmatch(value))
