"""The `>>>` examples of a request, as tests. Unlike a model's tests, they cannot be mistaken."""

import ast
import doctest
import re
from contextlib import suppress

_END_OF_TEXT = re.compile(r"^\s*(\"\"\"|'''|```).*$", re.MULTILINE)


def as_tests(request: str) -> str:
    """Or "", if no example shows a value."""
    try:
        examples = doctest.DocTestParser().get_examples(_END_OF_TEXT.sub("", request))
    except ValueError:
        return ""
    lines = [line for example in examples for line in _lines(example)]
    if not any(line.startswith("assert") for line in lines):
        return ""
    return "\n    ".join(["def test_the_examples_of_the_request():", *lines]) + "\n"


def _lines(example: doctest.Example) -> list[str]:
    """An example that shows printed text or an error is left out."""
    with suppress(SyntaxError, ValueError):
        if not example.want:
            return ast.unparse(ast.parse(example.source)).splitlines()
        call = ast.unparse(ast.parse(example.source, mode="eval"))
        value = ast.literal_eval(example.want.strip())
        return [f"assert (got := ({call})) == {value!r}, f'It gave {{got!r}}.'"]
    return []
