"""A run finds its files again: members of archives, and documents that an older converter read."""

import sys
from pathlib import Path

import pytest
from inputs.test_archives import zipped
from inputs.test_mail import message, workbook

import signoff
from signoff import Item, Worker
from signoff.api.scope import of_uploads
from signoff.inputs import files
from signoff.inputs.files import Upload
from support import cli, events, fanout, honest, safe

ROOM = {"a.txt": "It ends in 2031.", "old/b.xlsx": workbook("It ends in 2032"), "c.txt": "In 2033."}


def save(name, data):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(data)


def stopped(*paths, worker=None, **options):
    """A run that has read its files, and done no work."""
    team = fanout(worker or safe(honest))
    first = signoff.run("When?", paths, team=team, budget={"dispatches": 0}, **options)
    assert first.stop_reason == "budget_exhausted"
    return first.run


def resumed(run, worker=None):
    result = signoff.resume(run, team=fanout(worker or safe(honest)), budget={"dispatches": 9})
    return result, events(result, "run_resumed")[-1].stale


def test_a_resume_names_the_members_that_changed_or_are_gone():
    save("room.zip", zipped(ROOM))
    run = stopped("room.zip")
    save("room.zip", zipped({"old/b.xlsx": ROOM["old/b.xlsx"], "a.txt": "It ends in 2040."}))
    result, stale = resumed(run)
    assert stale == {"room.zip/a.txt": "changed", "room.zip/c.txt": "gone"}
    assert result.items[0].result == "2031"


def test_reuse_redoes_only_the_member_that_changed():
    save("room.zip", zipped(ROOM))
    first = signoff.run("When?", ["room.zip"], team=fanout(safe(honest)))
    save("room.zip", zipped(ROOM | {"c.txt": "In 2040."}))
    second = signoff.run("When?", ["room.zip"], team=fanout(safe(honest)), reuse=first.run)
    assert (second.status, second.spent.dispatches) == ("complete", 1)
    assert second.items[1].result == "2040"


def test_the_workspace_has_each_member_under_its_id():
    save("room.zip", zipped(ROOM | {"../x.txt": "In 2034.", "n" * 300: "In 2035."}))
    result = signoff.run("When?", ["room.zip"], team=fanout(safe(honest, workspace=True)))
    folder = Path(result.workspace, "room.zip")
    assert result.status == "complete"
    assert (folder / "old/b.xlsx").read_bytes() == ROOM["old/b.xlsx"]
    assert sorted(one.name for one in folder.iterdir()) == ["a.txt", "c.txt", "old", "x.txt"]


def test_a_folders_archive_stays_packed_for_the_tests_that_check_the_work():
    save("project/fixture.zip", zipped(ROOM))
    command = [sys.executable, "-m", "zipfile", "-t", "project/fixture.zip"]
    check = {"command": command, "workspace": True, "sandbox": False}
    worker = safe(honest, checks=[check], workspace=True)
    assert signoff.run("When?", ["project"], team=fanout(worker)).status == "complete"


def test_an_uploaded_archive_gives_the_items_that_it_would_on_disk():
    save("room.zip", data := zipped(ROOM | {".env": "x", "plan.dwg": "\0"}))
    sent = of_uploads([Upload("room.zip", data)])
    assert (sent.found, sent.left_out) == files.read_paths(["room.zip"])
    assert [*sent.originals] == ["room.zip/old/b.xlsx", "room.zip/plan.dwg"]


OLD = {
    "d/a.xlsx": (workbook("It ends in 2031"), {"text": "| It ends in 2031", "places": []}),
    "d/b.html": (b"<p>It ends in 2032", {"text": "# It ends in 2032", "places": []}),
    "d/c.eml": (mail := bytes(message("It ends in 2033")), {"text": mail.decode()}),
    "d/d.txt": ("Café 2034".encode(), {"text": "CafÃ© 2034"}),
}


@pytest.fixture
def read_by_old_converters(monkeypatch):
    """Starts a run whose texts are not those that its files give today."""

    def start(worker=None):
        for name, (data, _) in OLD.items():
            save(name, data)
        with monkeypatch.context() as patch:
            items = {Path(name): Item(id=name, **item) for name, (_, item) in OLD.items()}
            patch.setattr(files, "read_document", lambda path, _: items[path])
            return stopped("d", worker=worker, encoding="windows-1252")

    return start


def test_a_file_is_not_changed_because_its_converter_is(read_by_old_converters):
    worker = safe(honest, workspace=True)
    result, stale = resumed(read_by_old_converters(worker), worker)
    assert (result.status, stale, result.unresolved) == ("complete", {}, [])
    assert Path(result.workspace, "d/a.xlsx").read_bytes() == OLD["d/a.xlsx"][0]
    assert cli("show", result.run, "--out", "out.csv").returncode == 0
    assert "| It ends in 2031" in Path("out.csv").read_text("utf-8")


def test_a_file_that_did_change_since_an_old_converter_read_it_is_named(read_by_old_converters):
    run = read_by_old_converters()
    save("d/a.xlsx", workbook("It ends in 2040"))
    save("d/c.eml", bytes(message("It ends in 2040")))
    assert resumed(run)[1] == {"d/a.xlsx": "changed", "d/c.eml": "changed"}


def test_reuse_reads_an_unchanged_file_anew_and_does_not_call_it_changed(
    read_by_old_converters, caplog
):
    old, _ = resumed(read_by_old_converters())
    team, paths = fanout(safe(honest)), ["d/a.xlsx", "d/b.html"]
    new = signoff.run("When?", paths, team=team, reuse=old.run)
    assert (new.status, new.spent.dispatches) == ("complete", 2)
    assert "its files are the same, but are now converted to another text" in caplog.text


def test_an_unchanged_file_keeps_its_idempotency_key(read_by_old_converters):
    keys = []

    def keyed(brief):
        keys.append(brief.idempotency_key)
        return honest(brief)

    worker = Worker(python=keyed, effects="idempotent")
    old, _ = resumed(read_by_old_converters(worker), worker)
    signoff.run("When?", ["d/a.xlsx"], team=fanout(worker), reuse=old.run)
    assert (len(keys), len(set(keys))) == (5, 4)


def test_an_archive_is_an_input_that_no_output_replaces():
    save("room.zip", zipped(ROOM))
    result = signoff.run("When?", ["room.zip"], team=fanout(safe(honest)))
    with pytest.raises(signoff.SignoffError, match="it is an input of the run"):
        signoff.write_receipt(result.run, "room.zip")
