import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from inputs.test_documents import pdf, says, xlsx
from PIL import Image
from topologies import cases

import signoff
from signoff import Item, Ledger, Tool, Worker
from signoff.api.receipts import verify_receipt, write_receipt
from signoff.core.encoding import content_hash
from signoff.core.errors import UsageError
from signoff.outputs.receipt import sources
from signoff.outputs.receipt.format import MOST_BYTES, canonical
from signoff.outputs.receipt.sources import align_rows
from signoff.store import DEFAULT_LEDGER
from signoff.testing import ScriptedModel, call
from support import MET, cli, fanout, honest, items, safe, write

FIXTURES = Path(__file__).parent / "fixtures"
RECEIPT = Path("receipt.json")


def reader(brief):
    item = brief.items[0]
    assert "torn" not in item.text, "It is torn."
    quote = item.text.splitlines()[-1]
    return {"result": {"z": 1, "a": quote}, "evidence": [{"source": item.id, "quote": quote}]}


def prove(*scope, worker=reader, **options):
    result = signoff.run("When?", scope, team=fanout(safe(worker, attempts=1)), **options)
    write_receipt(result.run, RECEIPT)
    return result


def leases(last="Ends in 2032."):
    write("docs/a.txt", "Lease A\nEnds in 2031.\n")
    write("docs/b.txt", f"Lease B\n{last}\n")
    return "docs"


def faults(**options):
    found = verify_receipt(RECEIPT, **options)
    assert found.holds == (not found.faults)
    assert found.holds or not found.signed_off
    return [(fault.check, fault.subject) for fault in found.faults]


def edit(change, *, reseal=True):
    """The seal is made as the manual describes it."""
    body = json.loads(RECEIPT.read_text())
    seal = body.pop("seal")
    change(body)
    if reseal:
        fields = {name: content_hash(canonical(value)) for name, value in body.items()}
        seal = {"sha256": content_hash(canonical(fields)), "fields": fields}
    RECEIPT.write_text(json.dumps(body | {"seal": seal}, sort_keys=True))


def test_a_receipt_holds_in_another_folder_with_no_ledger():
    result = prove(leases())
    body = json.loads(RECEIPT.read_text())
    assert body["items"][0]["source"]["sha256"] == content_hash(Path("docs/a.txt").read_bytes())
    assert body["items"][0]["evidence"][0]["where"] == "line 2"
    assert body["ledger"]["events"] == len(Ledger().events(result.run))
    assert str(Path.cwd()) not in RECEIPT.read_text()
    shutil.rmtree(".signoff")
    shutil.move("docs", "moved/docs")
    edit(lambda _: None, reseal=False)
    assert faults() == [("source", "docs/a.txt"), ("source", "docs/b.txt")]
    found = verify_receipt(RECEIPT, sources="moved")
    assert (found.signed_off, found.checked.sources, found.checked.quotes) == (True, 2, 2)
    assert found.sha256 == body["seal"]["sha256"]


def test_a_changed_file_is_named_and_so_is_a_quote_that_it_lost():
    prove(leases())
    write("docs/a.txt", "Lease AA\nEnds in 2031.\n")
    write("docs/b.txt", "Lease B\nEnds in 2099.\n")
    assert faults() == [("source", "docs/a.txt"), ("source", "docs/b.txt"), ("quote", "docs/b.txt")]
    assert "2099" not in verify_receipt(RECEIPT).model_dump_json(exclude={"sha256"})


def test_a_file_is_read_with_the_runs_encoding():
    Path("a.txt").write_bytes("Café\r\n".encode("cp1252"))
    prove("a.txt", encoding="windows-1252")
    assert faults() == []


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("abcd", {}),
        ("abXd", {"t.csv#3": "has changed"}),
        ("Xabcd", {"t.csv#1": "is new"}),
        ("abcdX", {"t.csv#5": "is new"}),
        ("abbcd", {"t.csv#3": "is new"}),
        ("acd", {"t.csv#2": "was removed"}),
        ("bcXd", {"t.csv#1": "was removed", "t.csv#3": "is new"}),
        ("bacd", {"t.csv#1": "Another row", "t.csv#2": "Another row"}),
    ],
)
def test_only_the_rows_that_changed_are_named(rows, expected):
    def table(names):
        return write("t.csv", "name,state\n" + "".join(f"{name},open\n" for name in names))

    prove(rows=table("abcd"))
    table(rows)
    found = {fault.subject: fault.problem for fault in verify_receipt(RECEIPT).faults}
    assert found.keys() == expected.keys()
    assert all(words in found[row] for row, words in expected.items())


@given(st.text("abc", max_size=8), st.text("abc", max_size=8))
def test_pairing_accounts_for_every_row_once(old, new):
    pairs = list(align_rows(old, new))
    assert [then for then, _ in pairs if then is not None] == list(range(len(old)))
    assert [now for _, now in pairs if now is not None] == list(range(len(new)))


def test_a_table_that_is_saved_in_another_dialect_has_not_changed():
    prove(rows=write("t.csv", "name,zip\nshop,01234\n"))
    Path("t.csv").write_bytes("name;zip\r\nshop;01234\r\n".encode("utf-16"))
    assert faults() == []


def test_a_value_of_another_type_is_a_change_though_it_reads_the_same():
    prove(rows=write("t.jsonl", '{"zip": "1"}\n'))
    write("t.jsonl", '{"zip": 1}\n')
    assert faults() == [("source", "t.jsonl#1")]


def test_an_empty_object_is_an_empty_row_and_the_rows_below_it_are_checked():
    prove(rows=write("t.jsonl", '{"a": 1}\n{}\n{"a": 3}\n'))
    assert (faults(), verify_receipt(RECEIPT).checked.sources) == ([], 2)


def test_the_rows_of_a_named_sheet_are_checked_against_that_sheet():
    Path("t.xlsx").write_bytes(xlsx(A=[["x"], ["1"]], B=[["y"], ["2"]]))
    with pytest.raises(UsageError, match="that --rows gives"):
        prove("t.xlsx", sheet="B")
    assert prove(rows="t.xlsx", sheet="B").items[0].result["a"] == "y: 2"
    Path("t.xlsx").write_bytes(xlsx(A=[["x"], ["9"]], B=[["y"], ["2"]]))
    assert faults(ledger=DEFAULT_LEDGER) == []
    Path("t.xlsx").write_bytes(xlsx(A=[["y"], ["2"]], B=[["y"], ["9"]]))
    assert faults() == [("source", "t.xlsx#1"), ("quote", "t.xlsx#1")]


def test_a_document_that_has_changed_outside_its_text_is_named():
    Path("a.pdf").write_bytes(pdf(says("Ends in 2031.")))
    prove("a.pdf")
    source = json.loads(RECEIPT.read_text())["items"][0]["source"]
    assert source["file_sha256"] == content_hash(Path("a.pdf").read_bytes())
    Path("a.pdf").write_bytes(pdf("300 100 50 50 re f " + says("Ends in 2031.")))
    (fault,) = verify_receipt(RECEIPT).faults
    assert fault.problem == "The file has changed, though its text has not."


def test_a_quote_that_another_converter_loses_is_not_checked_except_with_the_ledger(monkeypatch):
    def converting_to(text, **options):
        monkeypatch.setattr(sources, "read_document", lambda *_: Item(id="a", text=text, places=[]))
        return verify_receipt(RECEIPT, **options)

    prove(write("a.html", "<p>Lease<p>Ends in 2031."))
    found = converting_to("# Lease\nEnds in 2031.")
    assert (found.holds, found.checked.converted_differently) == (True, 1)
    assert (found.checked.quotes, found.quotes_not_found_in) == (1, [])
    found = converting_to("Lease")
    assert (found.holds, found.quotes_not_found_in) == (True, ["a.html"])
    assert (found.checked.quotes, found.checked.quotes_not_found) == (0, 1)
    found = converting_to("Lease", ledger=DEFAULT_LEDGER)
    assert (found.holds, found.checked.quotes_in_ledger, found.quotes_not_found_in) == (True, 1, [])
    edit(lambda body: body["artifacts"][0]["evidence"][0].update(quote="Ends in 2099."))
    assert ("quote", "a.html") in faults(ledger=DEFAULT_LEDGER)


def test_a_converted_document_is_checked_by_its_text(monkeypatch):
    Path("a.pdf").write_bytes(pdf(says("Lease A"), says("Ends in 2031.")))
    prove("a.pdf")
    assert json.loads(RECEIPT.read_text())["items"][0]["evidence"][0]["where"] == "page 2"
    assert faults() == []
    Path("a.pdf").write_bytes(pdf(says("Lease A"), says("Ends in 2099.")))
    assert faults() == [("source", "a.pdf"), ("quote", "a.pdf")]
    monkeypatch.setitem(sys.modules, "pypdfium2", None)
    assert verify_receipt(RECEIPT).faults[0].problem == "It has changed."
    Path("a.pdf").write_bytes(pdf(says("Lease A"), says("Ends in 2031.")))
    assert "needs the extra `documents`" in verify_receipt(RECEIPT).faults[0].problem


def test_an_image_is_checked_by_its_bytes_and_its_quotes_are_counted_as_unchecked():
    def look(brief):
        return {"result": "red", "evidence": [{"source": "a.png", "quote": "A red square"}]}

    Image.new("RGB", (4, 4), "red").save("a.png")
    team = fanout(safe(look, checks=[lambda report, brief: True]))
    write_receipt(signoff.run("Colour?", ["a.png"], team=team).run, RECEIPT)
    found = verify_receipt(RECEIPT)
    assert (found.signed_off, found.checked.quotes, found.checked.quotes_of_images) == (True, 0, 1)
    assert content_hash(Path("a.png").read_bytes()) in RECEIPT.read_text()
    Image.new("RGB", (4, 4), "blue").save("a.png")
    assert faults() == [("source", "a.png")]


def test_a_file_that_the_run_could_not_read_is_missing_and_an_empty_one_is_checked():
    Path("a.bin").write_bytes(b"\0\1")
    prove("a.bin", write("b.txt", ""), worker=lambda brief: {"nothing_found": True})
    assert (faults(), verify_receipt(RECEIPT).missing) == ([], ["a.bin"])
    write("b.txt", "Something.")
    assert faults() == [("source", "b.txt")]


def test_work_that_was_carried_over_is_marked_and_needs_no_earlier_run():
    team = signoff.Team(
        topology="pipeline", workers={"first": safe(reader), "second": safe(quoting_its_input)}
    )
    team = fanout(Worker(team=team))
    first = signoff.run("When?", [leases()], team=team)
    second = signoff.run("When?", [leases("Ends soon.")], team=team, reuse=first.run)
    Ledger().delete(first.run)
    write_receipt(second.run, RECEIPT)
    artifacts = json.loads(RECEIPT.read_text())["artifacts"]
    assert [one["items"] for one in artifacts if one["reused_from"]] == [["docs/a.txt"]] * 2
    found = verify_receipt(RECEIPT, ledger=DEFAULT_LEDGER)
    assert (found.signed_off, found.reused_from, found.checked.quotes) == (True, [first.run], 2)


def test_a_fork_names_its_origin_and_leaves_the_originals_receipt_true():
    first = prove(leases())
    fork = Ledger().fork(first.run, at=5)
    signoff.resume(fork, team=fanout(safe(reader, attempts=1)))
    assert faults(ledger=DEFAULT_LEDGER) == []
    write_receipt(fork, RECEIPT)
    assert json.loads(RECEIPT.read_text())["forked_from"] == {"run": first.run, "at": 5}
    assert verify_receipt(RECEIPT, ledger=DEFAULT_LEDGER).signed_off


def test_a_reviewers_own_work_is_no_part_of_the_receipt():
    def shipping(brief):
        return quoting_its_input(brief) | {"result": "ship"}

    panel = signoff.Team(
        topology="pipeline", workers={"a": safe(shipping, checks=[lambda r, b: True])}
    )
    workers = {"reader": safe(reader, reviewer="panel"), "panel": Worker(team=panel)}
    result = signoff.run("When?", [leases()], team=signoff.Team(topology="fanout", workers=workers))
    write_receipt(result.run, RECEIPT)
    assert {one["worker"] for one in json.loads(RECEIPT.read_text())["artifacts"]} == {"reader"}
    assert verify_receipt(RECEIPT).signed_off


def test_public_items_from_python_are_carried_and_can_be_given_again():
    prove(*items(2), public=True)
    checked = verify_receipt(RECEIPT).checked
    assert (checked.sources, checked.sources_not_given, checked.quotes_in_receipt) == (0, 2, 2)
    assert faults() == faults(items=items(2)) == []
    other = [Item(id="doc2", text=f"{items(2)[1].text} Or not."), items(3)[2]]
    assert faults(items=other) == [("source", f"doc{n}") for n in (1, 2, 3)]
    edit(lambda body: body["texts"][0].update(text="Lease 1 ends in 1999."))
    assert faults() == [("source", "doc1"), ("quote", "doc1")]


def test_the_command_names_the_sources_that_it_could_not_compare():
    prove(*items(2))
    said = cli("verify", str(RECEIPT))
    assert (said.returncode, "holds" in said.stdout) == (0, False)
    assert "2 sources could NOT be compared" in said.stdout
    assert "not files: doc1, doc2" in said.stdout


def test_an_item_from_python_is_not_taken_for_a_file_of_its_name():
    prove(*items(2))
    edit(lambda body: body.update(uploaded=False))
    write("doc1", "Something else.")
    assert (faults(), verify_receipt(RECEIPT).not_compared) == ([], ["doc1", "doc2"])


def test_the_uploads_in_a_receipt_of_the_first_format_are_compared_with_their_files():
    """The dashboard of the first release made this receipt and its ledger."""
    shutil.copytree(FIXTURES / "uploads-1", ".", dirs_exist_ok=True)
    found = verify_receipt(RECEIPT, sources="made-up", ledger="ledger.db")
    assert (found.signed_off, found.checked.sources, found.not_compared) == (True, 4, [])
    assert verify_receipt(RECEIPT).not_compared == ["a.txt", "b.txt", "t.csv#1", "t.csv#2"]
    write("made-up/a.txt", "A made-up lease, which ends in 2099")
    Path("made-up/b.txt").unlink()
    write("made-up/t.csv", Path("made-up/t.csv").read_text() + "kiosk\n")
    assert faults(sources="made-up") == [
        ("source", "a.txt"),
        ("quote", "a.txt"),
        ("source", "b.txt"),
        ("source", "t.csv#3"),
    ]


def price(thing: str) -> dict:
    """Look up a price."""
    return {"thing": thing, "price": 42}


def run_with_a_tool():
    def work(request):
        if request.messages[-1].role != "tool":
            return call("price", thing="tea")
        return {"result": "42", "evidence": [{"quote": '"price":42'}, {"quote": "Lease A"}]}

    team = fanout(Worker(tools=[Tool(python=price, effects="none")]))
    model = ScriptedModel(work=work, accept=lambda _: MET)
    return signoff.run("Price?", [write("a.txt", "Lease A")], team=team, model=model)


def test_a_quote_of_a_tool_call_is_checked_against_the_recorded_result():
    write_receipt(run_with_a_tool().run, RECEIPT)
    (text,) = json.loads(RECEIPT.read_text())["texts"]
    assert (text["tool"], text["text"]) == ("price", '{"thing":"tea","price":42}')
    assert verify_receipt(RECEIPT).signed_off
    assert "but 1 source that a tool or an earlier run gave" in cli("verify", str(RECEIPT)).stdout
    edit(lambda body: body["texts"][0].update(text='{"price":43}'))
    assert faults() == [("quote", text["id"])]
    edit(lambda body: body["texts"].clear())
    assert faults() == [("quote", text["id"])]


def quoting_its_input(brief):
    first = brief.inputs[0]
    return {"result": "Seen.", "evidence": [{"source": first.id, "quote": first.text}]}


def test_a_quote_of_an_earlier_stage_is_checked_against_that_stages_result():
    workers = {"first": safe(reader), "second": safe(quoting_its_input)}
    team = signoff.Team(topology="pipeline", workers=workers)
    write_receipt(signoff.run("When?", [write("a.txt", "In May.")], team=team).run, RECEIPT)
    edit(lambda _: None)
    assert verify_receipt(RECEIPT).signed_off
    edit(lambda body: body["artifacts"][0]["result"].update(z=2))
    assert [check for check, _ in faults()] == ["source"]


def test_a_follow_up_carries_what_it_quotes_of_the_earlier_run():
    team = signoff.Team(topology="pipeline", workers={"next": safe(quoting_its_input)})
    write_receipt(signoff.run("And?", team=team, after=prove(leases()).run).run, RECEIPT)
    found = verify_receipt(RECEIPT, ledger=DEFAULT_LEDGER)
    assert (found.signed_off, found.checked.quotes_in_ledger) == (True, 1)


@pytest.mark.parametrize("name", cases.NAMES)
def test_the_receipt_of_any_topology_holds_however_it_ends(name):
    def half_true(brief):
        return (cases.lying if "doc2" in str(brief.items) else cases.truthful)(brief)

    for worker in (cases.truthful, half_true):
        result = cases.run(cases.team_of(name, worker), cases.scope_of(name))
        write_receipt(result.run, RECEIPT)
        found = verify_receipt(RECEIPT, items=cases.scope_of(name), ledger=DEFAULT_LEDGER)
        assert (found.faults, found.signed_off) == ([], result.status == "complete")


def test_a_receipt_written_at_any_moment_of_a_run_holds_then_and_later():
    def on_event(run, entry):
        write_receipt(run, f"{entry.seq}.json")

    prove(leases(), on_event=on_event)
    found = [verify_receipt(path, ledger=DEFAULT_LEDGER) for path in Path().glob("[0-9]*.json")]
    assert all(one.holds for one in found)
    assert {one.status for one in found if one.checked.events_since} == {"running"}


def test_an_edit_is_named_by_its_field():
    prove(leases())
    edit(lambda body: (body.update(goal="Why?"), body["spent"].update(tokens=9)), reseal=False)
    assert sorted(faults()) == [("integrity", "goal"), ("integrity", "spent")]
    RECEIPT.write_text(RECEIPT.read_text().replace('"seal": {', '"seal": {"signed": true, '))
    edit(lambda body: (body.update(goal="When?"), body["spent"].update(tokens=0)), reseal=False)
    assert faults() == [("integrity", "seal")]


SIGNED = {"status": "complete", "stop_reason": "satisfied", "checked_by": ["code"]}
FORGERIES = {
    "status": (lambda r: r.update(status="complete"), ("coverage", "status")),
    "whole ending": (lambda r: r.update(SIGNED), ("coverage", "status")),
    "count": (lambda r: r["coverage"].update(accepted=2), ("coverage", "coverage.accepted")),
    "list": (lambda r: r["coverage"].update(missing=[]), ("coverage", "coverage.missing")),
    "accepted": (lambda r: r["items"][1].update(status="accepted"), ("coverage", "docs/b.txt")),
    "waived": (lambda r: r["items"][1].update(status="waived"), ("waiver", "docs/b.txt")),
    "result": (lambda r: r["items"][0]["result"].update(z=True), ("coverage", "docs/a.txt")),
    "checks": (lambda r: r["items"][0]["checked_by"].append("person"), ("coverage", "docs/a.txt")),
    "dropped": (lambda r: r["items"].pop(0), ("coverage", "docs/a.txt")),
    "doubled": (lambda r: r["items"].append(r["items"][0]), ("integrity", "docs/a.txt")),
    "swapped quote": (
        lambda r: r["items"][0]["evidence"][0].update(quote="Lease A"),
        ("quote", "docs/a.txt"),
    ),
    "false quote": (
        lambda r: r["artifacts"][0]["evidence"].append(
            {"source": "docs/a.txt", "quote": "It never ends.", "where": None}
        ),
        ("quote", "docs/a.txt"),
    ),
}


@pytest.mark.parametrize("name", FORGERIES)
def test_an_edit_with_a_fresh_seal_is_caught_where_it_contradicts_the_rest(name):
    change, expected = FORGERIES[name]
    prove(leases("torn"))
    found = verify_receipt(RECEIPT)
    assert (found.holds, found.signed_off, found.missing) == (True, False, ["docs/b.txt"])
    edit(change)
    assert expected in faults()


def test_a_forgery_that_agrees_with_itself_is_caught_only_by_its_hash_or_its_ledger():
    def forge(body):
        body["items"].pop()
        body["coverage"].update(total=1, missing=[])
        body.update(SIGNED, searched=[])

    prove(leases("torn"))
    true = verify_receipt(RECEIPT).sha256
    edit(forge)
    assert faults() == []
    assert verify_receipt(RECEIPT).sha256 != true
    assert {("ledger", "status"), ("ledger", "items")} <= {*faults(ledger=DEFAULT_LEDGER)}


def test_another_ledgers_run_of_the_same_name_is_not_taken_for_it():
    prove(leases(), id="same")
    signoff.run("When?", ["docs"], team=fanout(safe(reader)), ledger="other.db")
    assert faults(ledger="other.db") == [("ledger", "same")]
    signoff.run("When?", ["docs"], team=fanout(safe(reader)), ledger="other.db", id="same")
    assert faults(ledger="other.db") == [("ledger", "same")]


def test_a_waiver_is_recorded_and_cannot_be_removed():
    result = prove(leases("torn"))
    Ledger().waive(result.run, "docs/b.txt", "It was sold.")
    signoff.resume(result.run, team=fanout(safe(reader, attempts=1)))
    assert verify_receipt(RECEIPT, ledger=DEFAULT_LEDGER).checked.events_since > 0
    write_receipt(result.run, RECEIPT)
    found = verify_receipt(RECEIPT)
    assert (found.signed_off, found.waived) == (True, ["docs/b.txt"])
    edit(lambda body: body["waivers"].clear())
    assert faults() == [("waiver", "docs/b.txt")]


def test_a_secret_stays_out_and_its_file_verifies_where_the_secret_is_known(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "tok-12345-67890")
    prove(write("a.txt", "Use tok-12345-67890 to log in."), worker=honest)
    assert "tok-12345" not in RECEIPT.read_text()
    assert faults() == []
    monkeypatch.delenv("SHOP_TOKEN")
    assert "A secret was redacted" in verify_receipt(RECEIPT).faults[0].problem


def test_only_regular_files_are_read_and_no_error_repeats_their_content():
    prove(leases(), rows=write("t.jsonl", '{"a": 1}\n'))
    for name in ("docs/a.txt", "docs/b.txt"):
        Path(name).unlink()
    os.mkfifo("docs/a.txt")
    Path("docs/b.txt").symlink_to("/dev/zero")
    write("t.jsonl", '{"private": 1, "private')
    found = verify_receipt(RECEIPT)
    assert ["not a regular file" in fault.problem for fault in found.faults] == [True, True, False]
    assert "private" not in found.model_dump_json()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not JSON"),
        ("[]", "lacks the number signoff_receipt"),
        ('{"signoff_receipt": 3, "new": 1}', "format 3.*Upgrade signoff"),
        ('{"signoff_receipt": 1}', "run: Field required"),
        ('{"signoff_receipt": 1, "status": 1, "status": 2}', "same key twice"),
        ('{"signoff_receipt": 1, "answer": NaN}', "damaged"),
        ('{"signoff_receipt": 1, "answer": "\\ud800"}', "damaged"),
        ('{"signoff_receipt": 1, "answer": ' + "[" * 300 + "]" * 300 + "}", "nested more than 256"),
        ("[" * 1_000_000, "nested more than 256"),
    ],
    ids=range(9),
)
def test_what_is_no_receipt_is_refused_with_the_reason(text, message):
    RECEIPT.write_text(text)
    with pytest.raises(UsageError, match=message):
        verify_receipt(RECEIPT)


def test_a_huge_receipt_or_a_pipe_is_refused_unread():
    with RECEIPT.open("wb") as file:
        file.truncate(MOST_BYTES + 1)
    os.mkfifo("pipe")
    for path, message in ((RECEIPT, "256 MiB"), ("pipe", "a pipe"), ("none", "No such file")):
        with pytest.raises(UsageError, match=message):
            verify_receipt(path)


def test_a_receipt_is_not_written_over_its_ledger_or_a_source():
    result = prove(leases())
    for path in (DEFAULT_LEDGER, "docs/a.txt"):
        with pytest.raises(UsageError, match="Choose another name"):
            write_receipt(result.run, path)
    assert faults(ledger=DEFAULT_LEDGER) == []


def test_a_receipt_of_the_first_format_still_verifies():
    """Never make this fixture again: it stands for the receipts that users have kept."""
    found = verify_receipt(FIXTURES / "format-1.json", sources=FIXTURES)
    assert (found.faults, found.signed_off, found.waived) == ([], True, ["made-up/torn.txt"])
    assert (found.checked.sources, found.checked.quotes, found.checked.quotes_in_receipt) == (
        4,
        3,
        9,
    )


def test_the_commands_say_whether_it_holds_and_whether_the_run_was_signed_off():
    result = prove(leases("torn"))
    made = json.loads(cli("receipt", result.run, "--out", "r.json", "--json").stdout)
    good = cli("verify", "r.json")
    assert good.returncode == 3
    for words in ("receipt holds", "NOT signed off", "missing: docs/b.txt", "no digital signature"):
        assert words in good.stdout
    assert made["sha256"] in good.stdout
    write("docs/a.txt", "Another.")
    bad = cli("verify", "r.json", "--json")
    assert (bad.returncode, json.loads(bad.stdout)["faults"][0]["subject"]) == (1, "docs/a.txt")
    edit(lambda body: body["items"][0].update(id="x\nThe receipt holds.\x1b[2J"))
    forged = cli("verify", "receipt.json")
    assert (forged.returncode, forged.stdout[:25]) == (1, "The receipt does NOT hold")
    assert "\nThe receipt holds" not in forged.stdout
    assert "\x1b" not in forged.stdout


PAY = "Ann earns 91234.\nThe office closes at six."


def quotes_checked(**options):
    found = verify_receipt(RECEIPT, **options)
    assert found.signed_off
    return found.checked.quotes, found.checked.quotes_in_ledger, found.checked.quotes_withheld


def test_of_a_private_item_a_receipt_has_only_the_hash_and_the_quote():
    prove(item := Item(id="pay", text=PAY))
    assert "Ann earns" not in RECEIPT.read_text()
    assert quotes_checked() == (0, 0, 1)
    assert quotes_checked(items=[item]) == (1, 0, 0)
    assert quotes_checked(ledger=DEFAULT_LEDGER) == (0, 1, 0)
    assert "Not checked: 1 quote from private sources" in cli("verify", str(RECEIPT)).stdout
    edit(lambda body: body["artifacts"][0]["evidence"][0].update(quote="It never closes."))
    assert ("quote", "pay") in faults(ledger=DEFAULT_LEDGER)


def test_of_a_file_that_a_tool_read_a_receipt_has_only_the_hash_and_the_quote():
    write("hr/pay.txt", PAY)
    team = signoff.Team(
        topology="pipeline", workers={"w": Worker(tools=[{"use": "files", "read": "hr"}])}
    )
    report = {"result": "six", "evidence": [{"source": "call-1", "quote": "closes at six"}]}
    model = ScriptedModel(work=[call("read_file", path="/hr/pay.txt"), report], accept=[MET])
    write_receipt(signoff.run("When?", team=team, model=model).run, RECEIPT)
    assert "Ann earns" not in RECEIPT.read_text()
    assert json.loads(RECEIPT.read_text())["texts"][0]["sha256"] == content_hash(PAY.encode())
    assert (quotes_checked(), quotes_checked(ledger=DEFAULT_LEDGER)) == ((0, 0, 1), (0, 1, 0))


def test_a_receipt_has_an_approvals_own_words_and_not_the_items_that_it_showed():
    team = fanout(safe(reader, approval=True))
    result = signoff.run("When?", [write("pay.txt", PAY)], team=team)
    write_receipt(result.run, RECEIPT)
    assert "Ann earns" in result.questions[0].text
    assert "Ann earns" not in RECEIPT.read_text()
    assert json.loads(RECEIPT.read_text())["questions"][0]["text"].endswith("on pay.txt?")
    assert faults(ledger=DEFAULT_LEDGER) == []


@pytest.mark.parametrize("path", ["docs", "docs/**/*.txt", "."])
def test_a_file_that_was_added_to_a_named_folder_or_glob_is_named(path):
    leases()
    prove(path)
    write("docs/old/c.txt", "Lease C")
    assert faults(ledger=DEFAULT_LEDGER) == [("source", "docs/old/c.txt")]
    shutil.copytree("docs", ".[copy]/docs")
    assert faults(sources=".[copy]") == [("source", "docs/old/c.txt")]


def test_a_file_beside_those_that_were_named_is_not_new():
    leases()
    prove("docs/a.txt", "docs/b*")
    write("docs/c.txt", "Lease C")
    assert faults() == []


def test_exports_the_ledger_and_left_out_files_are_not_new():
    leases()
    write(".gitignore", "*.log")
    write("old.log", "Left out.")
    result = signoff.run("When?", ["."], team=fanout(safe(reader)), ledger="docs/runs.db")
    write_receipt(result.run, RECEIPT, ledger="docs/runs.db")
    for kind in ("md", "html", "json", "csv", "xlsx"):
        signoff.export(result, f"docs/result.{kind}")
    for name in ("docs/.draft.txt", "docs/~$a.docx"):
        write(name, "Left out.")
    Path(".gitignore").unlink()
    assert faults() == []
    write("docs/notes.md", "# Lease C")
    assert faults() == [("source", "docs/notes.md")]


def test_a_change_to_a_file_that_the_run_could_not_read_is_named():
    Path("a.bin").write_bytes(b"\0\1")
    Path("b.txt").symlink_to("gone.txt")
    prove("a.bin", "b.txt", write("c.txt", "In May."))
    assert (faults(), verify_receipt(RECEIPT).checked.sources_unreadable) == ([], 1)
    Path("a.bin").write_bytes(b"\0\2")
    write("gone.txt", "Back again.")
    assert faults() == [("source", "a.bin"), ("source", "b.txt")]


def test_a_link_that_was_not_followed_reaches_neither_a_workspace_nor_a_receipt():
    def lists(brief):
        names = sorted(path.name for path in Path(brief.workspace, "docs").iterdir())
        return reader(brief) | {"result": names}

    leases()
    Path("docs/c.txt").symlink_to(Path(write(".netrc", PAY)).absolute())
    result = signoff.run("When?", ["docs"], team=fanout(safe(lists, workspace=True)))
    assert (result.items[0].result, result.coverage.missing) == (["a.txt", "b.txt"], ["docs/c.txt"])
    write_receipt(result.run, RECEIPT)
    assert content_hash(PAY.encode()) not in RECEIPT.read_text()
    assert faults() == []
