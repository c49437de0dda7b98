"""A note is taken only where somebody may still read it."""

import pytest

from signoff import Ledger, SignoffError, Team, Worker, resume, run
from support import cli, events, fanout, honest, items, safe


def first_only(brief):
    return honest(brief) if brief.items[0].id == "doc1" else {"status": "failed"}


@pytest.mark.parametrize(
    "team",
    [
        fanout(safe(first_only)),
        fanout(Worker(team=fanout(safe(first_only)))),
        fanout(safe(honest), accept=[lambda draft: False]),
        Team(topology="pipeline", workers={"a": safe(lambda _: {}), "b": safe(honest)}),
    ],
    ids=["missing item", "nested", "refused table", "failed stage"],
)
def test_it_is_refused_once_no_work_is_left(team):
    result = run("When?", items(2), team=team)
    with pytest.raises(SignoffError, match="nobody would read the note"):
        Ledger().note("r1", "Try harder.")
    assert not events(result, "note_left")


def test_the_command_says_what_to_do_instead():
    run("When?", items(2), team=fanout(safe(first_only)))
    Ledger().waive("r1", "doc2", "Not ours.")
    refused = cli("note", "r1", "Try harder.")
    assert (refused.returncode, refused.stdout) == (2, "") and "a new run" in refused.stderr


def test_it_reaches_the_stages_that_a_waiver_lets_start():
    def echo(brief):
        return honest(brief) | {"result": brief.notes}

    team = Team(topology="pipeline", workers={"a": safe(lambda _: {}), "b": safe(echo)})
    run("When?", items(1), team=team)
    Ledger().waive("r1", "root/a", "Skip it.")
    Ledger().note("r1", "Be brief.")
    assert resume("r1", team=team).answer == ["Be brief."]


def test_it_reaches_the_author_of_a_refused_answer_once_attempts_are_raised():
    def team(attempts):
        writer = safe(lambda brief: honest(brief) | {"result": brief.notes or "Words."})
        accept = [lambda draft: draft.answer != "Words."]
        return Team(topology="pipeline", workers={"w": writer}, accept=accept, attempts=attempts)

    run("When?", items(1), team=team(1))
    assert "Raise the team's `attempts`" in cli("note", "r1", "Use a list.").stdout
    assert resume("r1", team=team(2)).answer == ["Use a list."]


def test_a_takeover_does_not_bring_a_finished_run_back_to_life():
    run("When?", items(2), team=fanout(safe(first_only)))
    Ledger().takeover("r1")
    with pytest.raises(SignoffError, match="nobody would read the note"):
        Ledger().note("r1", "Try harder.")
