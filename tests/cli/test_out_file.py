"""`--out` never takes the place of a file that is worth more than the result."""

import json
import shlex
from pathlib import Path

import pytest

import signoff
from signoff import Item, Tool, Worker
from signoff.api.start import PreparedRun
from signoff.cli import out_file
from signoff.core.errors import UsageError
from signoff.outputs.export import KINDS
from signoff.testing import ScriptedModel, call
from support import cli, completion, fanout, honest, items, model_server, safe, write

REPORT = {"result": "2031", "evidence": [{"source": "doc1", "quote": "ends in 2031"}]}
MINE = "Write plainly."


def accepting(count, of=3):
    """A run in which so many of the items are accepted. One result is very long."""

    def read(brief):
        number = int(brief.items[0].id[3:])
        result = 'a "b",\n' + "c" * 140_000 * (number == 1)
        return honest(brief) | ({"result": result} if number <= count else {"evidence": []})

    return signoff.run("When?", items(of), team=fanout(safe(read)))


def out(result, name):
    out_file.write(result, name, ".signoff/ledger.db")


@pytest.mark.parametrize("kind", KINDS)
def test_an_earlier_result_gives_way_only_to_one_that_is_as_good(kind):
    file, ever_better = Path(f"out.{kind}"), [accepting(count) for count in range(4)]
    for place, result in enumerate(ever_better):
        out(result, file.name)
        out(result, file.name)
        kept = file.read_bytes()
        for worse in ever_better[:place]:
            with pytest.raises(UsageError, match="it holds an earlier result"):
                out(worse, file.name)
        assert file.read_bytes() == kept
    out(accepting(1, of=1), file.name)
    assert file.read_bytes() != kept


def test_another_file_gives_way_only_to_a_signed_off_result():
    write("notes.md", MINE)
    with pytest.raises(UsageError, match="this result is not signed off"):
        out(accepting(2), "notes.md")
    out(accepting(3), "notes.md")
    out(accepting(0), write("empty.md", ""))
    assert Path("notes.md").read_text().startswith("# Signed off")


def test_a_refused_key_keeps_the_earlier_result_and_the_hint_writes_the_new_one():
    write("doc1", "It ends in 2031.")
    signoff.export(signoff.run("When?", "doc1", team=fanout(safe(honest)), ledger="l.db"), "a.csv")
    good = Path("a.csv").read_bytes()
    with model_server(lambda _: (401, {}, {})) as server:
        model = ["--model=m", "--base-url", server.url]
        failed = cli("run", "When?", "doc1", *model, "--out=a.csv", "--ledger=l.db")
    assert (failed.returncode, Path("a.csv").read_bytes()) == (1, good)
    assert cli(*shlex.split(failed.stderr.splitlines()[-1])[1:]).returncode == 0
    assert "failed" in Path("a-r2.csv").read_text()


@pytest.fixture
def nested():
    write("team.yaml", "topology: fanout\nworkers: {inner: {team: in/inner.json}}")
    inner = {
        "topology": "fanout",
        "settings": {"guide": {"kind": "document"}, "tone": {"kind": "document", "value": "t.md"}},
        "workers": {"r": {"python": "work.py:read", "effects": "none", "job": "${guide} ${tone}"}},
    }
    write("in/inner.json", json.dumps(inner))
    write("in/work.py", "from .helper import read")
    write("in/helper.py", "from support import honest as read\nRATES = 'in/the rates.csv'")
    for name in ("STYLE.md", "in/t.md", "in/the rates.csv", "doc.md"):
        write(name, f"{MINE} {name}")
    Path("link.md").symlink_to("STYLE.md")
    return {"team": "team.yaml", "settings": {"guide": "STYLE.md"}}


USED = ["STYLE.md", "link.md", "in/t.md", "in/inner.json", "in/the rates.csv", "doc.md"]


@pytest.mark.parametrize("name", USED)
def test_what_the_team_is_made_of_is_refused_before_the_run_and_after_it(nested, name):
    before = Path(name).read_bytes()
    with pytest.raises(UsageError, match="Choose another name"):
        out_file.check(name, PreparedRun.of("When?", "doc.md", nested))
    result = signoff.run("When?", "doc.md", **nested)
    with pytest.raises(UsageError, match="Choose another name"):
        out_file.check_for(name, ".signoff/ledger.db", result.run)
    with pytest.raises(UsageError, match="signoff show r1 --out"):
        out(result, name)
    assert (result.status, Path(name).read_bytes()) == ("complete", before)


def test_a_receipt_spares_code_ledgers_and_a_document_that_was_edited_since(nested):
    result = signoff.run("When?", "doc.md", **nested)
    signoff.run("When?", "doc.md", **nested, ledger="other.db")
    write("STYLE.md", "Write well.")
    ours = [".signoff/ledger.db-wal", ".signoff/ledger.db-locks/new", "other.db"]
    for name in ("team.yaml", "in/work.py", "in/helper.py", "STYLE.md", *ours):
        with pytest.raises(UsageError, match="Choose another name"):
            signoff.write_receipt(result.run, name)


def test_a_receipt_does_not_replace_that_of_a_better_run():
    signoff.write_receipt(accepting(3).run, "receipt.json")
    refused = cli("receipt", accepting(2).run, "--out=receipt.json")
    assert (refused.returncode, "which is signed off" in refused.stderr) == (2, True)
    assert json.loads(Path("receipt.json").read_text())["run"] == "r1"


def using(tools, *calls):
    model = ScriptedModel(work=[*calls, REPORT])
    return signoff.run("When?", items(1), team=fanout(Worker(model=model, tools=tools)))


def test_a_file_that_a_tool_may_have_read_is_kept():
    def notes():
        """Gives the notes."""
        return Path("notes.md").read_text()

    write("notes.md", MINE)
    with pytest.raises(UsageError, match="the tool notes may have used it"):
        out(using([Tool(python=notes, effects="none")], call("notes")), "notes.md")
    assert Path("notes.md").read_text() == MINE


def test_an_earlier_result_is_kept_only_if_a_tool_was_given_it():
    kit = [{"use": "files", "read": "."}]
    out(accepting(3), "last.md")
    out(using(kit, call("list_files"), call("write_file", path="last.md", text="x")), "last.md")
    with pytest.raises(UsageError, match="the run gave it to the tool read_file"):
        out(using(kit, call("read_file", path="last.md")), "last.md")


def test_a_file_that_the_run_wrote_is_kept():
    def keen(brief):
        write("made.md", MINE)
        return honest(brief)

    result = signoff.run("When?", [Item(id="a", text="Soon.")], team=fanout(safe(keen)))
    with pytest.raises(UsageError, match="it has changed since the run began"):
        out(result, "made.md")


def test_an_eval_spares_its_tasks_files_and_its_finished_report():
    write("page.html", "<p>It ends in 2031.</p>")
    write("t.jsonl", json.dumps({"goal": "When?", "files": ["page.html"], "expected": "2031"}))
    replies = [completion(REPORT | {"evidence": [{"quote": "ends in 2031"}]})] * 2
    with model_server(lambda _: replies.pop() if replies else (401, {}, {})) as server:
        words = ["eval", "t.jsonl", "--model=m", "--base-url", server.url, "--out"]
        assert (cli(*words, "page.html").returncode, server.requests) == (2, [])
        assert [cli(*words, "r.html").returncode for _ in range(2)] == [0, 0]
        good = Path("r.html").read_bytes()
        failed = cli(*words, "r.html")
    assert (failed.returncode, Path("r.html").read_bytes()) == (3, good)
    assert "signoff eval --id e3 --out r-e3.html" in failed.stderr
