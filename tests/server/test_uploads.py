"""What is sent to the dashboard, or over A2A or MCP, is like a file given to the command."""

import json
import logging
from base64 import b64encode
from contextlib import contextmanager
from pathlib import Path

import pytest
from inputs.test_documents import pdf, says
from server.dashboard.desks import Desk, team_file, upload
from server.serving import in_thread, message
from server.test_mcp import call, finish, talk

import signoff
from signoff.server import mcp
from support import cli, write

LEASE = b"A made-up lease.\r\nNot to be quoted.\r\nIt ends in 2031\r\n"
FILES = {"a.txt": LEASE, "old/b.txt": LEASE, "c.pdf": pdf(says("Lease"), says("It ends in 2032"))}


def encoded(data):
    return b64encode(data).decode()


def save(files):
    for name, data in files.items():
        write(Path("sent", name), "").write_bytes(data)


@contextmanager
def assistant(team, folder):
    def app(host, token):
        return mcp.app(mcp.server(host, (folder / "sent").resolve()), token)

    with in_thread(team, folder, protocol="mcp", app=app) as server:
        server.url += mcp.PATH
        yield server


def ask(server, **job):
    async def script(client):
        return await finish(client, (await call(client, "start_run", goal="When?", **job))["run"])

    return talk(server, script)


def to_dashboard(team, folder, files, **more):
    with in_thread(team, folder) as agent:
        sent = [{"name": name, "base64": encoded(data)} for name, data in files.items()]
        run = (desk := Desk(agent, folder)).post("/runs", goal="When?", files=sent, **more)["run"]
        desk.until(run, driven=False)
        return agent.ledger.result(run)


def over_a2a(team, folder, files):
    with in_thread(team, folder) as agent:
        parts = [{"filename": name, "raw": encoded(data)} for name, data in files.items()]
        return agent.ledger.result(agent.send(message(*parts))["id"])


def over_mcp(team, folder, files):
    with assistant(team, folder) as server:
        return server.ledger.result(ask(server, paths=[*files])["run"])


def receipt_of(run):
    signoff.write_receipt(run, "r.json", ledger="ledger.db")
    return Path("r.json").read_text()


def faults(**options):
    found = signoff.verify_receipt("r.json", sources="sent", ledger="ledger.db", **options)
    return [(fault.check, fault.subject) for fault in found.faults]


@pytest.mark.parametrize("send", [to_dashboard, over_a2a, over_mcp])
def test_the_receipt_of_uploads_is_that_of_the_same_files(tmp_path, monkeypatch, send):
    save(files := FILES | {"torn.pdf": b"%PDF-1.4 torn"})
    result = send(team := team_file(tmp_path), tmp_path, files)
    places = [[one.where for one in item.evidence] for item in result.items]
    assert places == [["line 3"], ["line 3"], ["page 2"], []]
    assert (result.status, result.coverage.missing) == ("partial", ["torn.pdf"])
    assert "Not to be quoted" not in (receipt := receipt_of(result.run))
    with monkeypatch.context() as inside:
        inside.chdir("sent")
        signoff.write_receipt(signoff.run("When?", [*files], team=team).run, "own.json")
    assert json.loads(receipt)["items"] == json.loads(Path("sent/own.json").read_text())["items"]
    assert faults() == []
    save({"a.txt": b"Another. " + LEASE, "c.pdf": FILES["c.pdf"] + b"\n"})
    Path("sent/old/b.txt").unlink()
    assert faults() == [("source", name) for name in FILES]


def test_the_rows_of_an_uploaded_table_are_compared_with_its_file(tmp_path):
    table = write(Path("sent/t.csv"), "shop,ends\nbakery,2031\ncafe,2032\n")
    rows = upload("t.csv", table.read_text())
    receipt = receipt_of(to_dashboard(team_file(tmp_path), tmp_path, {}, rows=rows).run)
    assert (json.loads(receipt)["texts"], faults()) == ([], [])
    table.write_text("shop,ends\nbakery,2031\ncafe,2099\n")
    assert faults() == [("source", "t.csv#2"), ("quote", "t.csv#2")]


def test_text_is_an_upload_unless_it_was_taken_out_of_a_document(tmp_path):
    texts = dict.fromkeys(["a.txt", "c.pdf"], "A lease.\nIt ends in 2032")
    with in_thread(team := team_file(tmp_path), tmp_path) as agent:
        parts = ({"filename": name, "text": text} for name, text in texts.items())
        runs = [agent.send(message(*parts))["id"]]
    with assistant(team, tmp_path) as server:
        runs += [ask(server, items=[{"id": x, "text": text} for x, text in texts.items()])["run"]]
    save(FILES)
    for run in runs:
        lines = json.loads(receipt_of(run))["items"]
        assert [line["evidence"][0]["where"] for line in lines] == ["line 2", None]
        assert faults() == [("source", "a.txt"), ("quote", "a.txt")]
        assert signoff.verify_receipt("r.json").not_compared == ["c.pdf"]
        assert faults(items=[signoff.Item(id=x, text=text) for x, text in texts.items()]) == []


@pytest.mark.parametrize("send", [to_dashboard, over_a2a])
def test_the_name_of_an_upload_is_no_path_on_the_server(tmp_path, caplog, send):
    ours = [str(write(tmp_path / name, "The server's own")) for name in ("own.md", "own.bin")]
    team = Path(team_file(tmp_path))
    team.write_text(team.read_text().replace("effects: none", "effects: none, workspace: true"))
    result = send(str(team), tmp_path, dict(zip(ours, [b"It ends in 2031", b"\0"], strict=True)))
    copies = [file.read_text() for file in Path(result.workspace).rglob("*") if file.is_file()]
    assert copies == ["It ends in 2031"]
    signoff.Ledger("ledger.db").waive(result.run, ours[1], "It is not needed.")
    with caplog.at_level(logging.WARNING):
        assert signoff.resume(result.run, ledger="ledger.db").status == "complete"
    assert "Changed since" not in caplog.text
    receipt_of(result.run)
    save({ours[0].lstrip("/"): b"It ends in 2031"})
    assert faults() == [("source", ours[1])]
    save({ours[1].lstrip("/"): b"\0"})
    assert faults() == []
    assert cli("show", result.run, "--ledger", "ledger.db", "--out", ours[0]).returncode == 0


def test_an_assistant_is_told_of_the_files_that_its_folder_left_out(tmp_path):
    save(dict.fromkeys(["a.txt", ".draft.txt", "signed/b.txt"], LEASE) | {".gitignore": b"signed"})
    with assistant(team_file(tmp_path), tmp_path) as server:
        told = ask(server, paths=["."])
    assert (told["signed_off"], told["left_out"]) == (True, {".draft.txt": 1, "signed/b.txt": 1})
    assert "Left out 2 files" in told["summary"]
