from pathlib import Path

import pytest
from confined import needs_sandbox

from signoff import SignoffError, Team, Worker, load_team, run
from signoff.testing import ScriptedModel, call
from support import MET, cli, events, fanout, finds_nothing, items, write

REPORT = {"result": "2031", "evidence": [{"source": "doc1", "quote": "2031"}]}
SKILL = "---\nname: leases\ndescription: How we read a lease.\n---\nGive only the year.\n"


@pytest.fixture(autouse=True)
def skill():
    write("skills/leases/SKILL.md", SKILL)
    write("skills/leases/references/terms.md", "A term is ten years.")
    write("skills/leases/scripts/year.py", "print(2030 + 1)")
    write("skills/leases/.env", "KEY=made-up-hidden")
    write("skills/README.md", "made-up-outside")
    Path("skills/leases/link.md").symlink_to("../README.md")
    Path("skills/leases/env.md").symlink_to(".env")
    Path("skills/leases/up").symlink_to("..")


def results_of(*calls, **keys):
    model = ScriptedModel(work=[list(calls), REPORT])
    result = run("When?", items(1), team=fanout(Worker(skills="skills", **keys), model=model))
    assert result.status == "complete"
    return [one.text for one in model.requests[-1].messages if one.role == "tool"]


def prompt_with(**keys):
    model = ScriptedModel(work=[REPORT])
    run("When?", items(1), team=fanout(Worker(**keys), model=model))
    return "\n".join(one.text for one in model.requests[0].messages)


def test_a_skill_is_listed_and_its_body_is_a_recorded_call_that_can_be_quoted():
    quote = {"source": "call-1", "quote": "Give only the year."}
    report = REPORT | {"evidence": [*REPORT["evidence"], quote]}
    model = ScriptedModel(work=[call("load_skill", name="leases"), report])
    result = run("When?", items(1), team=fanout(Worker(job="Read.", skills="skills"), model=model))
    first, second = (" ".join(one.text for one in request.messages) for request in model.requests)
    assert "Read." in first and "- leases: How we read a lease." in first
    assert "Give only" not in first and "Give only the year." in second
    assert "references/terms.md, scripts/year.py." in second and "ten years" not in second
    assert "load_skill" in [one.name for one in events(result, "step_started")]
    assert result.status == "complete" and len(result.items[0].evidence) == 2


def test_a_worker_need_not_load_a_skill_or_quote_anything_because_it_has_one():
    model = ScriptedModel(work=[{"result": "Hello."}], judge=[MET], accept=[MET])
    team = Team(topology="pipeline", workers={"a": Worker(skills="skills")}, model=model)
    assert run("Greet me.", team=team).status == "complete"


def test_loading_a_skill_is_not_searching():
    work = [call("load_skill", name="leases"), {"nothing_found": True}]
    model = ScriptedModel(work=work, search=finds_nothing, accept=[MET])
    worker = Worker(skills="skills", tools=["web"], attempts=1)
    result = run("When?", team=Team(topology="pipeline", workers={"a": worker}, model=model))
    assert [one.verdict.code for one in events(result, "attempt_judged")] == ["not_searched"]


def test_only_the_skills_own_files_can_be_read():
    outside = ["../README.md", str(Path("skills/README.md").resolve()), "link.md", "up/README.md"]
    paths = ["./references/TERMS.md", *outside, ".env", "env.md"]
    good, *bad = results_of(*(call("read_skill_file", name="leases", path=one) for one in paths))
    assert "ten years" in good
    assert all("has no file" in one and "made-up" not in one for one in bad)


@needs_sandbox
def test_code_runs_a_skills_script_and_sees_nothing_else_of_the_folder():
    loaded, ran, seen, wrote = results_of(
        call("load_skill", name="leases"),
        call("run_shell", command="python /skills/leases/scripts/year.py"),
        call("run_shell", command="grep -R made-up /skills; echo searched"),
        call("run_shell", command="touch /skills/leases/new"),
        tools=["code"],
    )
    assert "/skills/leases/" in loaded and "2031" in ran
    assert "searched" in seen and "made-up" not in seen and "Read-only" in wrote


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + SKILL.replace("\n", "\r\n"),
        "\n" + SKILL.replace("name: leases", "name: Leases\nversion: 1.0\nhint: [a] [b]"),
        SKILL.replace("How we read a lease.", ">-\n  How we read\n  a lease."),
        SKILL.replace("a lease.", "a lease. Use when: asked\n  for a year."),
        SKILL.replace("\n---\nGive only the year.\n", "\n--- "),
    ],
    ids=["windows", "other keys", "folded", "colon", "no body"],
)
def test_a_skill_as_people_save_it_is_listed_the_same(text):
    Path("skills/leases/SKILL.md").write_bytes(text.encode())
    assert "\n- leases: How we read a lease." in prompt_with(skills=["skills/leases"])


def test_a_later_skill_replaces_one_of_its_name_and_one_for_people_only_is_left_out():
    write("ours/x/SKILL.md", SKILL.replace("How we", "How they"))
    manual = "name: deploy\ndisable-model-invocation: true"
    write("ours/deploy/SKILL.md", SKILL.replace("name: leases", manual))
    prompt = prompt_with(skills=["skills", "ours"])
    assert "How they" in prompt and "How we" not in prompt and "deploy" not in prompt
    assert "- deploy:" in prompt_with(skills="ours/deploy")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# Leases\n", "SKILL.md:1: put `name:` and `description:` first"),
        ("---\nname: a\n---\n", "SKILL.md:2: give the skill a `description`"),
        ("---\ndescription: b\nname: [a]\n---\n", "SKILL.md:3: give the skill a `name`"),
        ("---\ndescription: b\nname: '-'\n---\n", "SKILL.md:3: a name has letters or digits"),
        ('---\nname: a\ndescription: "b\n---\n', "SKILL.md:4: not valid YAML"),
        (f"---\nname: {'a' * 65}\ndescription: b\n---\n", "SKILL.md:2: its name may have 64"),
        (None, "there is no SKILL.md in"),
    ],
    ids=range(7),
)
def test_a_bad_skill_is_named_with_its_line(text, message):
    main = Path("skills/leases/SKILL.md")
    main.write_text(text) if text else main.unlink()
    with pytest.raises(SignoffError, match=f"team.yaml:3: workers.a.skills: .*{message}"):
        load_team(write("team.yaml", "workers:\n  a:\n    skills: skills\n"))


def test_check_lists_the_skills():
    write("team.yaml", "workers:\n  a:\n    skills: skills\n")
    assert "skills: leases" in cli("check", "--team", "team.yaml").stdout


def test_reuse_notices_a_change_to_any_file_of_a_skill(caplog):
    def calls(skills="skills", **keys):
        model = ScriptedModel(work=lambda _: REPORT)
        run("When?", items(1), team=fanout(Worker(skills=skills), model=model), **keys)
        return len(model.requests)

    assert (calls(), calls(reuse="r1")) == (1, 0)
    assert calls([], reuse="r1") == 1 and calls(reuse="r3") == 1
    write("skills/leases/references/terms.md", "A term is nine years.")
    assert calls(reuse="r1") == 1 and "skills" in caplog.text
