import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jsonschema
import pytest

import signoff
from signoff import SignoffError, load_team
from signoff.config.loader import team_schema
from support import items, write

WORK = """
def read(brief):
    item = brief.items[0]
    return {"result": "2031", "evidence": [{"source": item.id, "quote": item.text}]}

def is_a_year(report, brief):
    return report.result.isdigit()
"""


@pytest.fixture(autouse=True)
def work(isolated):
    write("work.py", WORK)


def refusal(text):
    with pytest.raises(SignoffError) as raised:
        load_team(write("team.yaml", text))
    assert "\n" not in str(raised.value)
    return str(raised.value)


def test_threads_that_load_one_team_all_get_its_file_whole():
    write("slow.py", f"import time\ntime.sleep(0.3)\n{WORK}")
    team = write("team.yaml", "topology: fanout\nworkers: {r: {python: 'slow.py:read'}}")
    with ThreadPoolExecutor(3) as threads:
        loaded = list(threads.map(load_team, [team] * 3))
    assert len({one.workers["r"].python for one in loaded}) == 1


def test_paths_are_relative_to_the_file_that_names_them():
    write("teams/inner/jobs.py", WORK)
    inner = (
        "topology: fanout\nworkers: {r: {python: 'jobs.py:read', checks: ['jobs.py:is_a_year']}}"
    )
    write("teams/inner/team.yaml", inner)
    outer = write("teams/outer.yaml", "topology: fanout\nworkers: {sub: {team: inner/team.yaml}}")
    assert signoff.run("When?", items(2), team=outer).status == "complete"


def test_defaults_and_aliases():
    text = "workers:\n  a: &usual {python: 'work.py:read'}\n  b: {<<: *usual, attempts: 1}"
    team = load_team(write("team.yaml", text))
    assert (team.topology, team.stalls, team.workers["a"].own_effects) == (
        "supervisor",
        2,
        "unsafe",
    )
    assert [worker.most_attempts for worker in team.workers.values()] == [3, 1]


@pytest.mark.parametrize(
    ("last_line", "said"),
    [
        ("    atempts: 2", "workers.reader.atempts: unknown key. Did you mean 'attempts'?"),
        ("    effects: non", "Did you mean 'none'?"),
        ("    labels: [untrustd]", "Did you mean 'untrusted'?"),
        ("    python: work.py:raed", "Did you mean 'read'?"),
        ("    python: wrok.py:read", "Did you mean 'work.py'?"),
        ("    python: read", "FILE.py:NAME"),
        ("    reviewer: raeder", "Did you mean 'reader'?"),
        ("    budget: {token: 5}", "Did you mean 'tokens'?"),
        ("    model: {name: m, max_token: 5}", "Did you mean 'max_tokens'?"),
        ("    tools: [{python: 'work.py:read', efects: none}]", "Did you mean 'effects'?"),
        ("    tools: ['work.py:raed']", "Did you mean 'read'?"),
        ("    result: {type: strng}", "not a JSON Schema"),
        ("    attempts: 0", "workers.reader.attempts"),
        ("    attempts: yes", "workers.reader.attempts"),
        ("    timeout: .nan", "workers.reader.timeout"),
        ("    stance: for", "topology: debate"),
        ("    team: gone.yaml", "no file gone.yaml"),
        ("    team: team.yaml", "includes itself"),
        ("    job: Again.", "duplicate key"),
        ("\tjob: x", "not valid YAML"),
        ("    model: !!python/name:os.getcwd ''", "not valid YAML"),
        ("  other:", "workers.other"),
        ("topolgy: fanout", "Did you mean 'topology'?"),
        ("topology: fan-out", "Did you mean 'fanout'?"),
        ("integrator: raeder", "Did you mean 'reader'?"),
        ("accept: [7]", "accept.0"),
        ("quorum: 2", "topology: fanout"),
    ],
)
def test_an_error_gives_the_file_the_line_and_the_fix(last_line, said):
    message = refusal(f"workers:\n  reader:\n    job: Read.\n{last_line}\n")
    assert message.startswith("team.yaml:4: ")
    assert said in message


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "workers"),
        ("- a", "workers"),
        ("topology: fanout", "workers: this key is required"),
        ("worker: {a: {}}", "Did you mean 'workers'?"),
        ("workers: {}", "workers"),
        ("workers: {a: {python: 'work.py:read', command: [cat]}}", "not both"),
        ("workers: {a: {calls: [b]}, b: {calls: [a]}}", "circle"),
        ("workers: {a: {reviewer: a}}", "its own work"),
        ("{workers: {a: {reviewer: b}, b: {}}, integrator: b}", "b already verifies a"),
        ("{workers: {a: {reviewer: b}, b: {}}, accept: [b]}", "b already verifies a"),
        ("{workers: {a: {}, b: {}}, integrator: b, accept: [b]}", "cannot check it"),
        ("{workers: {a: {checks: [&c 'work.py:is_a_year']}}, accept: [*c]}", "already verifies"),
        (
            "{workers: {a: {checks: [&c 'work.py:read']}, b: {python: *c}}, integrator: b}",
            "already verifies",
        ),
    ],
)
def test_an_unsound_team_is_refused(text, said):
    assert re.match(rf"team\.yaml:1: .*{re.escape(said)}", refusal(text))


def test_an_error_in_an_included_file_names_that_file():
    write("inner.yaml", "workers:\n  back: {team: team.yaml}")
    message = refusal("workers: {a: {team: inner.yaml}}")
    assert message.startswith("inner.yaml:2: ")
    assert "team.yaml → inner.yaml → team.yaml" in message


def test_python_that_fails_to_load_is_a_team_file_error():
    write("bad.py", "import no_such_module")
    assert "no_such_module" in refusal("workers: {a: {python: 'bad.py:read'}}")


ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("#" * 1_000_001, "1,000,000 characters"),
        (ALIASES, "200,000 values"),
        ("workers: &w {a: {team: {workers: *w}}}", "50 deep"),
        ("workers: " + "[" * 600 + "]" * 600, "50 deep"),
    ],
    ids=["long", "aliases", "an alias of itself", "deep"],
)
def test_a_file_has_limits(text, said):
    assert said in refusal(text)


@pytest.mark.parametrize(("width", "said"), [(1, "nested 16 deep"), (9, "10,000 workers")])
def test_inclusion_has_limits(width, said):
    depth = 17 if width == 1 else 6
    for level in range(depth):
        workers = ", ".join(f"w{n}: {{team: t{level + 1}.yaml}}" for n in range(width))
        write(f"t{level}.yaml", f"workers: {{{workers}}}")
    write(f"t{depth}.yaml", "workers: {last: {}}")
    assert said in refusal("workers: {first: {team: t0.yaml}}")


def test_the_published_schema_takes_a_good_file_and_refuses_a_misspelt_one():
    worker = {"python": "work.py:read", "checks": ["work.py:is_a_year"], "effects": "none"}
    others = {"sub": {"team": "other.yaml"}, "m": {"model": "a:b", "tools": ["work.py:read"]}}
    team = {"topology": "fanout", "budget": {"usd": 2}, "workers": {"reader": worker, **others}}
    jsonschema.validate(team, team_schema())
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(team | {"topolgy": "fanout"}, team_schema())


def test_a_commands_argument_may_be_a_whole_number_but_a_fraction_must_be_quoted():
    team = load_team(write("team.yaml", "workers: {a: {command: [sleep, 5]}}"))
    assert team.workers["a"].command == ["sleep", "5"]
    assert "string" in refusal("workers: {a: {command: [python, 3.10]}}")


def test_no_break_spaces_from_a_pasted_page_lay_out_a_file_as_plain_ones_do():
    text = "workers:~\n~~a:\n~ ~ job:~Add 5~kg.\n~~~~tools:\n~~~~-~{use:~web,~optional:~true}\n"
    Path("team.yaml").write_text(text.replace("~", "\u00a0"), "utf-8")
    worker = load_team("team.yaml").workers["a"]
    assert (worker.job, worker.tools[0].optional) == ("Add 5\u00a0kg.", True)
