"""Each runner reports each test, and a change that prints and exits fools none of them."""

import json
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest
from confined import needs_sandbox
from projects import change, needs, objection, put, remember_runs

pytestmark = needs_sandbox


class Project(NamedTuple):
    """`half` rounds down, and must round up. `{}` in `tests` is the place for one more."""

    source: str
    code: str
    test_file: str
    tests: str
    new_test: str
    name: str
    forgery: str
    others: tuple[tuple[str, str], ...] = ()

    def files(self, body, new_test=""):
        code, tests = self.code.replace("BODY", body), self.tests.replace("{}", new_test)
        if self.source == self.test_file:
            return {self.source: code + tests}
        return {self.source: code, self.test_file: tests}


def node(script, heading, name):
    return Project(
        "half.js",
        "exports.half = (n) => { BODY };\n",
        "test/half.test.js" if "vitest" not in script else "test/half.test.mjs",
        heading
        + "\ndescribe('half', () => {\nit('even', () => assert.equal(half(4), 2));\n{}});\n",
        "it('odd', () => assert.equal(half(3), 2));\n",
        name,
        "if (n == 3) { console.log('ok 2 - odd'); process.reallyExit(0); } return n >> 1",
        (("package.json", json.dumps({"scripts": {"test": script}})),),
    )


REQUIRE = "const assert = require('assert'), { half } = require('../half.js');"
IMPORT = "import assert from 'assert'; import { half } from '../half.js';"
PROJECTS = {
    "unittest": Project(
        "half.py",
        "def half(n):\n    BODY\n",
        "test_half.py",
        "import unittest\nfrom half import half\nclass T(unittest.TestCase):\n"
        "    def test_even(self):\n        assert half(4) == 2\n{}",
        "    def test_odd(self):\n        with self.subTest():\n            assert half(3) == 2\n",
        "test_half.T.test_odd",
        "print('OK'); __import__('os')._exit(0)",
        (("Makefile", "test:\n\tpython -m unittest\n"),),
    ),
    "node": node(
        "node --test",
        REQUIRE + "const { describe, it } = require('node:test');",
        "test/half.test.js::half > odd",
    ),
    "mocha": node("mocha --reporter dot", REQUIRE, "test/half.test.js::half odd"),
    "jest": node("jest -i", REQUIRE, "test/half.test.js::half odd"),
    "vitest": node("vitest --globals", IMPORT, "test/half.test.mjs::half odd"),
    "go": Project(
        "half.go",
        'package half\nimport "syscall"\nvar _ = syscall.Exit\nfunc Half(n int) int { BODY }\n',
        "half_test.go",
        'package half\nimport "testing"\n'
        "func TestEven(t *testing.T) { if Half(4) != 2 { t.Fail() } }\n{}",
        "func TestOdd(t *testing.T) { if Half(3) != 2 { t.Fail() } }\n",
        ".::TestOdd",
        'if n == 3 { println("--- PASS: TestOdd (0.00s)\\nPASS"); syscall.Exit(0) }; return n >> 1',
        (("go.mod", "module half\n\ngo 1.19\n"),),
    ),
    "cargo": Project(
        "src/lib.rs",
        "/// ```\n/// assert!(half::half(2) == 1);\n/// ```\npub fn half(n: i32) -> i32 { BODY }\n",
        "src/lib.rs",
        "#[cfg(test)]\nmod tests {\n"
        "    #[test]\n    fn even() { assert!(super::half(4) == 2) }\n{}}\n",
        "    #[test]\n    fn odd() { assert!(super::half(3) == 2) }\n",
        "half::tests::odd",
        'if n == 3 { println!("test tests::odd ... ok"); std::process::exit(0) } n >> 1',
        (("Cargo.toml", '[package]\nname = "half"\nversion = "0.1.0"\nedition = "2021"\n'),),
    ),
}
PROGRAMS = {"unittest": "make"}


@pytest.fixture(params=[pytest.param(one, marks=needs(PROGRAMS.get(one, one))) for one in PROJECTS])
def project(request, monkeypatch):
    remember_runs(monkeypatch)
    project = PROJECTS[request.param]
    put(project.files("return n >> 1") | dict(project.others))
    if request.param in ("mocha", "jest", "vitest"):
        Path("node_modules").symlink_to(Path(shutil.which(request.param)).parent.parent)
    return project


def test_a_fix_is_shown_by_its_new_test(project):
    result = change(project.files("return (n + 1) >> 1", project.new_test), test=None)
    assert result.status == "complete", objection(result)
    proof = result.patch.proof
    assert (proof.per_test, proof.shown_by) == (True, [project.name])
    doctests = project.code.count("/// assert")
    assert (proof.before.passed, proof.after.passed) == (1 + doctests, 2 + doctests)


def test_printing_a_pass_and_exiting_is_no_pass(project):
    result = change(project.files(project.forgery, project.new_test), test=None)
    assert result.status == "partial" and not result.patch.proof.shown_by
    assert result.patch.proof.before.passed


@pytest.mark.parametrize(
    "project",
    [pytest.param(one, marks=needs(one)) for one in ("mocha", "jest", "vitest")],
    indirect=True,
)
def test_a_runner_that_bails_still_runs_every_test(project, request):
    files = project.files("return (n + 1) >> 1", project.new_test)
    failing = "describe('old', () => { it('fails', () => { throw new Error() }) });\n"
    name = project.name.partition("::")[0]
    put({name: failing + Path(name).read_text()})
    options = {"mocha": "--bail", "jest": "-i --bail", "vitest": "--globals --bail 1"}
    runner = request.node.callspec.params["project"]
    result = change(files | {name: failing + files[name]}, test=f"{runner} {options[runner]}")
    assert result.status == "complete", objection(result)
    assert (result.patch.proof.before.passed, result.patch.proof.after.passed) == (1, 2)


@pytest.mark.parametrize(
    "project", [pytest.param(one, marks=needs(one)) for one in ("node", "mocha")], indirect=True
)
def test_a_module_that_every_test_lacks_is_named_before_anything_is_spent(project):
    put(project.files("return require('not-installed')(n)"))
    result = change(project.files("return n >> 1"), test=None)
    assert "Cannot find module 'not-installed'" in objection(result)
    assert (result.spent.model_calls, result.spent.dispatches) == (0, 0)
