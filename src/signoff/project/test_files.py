"""Tells a project's tests, and their configuration, from the code that they test."""

import configparser
import json
import re
import tomllib
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any, Literal

Role = Literal["source", "test", "configuration"]

_TEST = re.compile(
    r"^(specs?|testing|fixtures|e2e)/"
    r"|(^|/)(tests?|test_?data|snapshots|__(tests|snapshots|mocks|fixtures)__)/"
    r"|(^|/)(test[_-][^/]*|tests?\.\w+)$"
    r"|([._-]tests?|\.spec)\.\w+$|\.(snap|golden)$"
)
_CONFIGURATION = re.compile(
    r"(^|/)("
    r"conftest\.py|\.?pytest\.(ini|toml)|tox\.ini|noxfile\.py|run_?tests\.\w+"
    r"|(jest|vitest|vite|ava)[.-](config|setup|workspace)\.\w+|setupTests\.\w+"
    r"|\.mocharc[^/]*|mocha\.opts|\.npmrc|\.cargo/config(\.toml)?"
    r"|[^/]*\.pth|[^/]*\.(dist|egg)-info/.*|node_modules/.*"
    r")$"
    # Python would load these in place of the test runner, or before it.
    r"|^(src/)?(_?pytest|pluggy|unittest|sitecustomize|usercustomize)(\.py$|/)"
)
_RUST_TEST = re.compile(
    rb"^#\[(?:cfg\(test\)|(?:\w+::)?test)\]\s*\n(?:#\[.*\n)*"
    rb"(?:.*[;}][ \t\r]*\n|(?s:.*?)^\};?[ \t\r]*(?:\n|\Z))",
    re.MULTILINE,
)
"""An item that is only for tests, as rustfmt lays it out."""
_EXAMPLE = re.compile(
    rb"""^[ \t]*(>>> .*(?:\n[ \t]*(?!>>>|\"\"\"|'''|```)\S.*)*|//[/!].*assert.*)""", re.MULTILINE
)
"""A Python doctest's example with its output, or an assertion in Rust's documentation."""


def role_of(path: str) -> Role:
    """By its name alone."""
    if _CONFIGURATION.search(path):
        return "configuration"
    return "test" if _TEST.search(path) else "source"


def is_a_manifest(path: str) -> bool:
    """Such a file is source, but for the part that `test_settings` gives."""
    return PurePosixPath(path).name in _SETTINGS


def test_settings(path: str, content: bytes) -> object:
    try:
        return _SETTINGS[PurePosixPath(path).name](content.decode("utf-8-sig"))
    except (ValueError, AttributeError, configparser.Error):
        return content


def _of_pyproject(text: str) -> object:
    return tomllib.loads(text).get("tool", {}).get("pytest")


def _of_setup_cfg(text: str) -> object:
    parser = configparser.RawConfigParser()
    parser.read_string(text)
    return dict(parser["tool:pytest"]) if "tool:pytest" in parser else None


def _of_package(text: str) -> object:
    package = json.loads(text or "{}")
    return [package.get(key) for key in ("scripts", "jest", "mocha", "ava", "vitest")]


def _of_cargo(text: str) -> object:
    manifest: dict[str, Any] = tomllib.loads(text)
    library = [manifest.get("lib", {}).get(key) for key in ("test", "doctest", "harness")]
    automatic = manifest.get("package", {}).get("autotests")
    return [library, automatic, manifest.get("test"), manifest.get("profile")]


_SETTINGS: dict[str, Callable[[str], object]] = {
    "pyproject.toml": _of_pyproject,
    "setup.cfg": _of_setup_cfg,
    "package.json": _of_package,
    "Cargo.toml": _of_cargo,
}


def examples_in(content: bytes) -> set[bytes]:
    return {b" ".join(example.split()) for example in _EXAMPLE.findall(content)}


def split_rust(content: bytes) -> tuple[bytes, bytes]:
    """A Rust file's code, and the tests that stand beside it."""
    return _RUST_TEST.sub(b"", content), b"\n".join(_RUST_TEST.findall(content))
