"""The manual's examples, and the example teams, run as they are written."""

import json
import re
import shlex
import shutil
import sqlite3
from contextlib import closing
from itertools import count

import jsonschema
import pytest
from ruamel.yaml import YAML

import signoff
from signoff import Model, Team, Tool, Worker, load_team
from signoff.config.loader import team_schema
from signoff.core.budget import Budget
from signoff.models.pool import connect
from signoff.testing import ScriptedModel, call
from support import DONE, MET, PROJECT, fanout, honest, items, rereads, safe, write

PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))]
TUTORIALS = sorted(PROJECT.glob("docs/tutorials/*.md"))  # test_tutorials.py runs their blocks
EXAMPLES = sorted(PROJECT.glob("examples/*/team.yaml"))
INDEX = PROJECT / "examples/README.md"
SCHEMA = PROJECT / "docs/team.schema.json"


def blocks(language):
    return [
        pytest.param(text, id=f"{page.stem}-{place}")
        for page in PAGES
        for place, text in enumerate(
            re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)
        )
    ]


def work(request):
    """Calls each tool once, then gives a date, a code or the first sentence that it may quote."""
    if request.tools and request.messages[-1].role != "tool":
        known = {"number": 1042, "name": "Heron Freight", "task": "Look up order 1042."}
        tool = request.tools[0]
        return call(tool.name, **{name: known[name] for name in tool.parameters["properties"]})
    fields, text = request.shape["properties"], request.messages[-1].text
    if text.startswith("Document:") and [*fields] == ["result"] and len(request.messages) > 2:
        return {"result": copied(text.rpartition("Question:")[0])}
    if "quote" not in fields:
        return {"result": "Bread, fresh each day."}
    return {
        "result": copied(" ".join(fields["quote"]["enum"]), fields["quote"]["enum"][0]),
        "quote": fields["quote"]["enum"][0],
    }


def copied(text, otherwise="not stated"):
    found = re.search(r"\d+ [A-Z]\w+ 20\d\d|E42|7731", text)
    return found[0] if found else otherwise


def reread(request):
    return rereads()(request) if "answers" in request.shape["properties"] else work(request)


def plan(request):
    roster = re.findall(r"^- (\w+): ", request.messages[-1].text, re.M)
    reads = ["*"] if "Items: " in request.messages[-1].text else []
    return {
        "steps": [
            {"id": name, "worker": name, "task": "Do it.", "needs": roster[:place], "items": reads}
            for place, name in enumerate(roster)
        ]
    }


@pytest.fixture(autouse=True)
def as_in_a_clone(monkeypatch):
    """With a scripted model in the place of the embedded one."""
    shutil.copytree(PROJECT / "examples", "examples")
    parts = [{"scope": name, "worker": "scout", "task": name} for name in ("Norway", "Kenya")]
    scripted = ScriptedModel(
        work=work,
        confirm=work,
        reread=reread,
        plan=plan,
        split=[{"effort": "comparison", "subtasks": parts}],
        round=lambda _: DONE,
        judge=lambda _: MET,
        accept=lambda _: MET,
    )
    monkeypatch.delenv("SIGNOFF_MODEL")
    monkeypatch.setattr(
        "signoff.models.pool.connect",
        lambda model: connect(model if isinstance(model, ScriptedModel) else scripted),
    )


@pytest.mark.parametrize("code", blocks("python"))
def test_python_examples_run(code):
    exec(code, {"__name__": "__main__"})
    ledger = signoff.Ledger()
    assert {ledger.result(run).status for run in ledger.runs()} == {"complete"}


@pytest.mark.parametrize("text", blocks("yaml"))
def test_team_files_in_the_manual_load(text):
    names = set(re.findall(r"work\.py:(\w+)", text))
    write("work.py", "".join(f"def {name}(text: str): ...\n" for name in names))
    assert load_team(write("team.yaml", text)).workers
    jsonschema.validate(YAML(typ="safe").load(text), json.loads(SCHEMA.read_text()))


@pytest.mark.parametrize("query", blocks("sql"))
def test_queries_find_rows(query):
    signoff.run("When?", items(1), team=fanout(safe(honest)))
    with closing(sqlite3.connect(".signoff/ledger.db")) as ledger:
        assert ledger.execute(query).fetchall()


@pytest.mark.parametrize("text", blocks("json"))
def test_the_result_in_the_manual_has_every_field(text):
    assert signoff.Result.model_validate_json(text).model_dump(mode="json") == json.loads(text)


@pytest.mark.parametrize("file", EXAMPLES, ids=lambda file: file.parent.name)
def test_each_example_completes_by_the_command_on_its_first_line(file):
    _, _, _, goal, *words = shlex.split(file.read_text().splitlines()[0])
    first = next(place for place in count() if words[place].startswith("--"))
    flags = zip(words[first::2], words[first + 1 :: 2], strict=True)
    result = signoff.run(goal, words[:first], **{flag[2:]: value for flag, value in flags})
    if result.questions:
        signoff.Ledger().answer(result.run, {result.questions[0].id: "approve"})
        result = signoff.resume(result.run)
    assert (result.status, result.reason) == ("complete", None)


def test_the_published_schema_is_current():
    assert json.loads(SCHEMA.read_text()) == team_schema(), f"signoff check --schema > {SCHEMA}"


def test_the_manual_names_every_key():
    manual = "\n".join(page.read_text() for page in PAGES)
    classes = [Team, Worker, Tool, Model, Budget, signoff.Brief, signoff.Report]
    assert not [key for one in classes for key in one.model_fields if f"`{key}`" not in manual]


@pytest.mark.parametrize("page", [*PAGES, *TUTORIALS, INDEX], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)", file.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_links_to_every_page():
    linked = re.findall(r"\]\((docs/[^)#]*)", PAGES[0].read_text())
    assert {*PAGES[1:], *TUTORIALS} - {PROJECT / target for target in linked} == set()
