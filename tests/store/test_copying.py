import json
from pathlib import Path

import pytest
from ledgers import inside
from services import PASSWORD, needs_postgres

import signoff
from signoff import Ledger, SignoffError, Team, Tool, Worker
from signoff.store import DEFAULT_LEDGER
from signoff.testing import ScriptedModel, call
from support import cli, fanout, honest, items, safe

TEAM = fanout(safe(honest))


def year(lease: str):
    return "It ends in 2031."


def asking():
    def work(request):
        report = {"result": "Lease", "evidence": [{"quote": "Lease"}]}
        return report if request.messages[-1].role == "tool" else call("year", lease="a")

    worker = Worker(tools=[Tool(python=year, approval=True)])
    return Team(topology="fanout", workers={"model": worker}, model=ScriptedModel(work=work))


def writing(brief):
    (Path(brief.workspace) / "made.txt").write_text("Made.")
    return honest(brief)


def test_a_blocked_run_goes_there_and_back_whole_and_resumes(ledger, opened):
    assert signoff.run("When?", items(2), team=asking(), ledger="a.db").status == "blocked"
    Ledger("a.db").answer("r1", {"q1": "approve"})
    signoff.write_receipt("r1", "receipt.json", ledger="a.db")
    assert Ledger("a.db").copy("r1", to=ledger) == Ledger(ledger).copy("r1", to="b.db") == ["r1"]

    for table in ("events", "blobs"):
        query = f"SELECT * FROM {table} ORDER BY 1, 2"
        copied = inside("b.db", query)
        assert inside("a.db", query)[: len(copied)] == copied
        assert len(inside("a.db", query)) == len(copied) + (table == "events")
    assert signoff.verify_receipt("receipt.json", items=items(2), ledger=ledger).holds
    Ledger("b.db").answer("r1", {"q2": "approve"})
    assert signoff.resume("r1", team=asking(), ledger="b.db").status == "complete"
    assert Ledger("a.db").result("r1").status != "complete"


def test_its_workspace_is_copied_even_by_a_second_try(ledger):
    signoff.run("When?", items(1), team=fanout(safe(writing, workspace=True)), ledger="a.db")
    Ledger("a.db").copy("r1", to=ledger)
    folder = Path(Ledger(ledger).result("r1").workspace)
    folder.rename("lost")
    assert Ledger("a.db").copy("r1", to=ledger) == []
    Ledger("a.db").delete("r1")
    assert [path.read_text() for path in folder.parent.glob("*/made.txt")] == ["Made."]


def test_a_ledger_that_has_the_same_folder_for_workspaces_does_not_harm_it():
    signoff.run("When?", items(1), team=fanout(safe(writing, workspace=True)), ledger="a.db")
    assert [Ledger("a.db").copy("r1", to=to) for to in ("a.db", "a.sqlite")] == [[], ["r1"]]
    assert Path("a-workspaces/r1/made.txt").exists()


def test_nothing_is_copied_if_one_is_unknown_driven_damaged_or_there_with_other_events(opened):
    def refused(words, *runs):
        with pytest.raises(SignoffError, match=words):
            Ledger().copy("r1", *runs, to="b.db")
        assert Ledger("b.db").runs() == ["r2"] and not Ledger().is_driven("r1")
        assert not [*Path().glob("b-workspaces/*")]

    for _ in range(3):
        signoff.run("When?", items(1), team=fanout(safe(writing, workspace=True)))
    signoff.run("Why?", items(1), team=TEAM, ledger="b.db", id="r2")
    refused("no run 'r9'", "r9")
    refused("has a run r2 with other events", "r2")
    lease = opened(DEFAULT_LEDGER).claim("r3")
    refused("Run r3 is still running, so nothing was copied", "r3")
    lease.release()
    inside(DEFAULT_LEDGER, "DELETE FROM events WHERE run = 'r3' AND seq = 2")
    refused("is damaged", "r3")


def test_a_fork_is_not_parted_from_a_branch_whose_unsafe_steps_it_might_repeat(ledger):
    team, source = fanout(Worker(python=honest, effects="unsafe")), Ledger("a.db")
    signoff.run("When?", items(1), team=team, budget={"dispatches": 0}, ledger="a.db")
    source.fork("r1", at=1)
    signoff.resume("r1", team=team, budget={"dispatches": 9}, ledger="a.db")
    with pytest.raises(SignoffError, match="Copy them together: r2 r1"):
        source.copy("r2", to=ledger)
    assert source.copy("r1", to=ledger) + source.copy("r2", to=ledger) == ["r1", "r2"]
    resumed = signoff.resume("r2", team=team, budget={"dispatches": 9}, ledger=ledger)
    assert [question.kind for question in resumed.questions] == ["unknown_effect"]


@needs_postgres
def test_the_command_says_where_to_go_on(url):
    signoff.run("When?", items(1), team=TEAM, ledger=url)
    signoff.run("When?", items(1), team=asking(), ledger=url)
    Ledger(url).copy("r1", to="b.db")
    done = cli("copy", "r1", "r2", "--to", "b.db", "--ledger", url, "--json")
    assert json.loads(done.stdout) == {"copied": ["r2"], "already_there": ["r1"]}
    assert "Resume r2 there" in done.stderr and "signoff delete r2" in done.stderr
    assert PASSWORD not in done.stderr
