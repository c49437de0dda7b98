"""A result never replaces a source, and never becomes one by accident."""

import tracemalloc
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import pytest

import signoff
from signoff.outputs.export import KINDS
from signoff.outputs.files import is_export
from support import cli, fanout, honest, safe, write

LEASE = "It ends in 2031."


def run(*paths, **more):
    return signoff.run("When?", paths, team=fanout(safe(honest)), **more)


def test_export_spares_the_files_of_the_run_from_any_folder(monkeypatch):
    write("docs/a.md", LEASE)
    write("rows.csv", f"lease\n{LEASE}\n")
    result, home = run("docs", rows="rows.csv"), Path.cwd()
    read_back = signoff.Result.model_validate_json(result.model_dump_json())
    assert read_back == result
    for one, folder in ((read_back, home), (result, home), (result, home / "docs")):
        monkeypatch.chdir(folder)
        for name in ("docs/a.md", "rows.csv"):
            with pytest.raises(signoff.SignoffError, match="it is an input of the run"):
                signoff.export(one, home / name)
    assert (home / "docs/a.md").read_text() == LEASE


def test_export_replaces_any_other_file():
    write("a.md", LEASE)
    signoff.export(run("a.md"), write("notes.md", "Old notes."))
    assert Path("notes.md").read_text().startswith("# Signed off")


@pytest.mark.parametrize("searched", ["docs", "docs/*"])
def test_a_search_leaves_out_earlier_results_and_names_them(searched):
    write("docs/a.md", LEASE)
    first = run("docs")
    for kind in KINDS:
        signoff.export(first, f"docs/table.{kind}")
    signoff.write_receipt(first.run, "docs/receipt.json")
    second = run(searched)
    assert [item.id for item in second.items] == ["docs/a.md"]
    assert {*second.coverage.left_out} == {"docs/receipt.json", *(f"docs/table.{k}" for k in KINDS)}
    named = run(searched, "docs/table.md")
    assert [item.id for item in named.items] == ["docs/a.md", "docs/table.md"]


def test_files_that_only_resemble_a_result_are_read():
    write("docs/a.md", f"# Signed off\n\n{LEASE}")
    write("docs/b.csv", "job,run_status\nnightly,complete\n")
    write("docs/c.json", '{"status": "complete", "coverage": {"accepted": 3}}')
    assert len(run("docs").items) == 3


def test_the_same_command_can_write_into_the_folder_that_it_reads_twice():
    write("docs/a.md", LEASE)
    write("team.yaml", "topology: fanout\nworkers: {read: {python: work.py:read}}")
    report = {"result": "2031", "evidence": [{"source": "docs/a.md", "quote": LEASE}]}
    write("work.py", f"def read(brief): return {report}")
    for _ in range(2):
        done = cli("run", "When?", "docs", "--team=team.yaml", "--out=docs/table.xlsx")
        assert done.returncode == 0, done.stderr
        assert "Coverage: 1 of 1 accepted" in done.stdout + done.stderr


def test_looking_for_earlier_results_does_not_unpack_a_whole_workbook():
    with (
        ZipFile("b.xlsx", "w", ZIP_DEFLATED, compresslevel=1) as workbook,
        workbook.open("xl/sharedStrings.xml", "w") as strings,
    ):
        for _ in range(256):
            strings.write(bytes(2**20))
    tracemalloc.start()
    try:
        assert not is_export(Path("b.xlsx"))
        assert tracemalloc.get_traced_memory()[1] < 256 * 2**20
    finally:
        tracemalloc.stop()
