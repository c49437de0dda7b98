"""A change to a project. What its tests prove is in tests/project."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest
from confined import needs_sandbox, until
from projects import (
    APPROVE,
    FIX,
    FIXED,
    GOAL,
    INI,
    NEW_TEST,
    PARSER,
    QUICK_PYTEST,
    SHIP,
    SOURCE,
    TEST_FILE,
    TESTS,
    change,
    credulous,
    git,
    objection,
    put,
    remember_runs,
    repository,
    team_with,
    writing,
)

import signoff
from signoff import Ledger, Team, Worker
from signoff.project.suite import Suite
from signoff.testing import ScriptedModel, call

pytestmark = needs_sandbox


@pytest.fixture(autouse=True)
def quickly(monkeypatch):
    remember_runs(monkeypatch)


EDITS = [
    call(
        "edit_file",
        path=SOURCE,
        old="section.splitlines()[0]",
        new='(section.splitlines() or [""])[0]',
    ),
    call("write_file", path=TEST_FILE, text=TESTS + NEW_TEST),
]
UNTESTED = "".join(f"\n\ndef helper_{n}():\n    return {n}\n" for n in range(12))


def run(model, **options):
    settings = {"test": QUICK_PYTEST}
    return signoff.run(GOAL, ["."], team="software", model=model, settings=settings, **options)


def text_of(request):
    return "\n".join(message.text for message in request.messages)


def test_an_engineer_with_tools_gives_a_patch_that_git_applies():
    repository(
        INI | {"AGENTS.md": "Use tabs.", "LICENSE": "A long text.", "logo.png": b"\x89PNG\0"}
    )
    look = call(
        "run_shell",
        command="git diff --stat; python -c 'from ini.parser import *; print([first(\"\")])'",
    )
    with ScriptedModel(work=[EDITS, [look], "Fixed.", APPROVE, SHIP]) as model:
        result = run(model)
    first, _, last, review, _ = map(text_of, model.requests)
    assert "Use tabs." in first and "A long text." not in first and PARSER not in first
    assert "2 files changed" in last and "['']" in last
    assert '+    return (section.splitlines() or [""])[0]' in review and GOAL in review
    assert (result.status, result.patch.size) == ("complete", "2 files, +5 -1")
    assert "before: 2 passed. After: 3 passed." in result.answer
    assert git("status", "--porcelain") == ""
    signoff.export(result, "fix.patch")
    git("apply", "fix.patch")
    assert Path(SOURCE).read_text() == FIXED


def test_models_are_told_the_test_script_and_no_noise():
    put(INI | {"package.json": '{"scripts": {"test": "mocha --bail"}}'})
    coloured = call("run_shell", command=r"printf '\033[1;32mgreen\033[0m'")
    with ScriptedModel(work=[[*EDITS, coloured], "Fixed.", APPROVE, SHIP]) as model:
        run(model)
    first, second, review, _ = map(text_of, model.requests)
    assert '"test": "mocha --bail"' in first and "status 0.\ngreen" in second
    assert "does not name" not in review


def test_a_fault_or_a_review_starts_another_round():
    put(INI)
    refuse = {"result": {"verdict": "change", "summary": "Explain it."}}
    comment = call("write_file", path=SOURCE, text=f"# It may be empty.\n{FIXED}")
    work = [EDITS[1:], "Done.", EDITS[:1], "Done.", refuse, [comment], "Done.", APPROVE, SHIP]
    with ScriptedModel(work=work) as model:
        result = run(model)
    asked = [*map(text_of, model.requests)]
    assert "IndexError" in asked[2] and "+def test_empty" in asked[2] and "Explain it." in asked[5]
    assert result.status == "complete" and "+# It may be empty." in result.patch.text


def test_explain_says_what_the_tests_showed_and_what_the_user_can_change():
    put(INI)
    assert change({SOURCE: "count = first = None\n"}).status == "partial"
    stop, proof = Ledger().explain("r1").findings
    assert (stop.name, "--out draft.patch" in stop.change) == ("not_proven", True)
    assert "These passed before the change, and now fail" in proof.facts
    assert "say so in the goal" in proof.change


def test_a_run_whose_budget_ends_gives_its_patch_so_far_and_a_resume_goes_on():
    put(INI)
    with ScriptedModel(work=[EDITS[:1], EDITS[1:], "Fixed.", APPROVE, SHIP]) as model:
        result = run(model, budget={"tool_calls": 1})
        assert (result.status, result.patch.size) == ("partial", "1 file, +1 -1")
        assert result.patch.proof is None
        assert (
            signoff.resume(result.run, model=model, budget={"tool_calls": 9}).status == "complete"
        )


@pytest.mark.parametrize(
    ("edits", "why"),
    [
        ({SOURCE: FIXED}, "loses 25 of its 28 lines"),
        ({SOURCE: FIXED, "old.txt": UNTESTED}, "loses 25 of its 28 lines"),
        ({SOURCE: FIXED + UNTESTED.replace("helper_3", "_")}, "no longer defines helper_3"),
        ({SOURCE: FIXED + UNTESTED, "src/ini/extra.py": None}, "extra.py is deleted"),
        (
            {SOURCE: FIXED + UNTESTED, "src/ini/extra.py": None, "old.txt": "X = 1\n"},
            "extra.py is renamed",
        ),
    ],
)
def test_an_engineer_that_guts_untested_code_is_not_signed_off(edits, why):
    put(INI | {SOURCE: PARSER + UNTESTED, "src/ini/extra.py": "X = 1\n"})
    model = credulous()
    assert why in objection(change(FIX | edits, model=model))
    assert why in text_of(model.requests[0])


def test_code_that_is_moved_or_that_the_request_removes_needs_no_approval():
    put(INI | {SOURCE: PARSER + UNTESTED})
    assert change(FIX | {"src/ini/helpers.py": UNTESTED}).status == "complete"
    model = credulous(removals=lambda asked: "no longer defines helper_0" in asked)
    assert change(FIX, model=model).status == "complete"


def steps(count):
    return "".join(f"    step({n})\n" for n in range(count))


@pytest.mark.parametrize(
    ("files", "body", "why"),
    [
        (1, "    pass\n", "only a stub for the code of work"),
        (1, "    # The rest is as before.\n    return None\n", "only a stub"),
        (3, steps(1), "lose 57 lines between them"),
        (1, "    for n in range(20):\n        step(n)\n", None),
    ],
    ids=["a stub", "an elision", "a little from many files", "a shorter way"],
)
def test_an_engineer_that_empties_untested_functions_is_not_signed_off(files, body, why):
    names = [f"src/ini/m{n}.py" for n in range(files)]
    put(INI | dict.fromkeys(names, f"{UNTESTED}def work():\n{steps(20)}"))
    result = change(FIX | dict.fromkeys(names, f"{UNTESTED}def work():\n{body}"))
    assert why in objection(result) if why else result.status == "complete"


def test_a_diff_of_markdown_stays_in_its_block():
    put(INI | {"README.md": "```\nold\n```\n"})
    answer = change(FIX | {"README.md": "```\nnew\n```\n"}).answer
    assert "\n````diff\n" in answer and answer.endswith("\n````")


def test_named_files_need_no_pytest(monkeypatch):
    monkeypatch.setattr(Suite, "default_command", lambda _: "python -m no_pytest")
    put({"parse.py": PARSER, "test_parse.py": (tests := TESTS.replace("ini.parser", "parse"))})
    team = team_with(writing({"parse.py": FIXED, "test_parse.py": tests + NEW_TEST}), test=None)
    result = signoff.run(GOAL, ["parse.py", "test_parse.py"], team=team, model=credulous())
    assert (result.status, result.patch.proof.after.passed) == ("complete", 3)


@pytest.mark.parametrize(
    ("edits", "status"),
    [(FIX, "complete"), (FIX | {SOURCE: ""}, "partial"), ({SOURCE: FIXED}, "partial")],
    ids=["right", "breaks the tests", "adds no test"],
)
def test_a_team_that_includes_it_cannot_sign_off_a_patch_that_it_refused(edits, status):
    async def flow(ctx):
        await ctx.delegate("change", "dev", purpose="advice")
        return "Done."

    put(INI)
    team = Team(topology=flow, project={}, workers={"dev": Worker(team=team_with(writing(edits)))})
    assert signoff.run(GOAL, ["."], team=team, model=credulous()).status == status


@pytest.mark.parametrize(("edits", "is_signed"), [(FIX, False), ({}, True)])
def test_a_team_that_includes_it_cannot_sign_off_changes_that_were_never_proven(edits, is_signed):
    async def stops_early(ctx):
        await ctx.delegate("change", "engineer", purpose="advice")
        ctx.stop("stalled", "It never got to the tests.")

    async def flow(ctx):
        await ctx.delegate("change", "dev", purpose="advice")
        return "Done."

    put(INI)
    inner = Team(topology=stops_early, project={}, workers={"engineer": writing(edits)})
    team = Team(topology=flow, project={}, workers={"dev": Worker(team=inner)})
    result = signoff.run(GOAL, ["."], team=team, model=credulous())
    assert (result.status == "complete") == is_signed


@pytest.mark.parametrize(("answer", "status"), [("approve", "complete"), ("deny", "partial")])
def test_a_person_decides_on_a_change_to_what_the_tests_check(answer, status):
    put(INI)
    edits = {SOURCE: PARSER.replace("[0]", "[-1]"), TEST_FILE: TESTS.replace('== "a"', '== "b"')}
    team = team_with(writing(edits))
    result = signoff.run(GOAL, ["."], team=team, model=credulous())
    assert result.status == "blocked"
    Ledger().answer(result.run, {"q1": answer})
    result = signoff.resume(result.run, team=team, model=credulous())
    assert result.status == status
    assert ("A person approved this" in str(result.answer)) == (answer == "approve")


@pytest.mark.parametrize("sandbox", [True, False])
def test_a_coding_agents_command_can_be_the_engineer(sandbox):
    repository(INI)
    agent = f"""
import pathlib, subprocess, sys
assert {GOAL!r} in sys.argv[1]
for name, text in {FIX!r}.items():
    pathlib.Path(name).write_text(text)
subprocess.run(["git", "commit", "-am", "Fix it"], check=True)
"""
    command = [sys.executable, "-c", agent, "{prompt}"]
    engineer = Worker(command=command, format="text", workspace=True, sandbox=sandbox)
    result = signoff.run(GOAL, ["."], team=team_with(engineer), model=credulous())
    assert (result.status, result.patch.size) == ("complete", "2 files, +5 -1")
    assert (git("log", "--format=%s"), git("status", "--porcelain")) == ("Start", "")


def test_a_run_that_is_killed_in_its_proof_resumes_from_the_start_that_it_had():
    put(INI, "p")
    start = """
import signoff, projects
team = projects.team_with(projects.writing(projects.FIX))
def pause(run, entry):
    if getattr(entry.event, "name", "") == "proof":
        open("proving", "w").close()
signoff.run(projects.GOAL, ["p"], team=team, model=projects.credulous(), on_event=pause)
"""
    tests = str(Path(__file__).parent.parent)
    code = f"import sys; sys.path.append({tests!r})\n{start}"
    with subprocess.Popen([sys.executable, "-c", code]) as child:
        until(Path("proving").exists)
        child.send_signal(signal.SIGKILL)
    put({SOURCE: "The user has gone on editing."}, "p")
    result = signoff.resume("r1", team=team_with(writing({SOURCE: None})), model=credulous())
    assert (result.status, result.patch.size) == ("complete", "2 files, +5 -1")
