"""What a check's return value means. The checks are made by `exec`, so they have no source file."""

import asyncio
import cProfile
import functools
import re
import sys
from contextlib import nullcontext
from textwrap import indent

import pytest

import signoff
from signoff import Item, Team, Worker

GOOD, BAD = "in 2027", "banana"
COMPUTED = "computed None"

BODIES = {
    "if year(text):\n    return True": COMPUTED,
    "assert year(text), 'No year.'": "No year.",
    "if year(text):\n  return\nreturn False": "failed.",
    "if not year(text):\n  return 'No year.'\nreturn None": "No year.",
    "return 'No year.' if not year(text) else None": "No year.",
    "return None if year(text) else 'No {}.'.format('year')": "No year.",
    "return None if year(text) else year(text)": COMPUTED,
    "with nullcontext():\n  return year(text) if text == BAD else None": COMPUTED,
    "with nullcontext():\n  return None if year(text) else f'No year in {text}.'": "No year in",
    "for _ in text:\n  return None if year(text) else year(text)": COMPUTED,
    "for _ in text:\n  if year(text):\n    return None\nreturn year(text)": COMPUTED,
    "try:\n  int(text[3:])\nexcept ValueError as error:\n  return str(error)": "invalid literal",
    "try:\n  1 / 0\nexcept Exception as e:\n  return None if year(text) else 'No.'": "No.",
    "return year(text)": COMPUTED,
    "found = year(text)\nreturn found": COMPUTED,
    "found = None\nif year(text):\n  found = True\nreturn found": COMPUTED,
    "return year(text) or None": COMPUTED,
    "return year(text) and True": COMPUTED,
    "return {GOOD: True}.get(text)": COMPUTED,
    "return parse(text)": COMPUTED,
    "if text == GOOD:\n  return\nreturn year(text)": COMPUTED,
    "if text != GOOD:\n  return year(text)": COMPUTED,
    "if text == GOOD: return None\ntry:\n  return year(text)\nfinally:\n  str(None)": COMPUTED,
    "with nullcontext():\n  if text == BAD:\n    return year(text)": COMPUTED,
}


def year(text):
    return re.search(r"20\d\d", text)


def parse(text):
    """A helper's literal None means "not found"."""
    return True if year(text) else None


def made(body, head="def check(report, brief):"):
    names = {"year": year, "parse": parse, "nullcontext": nullcontext, "GOOD": GOOD, "BAD": BAD}
    pause = "await asyncio.sleep(0)\n" if head.startswith("async") else ""
    source = f"import asyncio\n{head}\n" + indent(f"{pause}text = report.result\n{body}", "  ")
    exec(source, names)
    return names["check"]


def forwarding(function):
    def wrapper(*arguments, **options):
        return function(*arguments, **options)

    return wrapper


def logging(function):
    @functools.wraps(function)
    def wrapper(report, brief):
        verdict = None
        try:
            verdict = function(report.model_copy(), brief)
        finally:
            [].append(verdict)
        return verdict

    return wrapper


def awaiting(function):
    async def wrapper(*arguments):
        async with asyncio.timeout(None):
            return await function(*arguments)

    return wrapper


class Decorator:
    def __init__(self, function):
        self.function = function

    def __call__(self, report, brief):
        return self.function(report, brief)


METHOD, ASYNC = "def check(self, report, brief):", "async def check(report, brief):"
FORMS = {
    "function": made,
    "async": lambda body: made(body, ASYNC),
    "method": lambda body: type("Rules", (), {"check": made(body, METHOD)})().check,
    "object": lambda body: type("Rule", (), {"__call__": made(body, METHOD)})(),
    "async object": lambda body: type("Rule", (), {"__call__": made(body, f"async {METHOD}")})(),
    "decorated method": lambda body: type("R", (), {"__call__": forwarding(made(body, METHOD))})(),
    "partial": lambda body: functools.partial(made(body, METHOD), "self"),
    "decorated": lambda body: forwarding(made(body)),
    "decorated with wraps": lambda body: logging(made(body)),
    "decorated thrice": lambda body: forwarding(forwarding(logging(made(body)))),
    "decorated by a class": lambda body: Decorator(made(body)),
    "async, decorated": lambda body: awaiting(made(body, ASYNC)),
    "async, decorated by a plain function": lambda body: forwarding(made(body, ASYNC)),
}


def echo(brief):
    return {"result": brief.items[0].text}


def reasons(check, texts=(GOOD, BAD)):
    """For each text, why the check rejected it, or None."""
    worker = Worker(python=echo, effects="none", attempts=1, checks=[check])
    items = [Item(id=f"row{place}", text=text) for place, text in enumerate(texts)]
    result = signoff.run("When?", items, team=Team(topology="fanout", workers={"echo": worker}))
    return [None if one.status == "accepted" else one.reason for one in result.items]


@pytest.mark.parametrize("form", FORMS)
def test_none_passes_only_where_the_author_wrote_it(form):
    checks = {body: FORMS[form](body) for body in BODIES}
    workers = {
        f"w{place}": Worker(python=echo, effects="none", attempts=1, checks=[check])
        for place, check in enumerate(checks.values())
    }
    items = [Item(id=f"{name}-{text[0]}", text=text) for name in workers for text in (GOOD, BAD)]
    team = Team(topology="fanout", workers=workers, route={f"{name}-*": name for name in workers})
    found = {one.id: one for one in signoff.run("When?", items, team=team).items}
    for name, (body, feedback) in zip(workers, BODIES.items(), strict=True):
        good, bad = found[f"{name}-i"], found[f"{name}-b"]
        assert (good.status, bad.status) == ("accepted", "missing"), body
        assert feedback in bad.reason, body


def holding(helper):
    def check(report, brief):
        return helper(report.result)

    return check


def and_a_year(function):
    @functools.wraps(function)
    def wrapper(report, brief):
        function(report, brief)
        return year(report.result)

    return wrapper


@pytest.mark.parametrize(
    ("check", "feedback"),
    [
        (lambda report, _: year(report.result), COMPUTED),
        (lambda report, _: None if year(report.result) else "No year.", "No year."),
        (holding(parse), COMPUTED),
        (and_a_year(made("assert text")), COMPUTED),
    ],
)
def test_a_lambda_or_a_wrapper_cannot_borrow_a_pass(check, feedback):
    good, bad = reasons(check)
    assert good is None
    assert feedback in bad


@pytest.mark.parametrize(
    "body",
    [
        "yield False",
        "return (False for _ in text)",
        "return ValueError('No year.')",
        "return False, 'No year.'",
        "return ['No year.']",
        "return []",
        "return {'ok': False}",
        "return ''",
        "return text.find('2027')",
        "return len(['No year.'])",
        "return 0",
        "return 0.1",
        "return text.isdigit",
        "return object()",
    ],
)
def test_an_unclear_verdict_rejects_and_says_what_to_return(body):
    (reason,) = reasons(made(body), [BAD])
    assert "gave no clear verdict" in reason
    assert "must return True to pass" in reason


def test_an_object_that_defines_its_truth_is_believed():
    good, bad = reasons(made("return type('Ok', (), {'__bool__': lambda _: text == GOOD})()"))
    assert good is None
    assert "The check check failed." in bad


@pytest.mark.parametrize(
    ("check", "feedback"),
    [(lambda draft: year(draft.answer), COMPUTED), (lambda _: "No year.", "No year.")],
)
def test_a_root_check_is_read_the_same_way(check, feedback):
    async def flow(ctx):
        return BAD

    workers = {"echo": Worker(python=echo, effects="none")}
    result = signoff.run("When?", team=Team(topology=flow, workers=workers, accept=[check]))
    assert result.stop_reason == "root_check_failed"
    assert feedback in result.reason


MIXED = "if text == GOOD:\n  return\nreturn year(text)"


@pytest.mark.parametrize("form", ["function", "async, decorated"])
def test_checks_that_run_at_once_keep_their_own_verdicts(form):
    found = reasons(FORMS[form](MIXED), [GOOD, BAD] * 40)
    assert [reason is None for reason in found] == [True, False] * 40


@pytest.mark.parametrize(
    "body", [MIXED, "with nullcontext():\n  return (None if year(text)\n else year(text))"]
)
def test_a_debugger_and_a_profiler_go_on_working(body):
    check, lines, tracer = made(body, ASYNC), set(), sys.gettrace()

    def trace(frame, event, _):
        if frame.f_code is check.__code__:
            assert event != "opcode"
            lines.add(frame.f_lineno)
            return trace
        return None

    with cProfile.Profile():
        profiler = sys.getprofile()
        sys.settrace(trace)
        try:
            good, bad = reasons(check)
        finally:
            sys.settrace(tracer)
        assert sys.getprofile() is profiler
    assert (good, COMPUTED in bad) == (None, True)
    assert {6, 7} <= lines
