"""A receipt finds the members of an archive again, and the files that older readers read."""

from pathlib import Path

from inputs.test_archives import zipped
from inputs.test_mail import attach, message, workbook
from server.test_uploads import to_dashboard

from signoff import Item, Ledger, resume, run, verify_receipt, write_receipt
from signoff.inputs import files
from support import fanout, honest, safe

READER = fanout(safe(honest))
ROOM = {
    "a.txt": "It ends in 2031.",
    "old.zip": zipped({"b.xlsx": workbook("It ends in 2032")}),
    "c.eml": bytes(attach(message(), "plan.dwg", b"\0")),
    "plan.dwg": b"\0",
    ".env": "hidden",
}


def faults():
    return [(one.check, one.subject) for one in verify_receipt("r.json").faults]


def test_it_holds_until_a_member_changes_goes_or_is_added():
    Path("room.zip").write_bytes(zipped(ROOM))
    run("When?", ["room.zip"], team=READER)
    Ledger().waive_unread("r1", "A drawing.")
    Ledger().waive("r1", "room.zip/plan.dwg", "A drawing.")
    resume("r1", team=READER)
    write_receipt("r1", "r.json")
    found = verify_receipt("r.json")
    assert (found.signed_off, found.checked.sources) == (True, 4)

    changes = {"old.zip": zipped({"new.txt": "x"}), "plan.dwg": b"\0\0"}
    Path("room.zip").write_bytes(zipped(ROOM | changes))
    assert sorted(faults()) == [
        ("source", f"room.zip/{name}") for name in ("old.zip/b.xlsx", "old.zip/new.txt", "plan.dwg")
    ]


def test_it_holds_for_an_archive_that_was_uploaded(tmp_path):
    data = zipped({name: ROOM[name] for name in ("a.txt", "old.zip")})
    result = to_dashboard(READER, tmp_path, {"room.zip": data})
    assert [item.id for item in result.items] == ["room.zip/a.txt", "room.zip/old.zip/b.xlsx"]
    write_receipt(result.run, "r.json", ledger="ledger.db")
    Path("room.zip").write_bytes(data)
    assert verify_receipt("r.json").signed_off


def test_mail_that_a_run_took_for_plain_text_is_unchanged(monkeypatch):
    Path("a.eml").write_bytes(source := bytes(message("It ends in 2031", cte="base64")))
    with monkeypatch.context() as patch:
        patch.setattr(files, "read_document", lambda *_: Item(id="a.eml", text=source.decode()))
        run("When?", ["a.eml"], team=READER)
    write_receipt("r1", "r.json")
    assert faults() == []
