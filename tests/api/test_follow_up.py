from pathlib import Path

import pytest

from signoff import (
    Ledger,
    SignoffError,
    Team,
    Worker,
    export,
    resume,
    run,
    verify_receipt,
    write_receipt,
)
from signoff.testing import ScriptedModel
from support import DONE, MET, cli, fanout, honest, items, safe, write


def latest(brief):
    best = max(brief.inputs, key=lambda artifact: artifact.result)
    return {"result": best.result, "evidence": [{"source": best.id, "quote": best.result}]}


LATEST = Team(topology="pipeline", workers={"latest": safe(latest)})


def all_but_doc2(brief):
    return (
        {"status": "failed", "reason": "It is torn."}
        if brief.items[0].id == "doc2"
        else honest(brief)
    )


@pytest.mark.parametrize(
    ("dispatches", "status", "answer"), [(3, "complete", "2033"), (2, "partial", "2032")]
)
def test_it_builds_on_what_was_accepted_and_changes_nothing_of_it(dispatches, status, answer):
    first = run("When?", items(3), team=fanout(safe(honest)), budget={"dispatches": dispatches})
    run("Which is last?", team=LATEST, after=first.run, budget={"dispatches": 0})
    result = resume("r2", team=LATEST, budget={"dispatches": 1})
    assert (result.status, result.answer, result.spent.dispatches) == (status, answer, 1)
    assert len(Ledger().details("r2").tasks[0].inputs) == dispatches
    assert Ledger().result("r1") == first
    assert run("Again?", team=LATEST, after="r2").answer == answer


def test_each_item_gets_only_what_was_found_about_it():
    run("When?", items(2), team=fanout(safe(honest)))
    again = safe(lambda brief: honest(brief) | {"result": [one.result for one in brief.inputs]})
    result = run("Sure?", items(2), team=fanout(again), after="r1")
    assert [item.result for item in result.items] == [["2031"], ["2032"]]


def test_a_supervisors_workers_get_it():
    run("When?", items(2), team=fanout(safe(honest)))
    plan = {"steps": [{"id": "s1", "worker": "latest", "task": "Pick."}]}
    model = ScriptedModel(plan=[plan], round=[DONE], accept=lambda _: MET)
    team = Team(workers={"latest": safe(latest)})
    assert run("Which is last?", team=team, model=model, after="r1").answer == "2032"


def test_it_needs_a_run_that_has_ended_with_accepted_work():
    def follow_too_soon(brief):
        run("And?", team=LATEST, after="r1")

    first = run("When?", items(1), team=fanout(safe(follow_too_soon)))
    assert "has not ended" in first.items[0].reason
    for after, message in [("r1", "no accepted work"), ("r7", "no run 'r7'")]:
        with pytest.raises(SignoffError, match=message):
            run("And?", team=LATEST, after=after)
    assert Ledger().runs() == ["r1"]


@pytest.mark.parametrize("subject", ["doc2", "r1"])
def test_a_missing_item_holds_up_the_follow_up_until_it_is_waived(subject):
    run("When?", items(3), team=fanout(safe(all_but_doc2)))
    briefs = []
    team = Team(topology="pipeline", workers={"w": safe(lambda b: briefs.append(b) or latest(b))})
    result = run("Which is last?", team=team, after="r1")
    assert (result.status, result.answer, briefs[0].missing) == ("partial", "2033", ["doc2"])
    assert result.unresolved == ["doc2 has no result in run r1: It is torn."]
    assert "signoff waive r2 doc2" in cli("explain", "r2").stdout

    Ledger().waive("r2", subject, "Not ours.")
    result = resume("r2", team=team)
    assert result.status == "complete" and result.unresolved[0].endswith("Waived: Not ours.")
    write_receipt("r2", "receipt.json")
    assert verify_receipt("receipt.json", ledger=".signoff/ledger.db").signed_off


def test_a_gap_passes_down_a_chain_and_into_the_receipt():
    run("When?", items(3), team=fanout(safe(all_but_doc2)))
    run("Which is last?", team=LATEST, after="r1")
    assert run("Sure?", team=LATEST, after="r2").unresolved == Ledger().result("r2").unresolved
    write_receipt("r3", "receipt.json")
    checked = cli("verify", "receipt.json")
    assert checked.returncode == 3 and "doc2" in checked.stdout


def test_an_item_that_the_follow_up_does_itself_is_settled():
    run("When?", items(3), team=fanout(safe(all_but_doc2)))
    result = run("When?", items(2)[1:], team=fanout(safe(honest)), after="r1")
    assert (result.status, result.unresolved) == ("complete", [])


def test_what_was_waived_before_is_named_and_holds_nothing_up():
    team = fanout(safe(all_but_doc2))
    run("When?", items(3), team=team)
    Ledger().waive("r1", "doc2", "Not ours.")
    resume("r1", team=team)
    result = run("Which is last?", team=LATEST, after="r1")
    assert result.status == "complete"
    assert result.unresolved == ["doc2 has no result in run r1: Waived: Not ours."]


@pytest.mark.parametrize(
    ("team", "said"),
    [
        (fanout(safe(lambda b: honest(b) | {"unresolved": ["Smudged."]})), "doc1, doc2: Smudged"),
        (fanout(safe(honest), accept=[lambda draft: False]), "The root check refused"),
    ],
)
def test_a_caveat_or_a_refusal_holds_it_up_too(team, said):
    run("When?", items(2), team=team)
    result = run("Which is last?", team=LATEST, after="r1")
    (caveat,) = result.unresolved
    assert result.status == "partial" and said in caveat
    Ledger().waive("r2", "r1:caveat-1", "We know.")
    assert resume("r2", team=LATEST).status == "complete"


def test_a_model_is_told_what_its_inputs_lack():
    def reader(brief):
        return all_but_doc2(brief) | {"unresolved": ["Page 2 is smudged."]}

    run("When?", items(2), team=fanout(safe(reader)))
    model = ScriptedModel(work=lambda _: {"result": "2031"}, judge=lambda _: MET)
    run(
        "Which is last?",
        team=Team(topology="pipeline", workers={"w": Worker()}),
        model=model,
        after="r1",
    )
    told = model.requests[0].messages[-1].text
    assert "lack these, so say so: doc2" in told and "Page 2 is smudged." in told


def test_a_gap_is_settled_by_the_same_file_and_not_by_one_of_the_same_name(monkeypatch):
    ledger, team = Path("ledger.db").absolute(), fanout(safe(honest))
    missing = Path(write("jan/b.txt", "\0")).absolute()
    write("jan/a.txt", "It ends in 2031.")
    write("feb/b.txt", "It ends in 2032.")
    monkeypatch.chdir("jan")
    run("When?", ["a.txt", "b.txt"], team=team, ledger=ledger)
    monkeypatch.chdir("../feb")
    other = run("When?", ["b.txt"], team=team, ledger=ledger, after="r1")
    assert other.status == "partial" and other.unresolved[0].startswith("r1:b.txt has no result")
    missing.write_text("It ends in 2033.")
    assert run("When?", [missing], team=team, ledger=ledger, after="r1").status == "complete"


def test_every_export_names_the_gap():
    run("When?", items(3), team=fanout(safe(all_but_doc2)))
    result = run("Which is last?", team=LATEST, after="r1")
    for name in ("a.csv", "a.md", "a.html", "a.json"):
        export(result, name)
        assert "It is torn." in Path(name).read_text()
