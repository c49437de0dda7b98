import sqlite3
from contextlib import closing
from hashlib import sha256
from typing import get_args

import pytest

import signoff
from signoff import Ledger, SignoffError, Team
from signoff.core.events import TaskEnded
from signoff.core.state import fold
from signoff.core.tasks import TRANSITIONS, TaskState
from support import events, fanout, honest, items, safe


def sql(statement):
    with closing(sqlite3.connect(".signoff/ledger.db")) as db, db:
        return db.execute(statement).fetchall()


@pytest.fixture
def result():
    return signoff.run("When?", items(2), team=fanout(safe(honest)))


def test_each_event_is_typed_json_whose_hash_covers_all_before_it(result):
    previous = ""
    for seq, at, body, stored in sql("SELECT seq, at, body, hash FROM events ORDER BY seq"):
        previous = sha256(f"{previous}\n{seq}\n{at!r}\n{body}".encode()).hexdigest()
        assert stored == previous
    kinds = [kind for (kind,) in sql("SELECT json_extract(body, '$.type') FROM events")]
    assert kinds == [event.type for event in events(result)]
    assert (kinds[0], kinds[-1], events(result)[0].format) == ("run_started", "run_stopped", 2)


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE events SET body = replace(body, 'When?', 'Who?')",
        "UPDATE events SET at = at + 1 WHERE seq = 3",
        "DELETE FROM events WHERE seq = 3",
        "DELETE FROM events WHERE seq = (SELECT max(seq) FROM events)",
        "UPDATE blobs SET data = replace(data, '2031', '2099')",
    ],
)
def test_a_changed_ledger_is_noticed(result, damage):
    sql(damage)
    with pytest.raises(SignoffError, match="damaged"):
        Ledger().result(result.run)


def test_a_newer_format_is_refused(result):
    sql("PRAGMA user_version = 3")
    with pytest.raises(SignoffError, match="newer format"):
        Ledger().result(result.run)


def test_the_result_is_a_fold_of_the_events(result):
    assert Ledger().result(result.run) == result


def test_every_state_has_its_transitions_and_an_ended_task_cannot_move(result):
    assert set(TRANSITIONS) == set(get_args(TaskState))
    ends = {state for state, onward in TRANSITIONS.items() if not onward}
    assert ends == {"partial", "failed", "complete", "canceled"}
    assert "complete" not in TRANSITIONS["pending"]
    state = fold(Ledger().events(result.run))
    with pytest.raises(SignoffError, match="from complete to failed"):
        state.apply(TaskEnded(task="root/1", state="failed", stop_reason="error", reason=""), 0)


def test_artifacts_are_versioned_and_stored_by_content_hash():
    async def flow(ctx):
        latest = []
        for key, task in enumerate(["same", "fail", "same", "other"]):
            latest = [await ctx.delegate(str(key), "echo", task=task, replaces=latest)]
            artifacts.extend(filter(None, [latest[0].artifact]))

    artifacts = []
    echo = safe(lambda b: {"result": b.task}, checks=[lambda r, b: r.result != "fail"])
    assert signoff.run("Echo.", team=Team(topology=flow, workers={"echo": echo})).answer == "other"
    first, second, third = artifacts
    assert [one.version for one in artifacts] == [1, 2, 3]
    assert first.hash == second.hash != third.hash
    assert Ledger().content(first.hash)["result"] == "same"
    assert all(sha256(data).hexdigest() == name for name, data in sql("SELECT * FROM blobs"))
