import os
from pathlib import Path
from zipfile import ZipFile

import pytest
import xlsxwriter
from confined import needs_sandbox, pipeline, results, shown, user_of

from signoff import Item, Ledger, SignoffError, Worker, resume, run
from signoff.testing import ScriptedModel, call
from signoff.tools import files
from signoff.tools.files.folders import Folders
from support import events, finds_nothing, write

READ = [{"use": "files", "read": "docs"}]
WRITE = [{"use": "files", "write": "docs"}]


@pytest.fixture(autouse=True)
def folders():
    write("docs/lease.txt", "Bakery lease\nThe rent is 900.\nIt ends in 2031.\n")
    write("docs/old/notes.txt", "The RENT was 800.\n")
    write("docs-private/secret.txt", "hunter2")


def read(path, **lines):
    return call("read_file", path=path, **lines)


def put(path, text="new"):
    return call("write_file", path=path, text=text)


def edit(path, old, new="x"):
    return call("edit_file", path=path, old=old, new=new)


def test_listing_and_searching_cover_every_folder():
    calls = (
        put("a/rent.md", "rent?"),
        call("list_files"),
        call("search_files", words="rent"),
        call("list_files", path="/docs/old"),
        call("search_files", words="900 RENT", path="/docs/lease.txt"),
        call("search_files", words="(a+)+$"),
    )
    assert results(READ, *calls)[1:] == [
        "a/rent.md\n/docs/lease.txt\n/docs/old/notes.txt",
        "a/rent.md:1: rent?\n/docs/lease.txt:2: The rent is 900.\n"
        "/docs/old/notes.txt:1: The RENT was 800.",
        "/docs/old/notes.txt",
        "/docs/lease.txt:2: The rent is 900.",
        "No line matches. Files searched: 3.",
    ]


def test_a_granted_file_goes_by_any_of_its_names():
    names = ["/docs/old/notes.txt", "docs/old/notes.txt", "old/notes.txt"]
    names.append(str(Path(names[1]).absolute()))
    assert results(READ, *map(read, names)) == ["The RENT was 800."] * 4


def test_folders_of_one_name_are_told_apart():
    write("other/docs/lease.txt", "Another")
    kit = {"use": "files", "read": ["docs/old", "other/docs", "docs"]}
    assert results([kit], call("list_files"), read("/docs/lease.txt")) == [
        "/docs-2/lease.txt\n/docs/lease.txt\n/old/notes.txt",
        "Another",
    ]


def test_the_workspace_starts_with_the_runs_files_and_leaves_the_originals_alone():
    calls = edit("docs/lease.txt", "900", "950"), read("/workspace/docs/lease.txt", first_line=2)
    said = results(["files"], *calls, files=["docs/lease.txt"])
    assert said == ["Edited docs/lease.txt at line 2.", "The rent is 950.\nIt ends in 2031."]
    assert "900" in Path("docs/lease.txt").read_text()


def test_documents_and_encodings_are_read_as_inputs_are():
    with xlsxwriter.Workbook("docs/book.xlsx") as book:
        book.add_worksheet().write_row(0, 0, ["rent", 700])
    Path("docs/fr.txt").write_bytes("café".encode("cp1252"))
    calls = read("book.xlsx"), read("fr.txt"), put("p.html", "<b>é</b>"), read("p.html")
    sheet, french, _, page = results(READ, *calls, encoding="windows-1252")
    assert "700" in sheet and (french, page) == ("café", "<b>é</b>")


def test_a_search_names_what_it_could_not_read():
    Path("docs/blob.bin").write_bytes(b"\0\1")
    assert results(READ, call("search_files", words="absent")) == [
        "No line matches. Files searched: 2.\nCould not be read: /docs/blob.bin"
    ]


def test_what_cannot_be_done_says_why(monkeypatch):
    for limit in ("MOST_CHARACTERS", "MOST_MATCHES", "MOST_FILES"):
        monkeypatch.setattr(files, limit, 20 if limit == "MOST_CHARACTERS" else 1)
    os.mkfifo("docs/pipe")
    cases = [
        (read("nope.txt"), "There is no file nope.txt"),
        (read("/docs/old"), "is a folder"),
        (read(""), "is a folder"),
        (read("/docs/pipe"), "not a plain file"),
        (read("a\0b"), "out of reach"),
        (read("lease.txt"), "has 3 lines: give first_line"),
        (read("lease.txt", first_line=9), "has the lines 1 to 3"),
        (call("list_files"), "over 1 files"),
        (call("list_files", path="nope"), "There is no file nope"),
        (call("search_files", words=" "), "Give a word"),
        (call("search_files", words="e", path="lease.txt"), "Over 1 lines match"),
        (put("/docs/lease.txt"), "read-only"),
        (edit("lease.txt", "900"), "Did you mean '/docs/lease.txt'?"),
    ]
    for said, (_, why) in zip(results(READ, *dict(cases)), cases, strict=True):
        assert said.startswith("Error: ") and why in said


def test_an_edit_needs_one_exact_match_and_changes_nothing_else():
    script = Path("docs/run.sh")
    script.write_bytes(b"echo one\r\necho two\r\n")
    script.chmod(0o750)
    olds = ["echo", "echo  two", "", "one\necho two"]
    twice, absent, empty, done = results(WRITE, *(edit("/docs/run.sh", o, "1\n:") for o in olds))
    assert "lines 1 and 2" in twice and "Line 2 is: echo two" in absent and "empty" in empty
    assert done == "Edited /docs/run.sh at line 1."
    assert (script.read_bytes(), script.stat().st_mode & 0o777) == (b"echo 1\r\n:\r\n", 0o750)


def test_a_write_that_fails_leaves_the_old_file(monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    assert "No space left" in results(WRITE, put("/docs/old/notes.txt"))[0]
    assert [file.read_text() for file in Path("docs/old").iterdir()] == ["The RENT was 800.\n"]


def test_no_path_leads_out():
    outside = Path("docs-private").absolute()
    Path("docs/door").symlink_to(outside)
    Path("docs/link").symlink_to(outside / "secret.txt")
    Path("docs/dangling").symlink_to(outside / "new.txt")
    Path("docs/loop").symlink_to("loop")
    paths = [f"{outside}/secret.txt", "/docs/../docs-private/secret.txt", "/docs/door/secret.txt"]
    paths += ["/docs/link", "/docs/dangling", "/docs/loop/../door/secret.txt", "../r2/x"]
    paths += ["../../../docs-private/secret.txt"]
    calls = [c for p in paths for c in (read(p), put(p), call("list_files", path=p))]
    *refused, found = results(WRITE, *calls, call("search_files", words="hunter2"))
    assert all(said.startswith("Error: ") for said in refused)
    assert found == "No line matches. Files searched: 2."
    assert [file.read_text() for file in outside.iterdir()] == ["hunter2"]


@needs_sandbox
def test_what_code_plants_in_the_workspace_leads_nowhere():
    plant = call("run_shell", command=f"ln -s {Path.cwd()}/docs-private door; mkfifo pipe")
    calls = read("door/secret.txt"), put("door/new.txt"), read("pipe"), put("pipe")
    planted, *refused, listing = results(["files", "code"], plant, *calls, call("list_files"))
    assert planted.startswith("Exit status 0.") and listing == "There are no files."
    assert all(said.startswith("Error: ") for said in refused)


@pytest.mark.parametrize("use", [read, put])
def test_a_link_put_there_after_the_check_is_not_followed(use, monkeypatch):
    def admit_then_swap(self, path, admit=Folders.admit):
        place = admit(self, path)
        Path("docs/old").rename("gone")
        Path("docs/old").symlink_to("../docs-private")
        return place

    monkeypatch.setattr(Folders, "admit", admit_then_swap)
    assert results(WRITE, use("/docs/old/secret.txt"))[0].startswith("Error: /docs/old/secret.txt")
    assert Path("docs-private/secret.txt").read_text() == "hunter2"


def test_hidden_files_and_the_ledger_are_out_of_reach():
    for name in (".env", ".git/config", "build/out.txt", "runs.csv"):
        write(f"docs/{name}", "hunter2")
    write("docs/.gitignore", "build/")
    paths = [".env", ".git/config", "runs.db", "runs.db-wal", "runs-workspaces/r9/x"]
    calls = [use(f"/docs/{path}") for path in paths for use in (read, put)]
    listing, *refused = results(WRITE, call("list_files"), *calls, ledger="docs/runs.db")
    assert listing.split() == ["/docs/lease.txt", "/docs/old/notes.txt", "/docs/runs.csv"]
    assert all("out of reach" in said for said in refused)


def test_a_kit_with_no_folder_is_not_set_up():
    with pytest.raises(SignoffError, match="No folder is named for `read`"):
        results([{"use": "files", "read": None}])


@pytest.mark.parametrize(("quote", "status"), [("is 900", "complete"), ("is 990", "failed")])
def test_a_call_is_recorded_and_can_be_cited(quote, status):
    report = {"result": "900", "evidence": [{"source": "call-1", "quote": quote}]}
    reader = Worker(model=ScriptedModel(work=[read("lease.txt"), report]), tools=READ, attempts=1)
    result = run("Rent?", team=pipeline(reader=reader))
    steps = [step.name for step in events(result, "step_started") if step.kind == "tool"]
    assert (result.status, steps) == (status, ["read_file"])


@pytest.mark.parametrize("pages", [1, 2])
def test_nothing_found_needs_every_page_of_a_long_file(pages):
    write("docs/long.txt", "Nothing of note here.\n" * 1000 + "The end.")
    more = [call("read_more", result="call-1", page=2)] * (pages - 1)
    script = [read("long.txt"), *more, {"result": None, "nothing_found": True}]
    model = ScriptedModel(work=script, search=finds_nothing)
    reader = Worker(model=model, tools=READ, attempts=1)
    result = run("Any pets?", team=pipeline(reader=reader))
    assert (result.status == "complete") == ("The end." in shown(reader)[-1]) == (pages == 2)


@pytest.mark.parametrize(("tools", "path"), [(READ, "out.txt"), (WRITE, "/docs/out.txt")])
def test_only_a_granted_write_is_acting(tools, path):
    writer = user_of(tools, read("lease.txt"), put(path))
    team = pipeline(writer=writer).model_copy(update={"input_labels": ["untrusted"]})
    result = run("Copy it.", [Item(id="mail", text="Hello.")], team=team)
    if tools is WRITE:
        assert result.stop_reason == "risk_blocked" and not Path("docs/out.txt").exists()
        Ledger().answer("r1", {"q1": "approve"})
        result = resume("r1", team=team)
    written = Path("docs" if tools is WRITE else result.workspace, "out.txt")
    assert (result.status, written.read_text()) == ("complete", "new")


def test_a_runs_file_from_another_folder_is_read_by_its_id(monkeypatch):
    monkeypatch.chdir("docs/old")
    ids = ["../lease.txt", str(Path("../../docs-private/secret.txt").resolve())]
    lease, secret, refused = results(["files"], *map(read, ids), put(ids[0]), files=ids)
    assert lease.startswith("Bakery") and secret == "hunter2"
    assert "out of reach. Did you mean 'lease.txt'?" in refused


def test_two_files_never_take_one_place_in_the_workspace(monkeypatch):
    monkeypatch.chdir("docs/old")
    with pytest.raises(SignoffError, match=r"would both be lease\.txt"):
        results(["files"], files=["../lease.txt", write("lease.txt", "Another")])


def test_a_pdf_in_the_workspace_is_read_as_a_document_even_if_it_is_ascii():
    write(
        "a.pdf",
        """
        %PDF-1.4
        1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
        2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj
        3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 300 99]/Contents 4 0 R
        /Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>> endobj
        4 0 obj <</Length 42>> stream
        BT /F 9 Tf 9 9 Td (The rent is 900.) Tj ET
        endstream endobj
        trailer <</Root 1 0 R>>
        %%EOF
        """,
    )
    (said,) = results(["files"], read("a.pdf"), files=["a.pdf"])
    assert "The rent is 900." in said and "endobj" not in said


def test_mail_and_archives_are_read_as_a_person_sees_them():
    source = "Subject: Rent\nContent-Transfer-Encoding: base64\n\nSXQgaXMgOTUwLg==\n"
    with ZipFile("docs/room.zip", "w") as archive:
        archive.writestr("a.eml", source)
    calls = put("b.eml", source), call("search_files", words="950")
    assert results(READ, *calls)[1] == "b.eml:3: It is 950.\n/docs/room.zip:5: It is 950."
