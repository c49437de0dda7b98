"""Uploads, estimates, starting a run once, and adding a column."""

import io
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from zipfile import ZipFile

import pytest
from inputs.test_documents import pdf, says
from server.dashboard import tables
from server.dashboard.desks import Desk, team_file
from server.serving import in_thread
from xlsxwriter import Workbook

import signoff
from signoff.server import http
from signoff.server.dashboard import uploads
from support import model_server

LEASE = pdf(says(*tables.lease("Ada Finch", 900).splitlines()))


@pytest.fixture
def staging(tmp_path, monkeypatch):
    (folder := tmp_path / "staging").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    return folder


def finished(desk, **body):
    run = desk.post("/runs", **body)["run"]
    desk.until(run, driven=False)
    return desk.ledger.result(run)


def pages(desk, run, name):
    found = desk.get(f"/runs/{run}/source", name=name)
    return found["no_pages"] or len(found["pages"])


def test_a_folder_and_an_archive_are_read_as_the_command_reads_them(desk, staging):
    with ZipFile(archive := io.BytesIO(), "w") as packed:
        packed.writestr("c.pdf", LEASE)
        packed.writestr(".padding", bytes(http.MAX_BYTES))
    folder = {"in/a.txt": "Café in 2031".encode("cp1252"), "in/.env": b"x", "in/torn.pdf": b"%PDF-"}
    desk.send(
        "u1", folder | {"in/.gitignore": b"*.log", "in/x.log": b"x", "r.zip": archive.getvalue()}
    )
    body, before = {"goal": "When?", "upload": "u1"}, desk.ledger.runs()
    assert desk.post("/estimates", **body)["unreadable"] == 2
    found = desk.post("/estimates", **body, encoding="windows-1252")
    assert [one["id"] for one in found["listed"]] == ["in/torn.pdf", "in/a.txt", "r.zip/c.pdf"]
    assert {"in/.env", "in/x.log"} <= {*found["left_out"]} and desk.ledger.runs() == before
    result = finished(desk, **body, encoding="windows-1252")
    assert result.items[0].evidence[0].quote == "Café in 2031"
    assert str(staging) not in str(desk.ledger.events(result.run))
    assert ([*staging.iterdir()], pages(desk, result.run, "r.zip/c.pdf")) == ([], 1)


def test_the_original_of_an_upload_is_erased_with_its_run(bare, tmp_path):
    with in_thread(team_file(tmp_path), tmp_path) as agent:
        (desk := Desk(agent, tmp_path)).send("u", {"a.pdf": LEASE})
        run = finished(desk, goal="When?", upload="u").run
    fork = bare.ledger.fork(run, at=1)
    assert pages(bare, fork, "a.pdf") == 1
    bare.ledger.delete(run)
    assert "has no copy" in pages(bare, fork, "a.pdf")
    assert b"%PDF" not in (tmp_path / "ledger.db").read_bytes()


def test_an_original_that_holds_a_key_is_not_kept(desk, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", key := "sk-made-up-0123456789abcdef")
    desk.send("u2", {"key.pdf": pdf(says(f"The key {key} ends in May 2031"))})
    assert "has no copy" in pages(desk, finished(desk, goal="When?", upload="u2").run, "key.pdf")


def test_a_sheet_of_a_workbook_gives_the_rows(desk):
    with Workbook(data := io.BytesIO()) as book:
        for name, year in {"Old": "1999", "New": "2031"}.items():
            sheet = book.add_worksheet(name)
            sheet.write_row(0, 0, ["shop", "ends"])
            sheet.write_row(1, 0, ["bakery", year])
    desk.send("u3", {"t.xlsx": data.getvalue()})
    body = {"goal": "When?", "upload": "u3", "table": "t.xlsx"}
    code, message = desk.refusal("POST", "/estimates", json=body | {"sheet": "Nwe"})
    assert code == 400 and message.startswith("t.xlsx: ") and "New" in message
    (row,) = finished(desk, **body, sheet="New").items
    assert (row.id, row.result) == ("t.xlsx#1", "2031")


@pytest.mark.parametrize("name", ["%2e%2e/a", "a/%2e%2e/%2e%2e/b", "/a", "a%00", "ok/b", "x" * 300])
def test_a_name_that_leaves_the_folder_or_does_not_fit_is_refused(bare, staging, name):
    bare.send("u", {"ok": b"x"})
    assert bare.refusal("PUT", f"/uploads/u/{name}", content=b"x")[0] == 400
    assert [one.name for one in staging.rglob("*") if one.is_file()] == ["ok"]


def test_a_file_over_the_limit_is_refused_and_an_upload_can_be_discarded(
    bare, staging, monkeypatch
):
    monkeypatch.setattr(uploads, "MAX_BYTES", 10)
    bare.send("u", {"a": b"123456"})
    bare.send("u", {"a": b"654321"})
    assert bare.refusal("PUT", "/uploads/u/b", content=iter([b"123", b"45"]))[0] == 413
    assert bare.http.delete("/api/uploads/u").status_code == 204
    assert [*staging.iterdir()] == []
    assert bare.refusal("POST", "/runs", json={"goal": "When?", "upload": "u"})[0] == 404


def test_a_start_that_is_repeated_makes_one_run_even_after_a_restart(tmp_path):
    body, team = {"goal": "When?", "upload": "u", "key": "k"}, team_file(tmp_path)
    with in_thread(team, tmp_path) as agent, ThreadPoolExecutor(3) as pool:
        (desk := Desk(agent, tmp_path)).send("u", {"a.txt": b"in 2031"})
        assert {*pool.map(lambda _: desk.post("/runs", **body)["run"], range(3))} == {"r1"}
    with in_thread(team, tmp_path) as agent:
        desk = Desk(agent, tmp_path)
        assert desk.post("/runs", **body)["run"] == "r1"
        desk.send("u", {"a.txt": b"in 2031"})
        assert desk.post("/runs", **body | {"key": "another"})["run"] == "r2"


def test_a_column_is_added_with_the_runs_own_model_and_its_marks_are_kept(bare):
    with model_server(tables.respond) as server:
        options = {"model": server.model(), "fields": ["tenant"], "ledger": bare.ledger.location}
        first = signoff.run("Read it.", [tables.saved("a.pdf", LEASE)], **options).run
        bare.post(f"/runs/{first}/marks", item="a.pdf", field="tenant", verdict="value", value="Bo")
        Path("a.pdf").unlink()
        body = {"reuse": first, "fields": [{"name": "rent", "type": "number", "ask": "How much?"}]}
        found = bare.post("/estimates", **body)
        assert (found["listed"][0]["reason"], found["changed"]) == ("only rent", ["a.pdf"])
        result = finished(bare, **body)
    assert (result.status, result.items[0].result) == ("complete", {"tenant": "Bo", "rent": 900})
    assert len(server.requests) == 2


def test_a_team_with_a_type_of_its_own_takes_no_column(desk):
    run = tables.run(desk, count=1)
    assert desk.get(f"/runs/{run}/grid")["takes_columns"] is False
    assert desk.refusal("POST", "/runs", json={"reuse": run, "fields": ["pets"]})[0] == 400
