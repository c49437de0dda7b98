"""The code in a model's reply. It is parsed here, and only ever run in the sandbox."""

import ast
import re

from signoff import Brief, Report

Function = ast.FunctionDef | ast.AsyncFunctionDef

_BLOCK = re.compile(r"(?ims)^```(?:python3?|py)? *\n(.*?)(?:^```|\Z)")


def code_in(reply: str) -> str:
    """The block that defines most, and of those the last. Others show a draft, a use or a test."""
    return _best_block(reply, r"^\s*(?:async )?def (?!test)")


def tests_in(reply: str) -> str:
    return _best_block(reply, r"^\s*(?:async )?def test")


def _best_block(reply: str, wanted: str) -> str:
    blocks: list[str] = _BLOCK.findall(reply) or [reply]
    best = max(reversed(blocks), key=lambda block: len(re.findall(wanted, block, re.MULTILINE)))
    return best.strip() + "\n"


def is_python(report: Report, brief: Brief) -> None:
    assert _parsed(code_in(report.result)).body, "The file is empty."


def is_a_test(report: Report, brief: Brief) -> None:
    tests = [
        ast.unparse(node)
        for node in ast.walk(_parsed(tests_in(report.result)))
        if isinstance(node, Function) and node.name.startswith("test")
    ]
    assert any("assert" in test for test in tests), "Write test_ functions that use assert."


def outline(code: str) -> str:
    """Signatures without bodies, so that the tests follow the request and not the code."""
    tree = ast.parse(code)
    tree.body = [node for node in tree.body if isinstance(node, Function | ast.ClassDef)]
    for node in ast.walk(tree):
        if isinstance(node, Function):
            node.body = [ast.Expr(ast.Constant(...))]
    return ast.unparse(tree)


def as_tests_of(modules: dict[str, str], tests: str) -> str:
    """The tests, importing what the modules define. Their own copy of any of it would be tested in
    its place, so it is taken out."""
    homes = {name: file for file, code in modules.items() for name in _defined(ast.parse(code))}
    tree = ast.parse(tests)
    tree.body = [node for node in tree.body if getattr(node, "name", None) not in homes]
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    imported = {node.name for node in ast.walk(tree) if isinstance(node, ast.alias)}
    imports = [
        f"from {homes[name].removesuffix('.py').replace('/', '.')} import {name}"
        for name in sorted(used.intersection(homes) - imported)
    ]
    return "\n".join([*imports, ast.unparse(tree), ""])


def _defined(tree: ast.Module) -> list[str]:
    return [node.name for node in tree.body if isinstance(node, Function | ast.ClassDef)]


def _parsed(code: str) -> ast.Module:
    try:
        return ast.parse(code)
    except (SyntaxError, ValueError) as error:
        raise AssertionError(f"That is not Python: {error}. Give one ```python block.") from None
