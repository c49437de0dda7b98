import json
import zipfile
from pathlib import Path

import pytest
from audits import SHAPE, audited, check, leases, read, table, team, waiting
from outputs.test_export import sheets

import signoff
from signoff import Ledger, SignoffError, Team, Worker
from support import cli, events, fanout, safe, write


def ending(result):
    return result.status, result.stop_reason


def draws(run="r1"):
    return [(one.number, one.seed) for one in events(Ledger().result(run), "audit_started")]


def rents(count):
    return [(f"doc{n}", "rent") for n in range(count)]


def test_a_clean_table_passes_and_its_empty_cells_are_bounded_apart():
    assert table(200).audit is None
    result = audited()
    assert ending(result) == ("complete", "satisfied")
    assert result.audit.summary == (
        "62 of 200 filled cells checked, 0 wrong: at most 5% are wrong, at 95% confidence. "
        "62 of 200 empty cells checked, 0 wrong: at most 5% are wrong, at 95% confidence."
    )
    assert (result.audit.passed, result.audit.by, result.audit.at_most_wrong) == (
        True,
        "person",
        0.05,
    )


def test_wrong_empty_cells_fail_an_audit_whose_filled_ones_are_right():
    table(60)
    for item, field in waiting(Ledger().audit("r1")):
        if field == "pet" and Ledger().result("r1").audit.passed is None:
            Ledger().mark("r1", item, field=field, value="cat")
    found = Ledger().result("r1").audit
    assert (found.passed, found.wrong, found.empty.wrong, found.waiting) == (False, 0, 4, [])


def test_it_can_be_left_and_taken_up_again():
    table(100)
    first = waiting(Ledger().audit("r1", max_wrong=0.1))
    assert check(first[:5]).status == "complete"
    again = Ledger().audit("r1")
    assert (waiting(again), again.audit.checked, again.audit.max_wrong) == (first[5:], 5, 0.1)
    assert len(draws()) == 1


def test_an_error_calls_for_the_next_stage_and_counts_though_it_is_corrected():
    table(200)
    first, *rest = waiting(Ledger().audit("r1"))
    Ledger().mark("r1", first[0], field="rent", value=1)
    result = check(rest)
    assert result.audit.passed is None
    result = check(waiting(result))
    assert (result.audit.passed, result.audit.wrong_by_column) == (True, {"rent": 1})
    assert result.audit.checked > 62
    assert "Wrong by column: rent 1." in result.audit.summary


def test_cells_that_were_marked_before_are_no_part_of_the_sample():
    table(200)
    check(rents(100))
    result = Ledger().audit("r1")
    assert (result.audit.checked, result.audit.marked_before, result.audit.passed) == (0, 100, None)
    assert set(waiting(result)).isdisjoint(rents(100))


def test_it_stops_as_soon_as_it_cannot_pass_and_says_what_to_do():
    table(200, bad=200)
    result = check(waiting(Ledger().audit("r1"))[:6])
    assert ending(result) == ("partial", "audit_failed")
    assert (result.audit.checked, result.audit.waiting, result.audit.passed) == (6, [], False)
    assert "Redo or check the column rent" in result.reason
    assert "signoff audit r1 --max-wrong 0" in result.reason
    assert Ledger().explain("r1").findings[0].name == "audit_failed"


@pytest.mark.parametrize("send_back", [False, True])
def test_fixing_the_samples_own_errors_earns_no_new_draw(send_back):
    table(200, bad=100)
    failed = audited(send_back=send_back)
    assert ending(failed) == ("partial", "audit_failed")
    assert ending(signoff.resume("r1", team=team())) == ("partial", "audit_failed")
    assert Ledger().audit("r1").audit == failed.audit
    assert len(draws()) == 1


def test_another_limit_uses_the_same_draw_and_a_failure_holds_until_one_passes():
    table(200, bad=100)
    audited()
    assert Ledger().audit("r1", max_wrong=0.06).audit.passed is False
    assert ending(Ledger().audit("r1", max_wrong=0)) == ("blocked", "needs_input")
    assert len(set(draws())) == 1


@pytest.mark.parametrize("send_back", [False, True])
def test_a_repaired_column_gets_a_new_draw_with_less_of_the_risk(send_back):
    table(200, bad=100)
    assert audited(send_back=send_back).audit.passed is False
    check(rents(100), send_back=send_back)
    assert signoff.resume("r1", team=team()).status != "complete"
    result = audited()
    assert (ending(result), result.audit.number) == (("complete", "satisfied"), 2)


@pytest.mark.parametrize("count", [5, 200])
def test_checking_every_cell_always_passes(count):
    table(count, bad=count)
    audited()
    result = audited(max_wrong=0)
    assert (result.status, result.audit.at_most_wrong) == ("complete", 0)
    assert f"{count} of {count} filled cells checked" in result.audit.summary


def test_a_cell_that_was_redone_is_not_checked_until_someone_marks_it_again():
    table(5, bad=1)
    assert audited(send_back=True).audit.passed is False
    assert ending(signoff.resume("r1", team=team())) == ("partial", "audit_failed")
    result = check(rents(1))
    assert (result.status, result.audit.wrong, result.audit.at_most_wrong) == ("complete", 1, 0)


def test_a_required_audit_blocks_sign_off_and_a_resume_does_nothing():
    blocked = table(30, max_wrong=0.05)
    assert ending(blocked) == ("blocked", "needs_input")
    assert "signoff audit r1" in blocked.reason
    assert Ledger().explain("r1").findings[0].name == "awaits_audit"
    before = len(events(blocked))
    assert signoff.resume("r1") == blocked
    assert len(events(blocked)) == before
    later = signoff.run("More?", leases(1), team=team(), after="r1")
    assert any("It was not signed off" in line for line in later.unresolved)
    assert ending(audited()) == ("complete", "satisfied")


@pytest.mark.parametrize("looser", [{"max_wrong": 0.2}, {"confidence": 0.6}])
def test_a_looser_audit_neither_satisfies_the_run_nor_undoes_one_that_did(looser):
    table(100, max_wrong=0.05)
    result = audited(**looser)
    assert (result.audit.passed, result.status) == (True, "blocked")
    assert audited().status == "complete"
    assert Ledger().audit("r1", **looser).status == "complete"


def test_a_teams_limit_holds_from_inside_another_team():
    outer = Team(topology="fanout", workers={"inner": Worker(team=team(max_wrong=0.2))})
    assert table(3, team=outer).status == "blocked"
    result = audited()
    assert (result.status, result.audit.max_wrong) == ("complete", 0.2)


def test_a_passed_audit_outlasts_the_redoing_of_a_cell_that_was_sent_back():
    table(200, max_wrong=0.05)
    spare = next(row.id for row in audited().items if row.cells["rent"].support != "person")
    Ledger().mark("r1", spare, field="rent", wrong="Look again.")
    assert Ledger().result("r1").status == "partial"
    assert Ledger().explain("r1").findings[0].name == "awaits_resume"

    def other(brief):
        return read(brief) | {"result": {"rent": 5, "pet": None}}

    result = signoff.resume("r1", team=fanout(safe(other, result=SHAPE)))
    assert (result.status, result.audit.passed) == ("complete", True)


def correct(names, value):
    for name in names:
        Ledger().mark("r1", name, field="rent", value=value)
    return Ledger().result("r1")


def unchecked(result):
    return [row.id for row in result.items if row.cells["rent"].support != "person"]


def test_a_passed_audit_goes_stale_once_people_find_more_errors_than_it_allows():
    table(200, max_wrong=0.05)
    spare = unchecked(passed := audited())
    assert passed.audit.at_most_wrong == 10 / 200
    assert correct(spare[:10], 5).audit.summary == passed.audit.summary
    result = correct(spare[10:11], 5)
    assert (result.status, result.audit.stale, result.audit.passed) == ("blocked", True, None)
    assert "at most" not in result.audit.summary
    signoff.write_receipt("r1", "receipt.json")
    assert not signoff.verify_receipt("receipt.json").signed_off
    assert correct(spare[10:11], 1000 + int(spare[10][3:])).status == "complete"
    correct(spare[11:12], 5)
    assert Ledger().audit("r1").audit.number == 2


def test_an_audit_does_not_pass_if_errors_outside_its_sample_already_refute_it():
    table(200, max_wrong=0.05)
    sample = waiting(Ledger().audit("r1"))
    correct([f"doc{n}" for n in range(200) if (f"doc{n}", "rent") not in sample][:11], 5)
    assert (check(sample).status, Ledger().result("r1").audit.stale) == ("blocked", True)


def test_a_bound_is_not_kept_for_a_table_that_has_lost_the_cells_that_diluted_it():
    table(200, max_wrong=0.05)
    check([(f"doc{n}", "pet") for n in range(100)])
    assert audited().audit.empty.at_most_wrong == 10 / 200
    Ledger().mark("r1", "doc0", field="pet", value="dog")
    assert Ledger().result("r1").audit.stale


def test_a_passed_audit_goes_stale_if_a_worker_changes_a_cell_that_nobody_sent_back():
    table(200, max_wrong=0.05)
    spare = next(row.id for row in audited().items if "person" not in row.checked_by)
    Ledger().mark("r1", spare, field="rent", wrong="Look again.")

    def other(brief):
        return read(brief) | {"result": {"rent": 5, "pet": "dog"}}

    result = signoff.resume("r1", team=fanout(safe(other, result=SHAPE)))
    assert (result.status, result.audit.stale, result.audit.passed) == ("blocked", True, None)
    assert Ledger().audit("r1").audit.number == 2


def test_a_fork_from_before_the_audit_has_its_failure():
    before = len(events(table(200, bad=100)))
    audited()
    result = signoff.resume(Ledger().fork("r1", at=before - 1), team=team())
    assert ending(result) == ("partial", "audit_failed")
    assert draws(result.run) == draws()


@pytest.mark.parametrize(("bad", "status"), [(0, "complete"), (100, "partial")])
def test_a_run_that_reuses_the_same_table_has_the_same_audit(bad, status):
    table(200, bad, max_wrong=0.05)
    first = audited()
    again = table(200, bad, max_wrong=0.05, reuse="r1")
    assert (again.status, again.audit.summary) == (status, first.audit.summary)
    Ledger().audit("r2", max_wrong=0.04)
    Ledger().delete("r1")
    Ledger().copy("r2", to="other.db")
    signoff.write_receipt("r2", "receipt.json")
    assert signoff.verify_receipt("receipt.json", ledger="other.db").faults == []


def test_runs_that_reuse_one_table_share_a_draw_whichever_is_audited_first():
    table(100, bad=50), table(100, bad=50, reuse="r1")
    failed = audited("r2")
    assert Ledger().audit("r1").audit.summary == failed.audit.summary


def test_a_reuse_with_more_items_is_a_new_table_that_shares_the_risk():
    table(60)
    audited()
    assert table(63, reuse="r1").audit is None
    assert Ledger().audit("r2").audit.number == 2


def test_a_reuse_keeps_the_limit_unless_it_has_its_own_or_another_goal():
    table(3, max_wrong=0.05)
    assert ending(table(4, reuse="r1")) == ("blocked", "needs_input")
    assert Ledger().audit("r2").audit.max_wrong == 0.05
    assert "at most 20%" in table(5, reuse="r1", team=team(max_wrong=0.2)).reason
    assert signoff.run("Other?", leases(3), team=team(), reuse="r1").status == "complete"


def test_adding_an_item_does_not_get_a_failed_table_signed_off():
    table(60, bad=30)
    assert audited(max_wrong=0.1).audit.passed is False
    again = table(61, bad=30, reuse="r1")
    assert ending(again) == ("blocked", "needs_input") and "at most 10%" in again.reason
    audited(max_wrong=0)
    assert table(61, bad=30, reuse="r1").status == "complete"


@pytest.mark.parametrize("count", [10, 200])
def test_a_fork_from_before_a_failed_table_was_repaired_gets_the_repairs_or_waits(count):
    before = len(events(table(count, bad=count // 2)))
    audited()
    check(rents(count))
    assert audited().status == "complete"
    result = signoff.resume(Ledger().fork("r1", at=before - 1), team=team())
    assert (result.status, result.items[0].result["rent"]) == ("complete", 1000)

    def other(brief):
        return read(brief) | {"result": {"rent": 5, "pet": None}}

    result = signoff.resume(Ledger().fork("r1", at=1), team=fanout(safe(other, result=SHAPE)))
    assert ending(result) == ("blocked", "needs_input")


def test_waiving_a_follow_ups_missing_item_does_not_hide_a_failed_audit():
    write("broken.pdf", "It is no PDF.")
    signoff.run("Terms?", [*leases(5, bad=5), "broken.pdf"], team=team())
    assert audited(send_back=True).audit.passed is False
    later = signoff.run("More?", leases(1), team=team(), after="r1")
    assert any("The audit failed" in line for line in later.unresolved)


def test_a_copy_draws_the_same_sample_and_another_run_does_not():
    table(200), table(200)
    Ledger().copy("r1", to="other.db")
    drawn = waiting(Ledger().audit("r1"))
    assert waiting(Ledger("other.db").audit("r1")) == drawn != waiting(Ledger().audit("r2"))


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"max_wrong": 5}, "such as 0.05, not 5"),
        ({"max_wrong": float("nan")}, "share from 0"),
        ({"confidence": 95}, "such as 0.95"),
        ({"budget": {"tokens": 5}}, "--model"),
        ({"model": {"base_url": "http://127.0.0.1:9/v1"}}, "which model"),
    ],
)
def test_bad_terms_are_refused_and_nothing_is_recorded(terms, message):
    result = table(2)
    with pytest.raises(SignoffError, match=message):
        Ledger().audit("r1", **terms)
    assert not events(result, "audit_started")


def test_no_sample_is_drawn_from_a_table_that_is_about_to_change_or_from_none():
    table(2)
    Ledger().mark("r1", "doc0", field="rent", wrong="No.")
    with pytest.raises(SignoffError, match="signoff resume r1"):
        Ledger().audit("r1")
    with pytest.raises(SignoffError, match="needs a table"):
        signoff.run("Hello?", team=team(max_wrong=0.05))


def test_a_workbook_says_which_cells_wait():
    table(30)
    headings, *rows = sheets(result := Ledger().audit("r1"))["Evidence"]
    marked = {(row[0], row[1]) for row in rows if row[headings.index("audit")] == "waiting"}
    assert marked == set(waiting(result))


def test_every_export_has_the_sentence():
    table(30)
    result = audited()
    for kind in ("md", "html", "json", "csv", "xlsx"):
        signoff.export(result, path := Path(f"out.{kind}"))
        data = (
            zipfile.ZipFile(path).read("xl/sharedStrings.xml")
            if kind == "xlsx"
            else path.read_bytes()
        )
        assert f"{result.audit.checked} of 30 filled cells checked, 0 wrong" in data.decode(), kind


def test_the_commands_exit_as_blocked_until_the_audit_has_passed():
    write("a.txt", "It ends in 2031.")
    write(
        "team.yaml", "{topology: fanout, workers: {reader: {python: 'r.py:read', effects: none}}}"
    )
    write(
        "r.py",
        "read = lambda _: {'result': 2031, 'evidence': [{'source': 'a.txt', 'quote': '2031'}]}",
    )
    ran = cli("run", "When?", "a.txt", "--team", "team.yaml", "--max-wrong", "0.05")
    assert (ran.returncode, "Next: signoff audit r1" in ran.stdout) == (4, True)
    drawn = cli("audit", "r1", "--json")
    assert drawn.returncode == 4
    assert json.loads(drawn.stdout)["audit"]["waiting"] == [{"item": "a.txt", "field": "result"}]
    assert "Audit: 1 of 1 cell checked, 0 wrong" in cli("mark", "r1", "a.txt", "--right").stdout
    assert cli("audit", "r1").returncode == 0
