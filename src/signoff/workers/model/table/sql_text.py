"""Reads a query's text for what SQLite does not tell: which of its words can reach the output.

A figure in a condition only chooses rows. One in the output would come back as if code had worked
it out, so `SELECT 4242` must not run.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from signoff.checks.figures import claims_in

_TOKEN = re.compile(
    r"--[^\n]*|/\*.*?(?:\*/|\Z)|(?P<string>'(?:[^']|'')*')"
    r'|(?P<name>"(?:[^"]|"")*"|`(?:[^`]|``)*`|\[[^\]]*\]|[^\W\d][\w$]*)'
    r"|(?P<number>\.?\d[\w.]*)|(?P<sign><<|>>|->>?|[<>=!]+|\S)",
    re.DOTALL,
)
_CLAUSES = frozenset({"where", "on", "having", "by", "limit", "window", "when"})
_STARTS = frozenset({"select", "from", "where", "group", "having", "partition", "order"})
_COMPARISONS = frozenset({"=", "==", "!=", "<>", "<", "<=", ">", ">="})
_TESTS = _COMPARISONS | {"like", "glob", "between", "in", "is"}
_TAKE_POSITIONS = frozenset({"round", "substr", "substring", "lag", "lead", "nth_value"})
_FACTORS = frozenset({2, 3, 4, 7, 12, 24, 30, 52, 60, 100, 360, 365, 365.25, 1000, 10**6, 10**9})
_FORMAT = re.compile(r"%[-+,.\d]*[a-zA-Z]|^\$[.\[].*")


class Token(NamedTuple):
    kind: str
    text: str
    is_output: bool

    @property
    def word(self) -> str:
        """A name without its quotes, in lower case."""
        is_quoted = self.kind == "name" and self.text[0] in '"`['
        return (self.text[1:-1] if is_quoted else self.text).lower()


@dataclass(slots=True)
class _Level:
    """The inside of one pair of brackets, or of one CASE."""

    opener: str
    is_in_condition: bool
    part: Literal["output", "test", "clause"] = "output"
    """A test ends with its expression, and a clause only at the next SELECT."""

    def note(self, word: str) -> None:
        if word in ("select", "values", "then", "else"):
            self.part = "output"
        elif word in _CLAUSES or (word == "," and self.opener in _TAKE_POSITIONS):
            self.part = "clause"
        elif self.part != "clause" and word in (",", "from", "over", *_TESTS):
            self.part = "output" if word in (",", "from") else "test"


def tokens(sql: str) -> list[Token]:
    found, levels = list[Token](), [_Level("", is_in_condition=False)]
    for match in _TOKEN.finditer(sql):
        if not (kind := match.lastgroup):
            continue
        word, level = match[0].lower(), levels[-1]
        level.note(word)
        is_output = level.part == "output" and not level.is_in_condition
        if word in ("(", "case"):
            opener = found[-1].word if found and word == "(" else word
            levels.append(_Level(opener, is_in_condition=not is_output))
        elif word in (")", "end") and levels[1:]:
            levels.pop()
        found.append(Token(kind, match[0], is_output))
    return found


def with_strict_names(sql: str) -> str:
    """SQLite takes a misspelt "name" for a string, whose sum is 0. It does not so take a `name`."""

    def strict(match: re.Match[str]) -> str:
        is_quoted = match.lastgroup == "name" and match[0].startswith('"')
        return quoted(match[0][1:-1].replace('""', '"')) if is_quoted else match[0]

    return _TOKEN.sub(strict, sql)


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def is_operand(query: list[Token], first: int, last: int) -> bool:
    """Is the name that these tokens spell used in arithmetic?"""
    beside = (*query[max(0, first - 1) : first], *query[last + 1 : last + 2])
    is_keyword = query[last].text.lower() in ("end", "from")  # though a column has that name
    return not is_keyword and any(token.text in ("+", "-", "*", "/") for token in beside)


def joins(query: list[Token]) -> bool:
    """Has it a JOIN, or a comma between the tables of a FROM?"""
    clauses = [""]
    for word in (token.text.lower() for token in query):
        if word == "join" or (word == "," and clauses[-1] == "from"):
            return True
        if word == "(":
            clauses.append("from" if clauses[-1] == "from" else "")
        elif word == ")" and clauses[1:]:
            clauses.pop()
        elif word in _STARTS:
            clauses[-1] = word
    return False


def groups_or_filters(query: list[Token], column: str) -> bool:
    """Is the column in a condition or a GROUP BY, by name, alias or position?"""
    words = [token.word for token in query]
    places = [at for at, word in enumerate(words) if word == column]
    names = {column, *(words[at + 2] for at in places if words[at + 1 : at + 3][:-1] == ["as"])}
    positions = {str(_position(words, at)) for at in places if query[at].is_output}
    clause = ""
    for at, token in enumerate(query):
        clause = token.word if token.word in _STARTS else clause
        is_named = token.word in names and words[at + 1 : at + 4] != ["is", "not", "null"]
        if is_named and not token.is_output and clause != "order":
            return True
        if clause == "group" and token.word in positions and words[at - 1] in ("by", ","):
            return True
    return False


def _position(words: list[str], at: int) -> int:
    """Which term of its SELECT a word is in, from 1."""
    depth, commas = 0, 0
    for word in reversed(words[:at]):
        if word == "select" and not depth:
            break
        depth += (word == ")") - (word == "(")
        if depth < 0:  # the word is an argument, and the commas so far were its function's
            depth, commas = 0, 0
        commas += word == "," and not depth
    return commas + 1


def made_up(query: list[Token], is_known: Callable[[str], bool]) -> Iterator[str]:
    """The constants that can reach the output, apart from known figures and usual factors."""
    for at, token in enumerate(query):
        if token.is_output and token.kind == "string":
            text = _FORMAT.sub(" ", token.text[1:-1])
            if (claims_in(text) or re.search(r"\d", text)) and not is_known(text):
                yield token.text
        elif token.is_output and token.kind == "number":
            value = _value(token.text)
            if value in (0, 1) or (value in _FACTORS and _scales_something(query, at)):
                continue
            if value is None or not is_known(f"{value:f}".rstrip("0").rstrip(".")):
                yield token.text


def _value(number: str) -> float | None:
    try:
        return float(number)
    except ValueError:
        return None


def _scales_something(query: list[Token], at: int) -> bool:
    before, after = query[max(0, at - 1)], query[at + 1 : at + 3]
    leads = len(after) == 2 and after[0].text == "*" and after[1].kind != "number"
    return before.text in ("*", "/") or leads
