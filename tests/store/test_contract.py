"""What every store must do, first call by call and then under whole runs."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import pytest
from ledgers import inside, named, note, process, texts

import signoff
from signoff import Ledger, SignoffError, Worker
from signoff.core.encoding import link
from signoff.core.errors import LedgerError, UsageError
from signoff.store import open_store
from signoff.store.base import RunDump, Taken
from signoff.store.integrity import BATCH
from signoff.testing import ScriptedModel
from support import fanout, honest, items, safe

TEAM = fanout(safe(honest))


@pytest.fixture
def store(ledger, opened):
    return opened(ledger)


def test_events_and_content_come_back_exactly_and_are_chained_as_documented(store):
    odd = ["nul \0", "\\x41 \\ ' \" {a,b} %s $1", "é 😀 \u2028 \r\n", "NULL", ""]
    times = [0.1 + 0.2, 1798218138.3228135, 1e22, 5e-324, 7.0]
    rows = [note(text, once=text * 2000, at=at) for text, at in zip(odd, times, strict=True)]
    blobs = named(bytes(range(256)), b"")
    lease = store.start(None, rows[0], blobs)
    assert store.append("r1", rows[1:], blobs, lease.epoch) == 5

    assert [(one.event.text, one.at) for one in store.read("r1")] == [*zip(odd, times, strict=True)]
    assert store.whole("r1").rows == rows
    assert {name: store.blob(name) for name in blobs} == blobs
    assert dict(store.blobs([*blobs, *blobs])) == blobs
    with pytest.raises(LedgerError, match="changed or gone"):
        dict(store.blobs([*blobs, *named(b"never stored")]))
    head = ""
    for seq, row in enumerate(rows, 1):
        assert store.hash_at("r1", seq) == (head := link(head, seq, row.at, row.body))
    assert (store.head("r1"), store.hash_at("r1", 6)) == ((5, head), None)
    spans = [(2,), (1, 3), (5,), (9,), (0, 2**40), (3, 2)]
    assert [texts(store, "r1", *span) for span in spans] == [odd[2:], odd[1:3], [], [], odd, []]


def test_more_than_is_read_or_written_at_once_is_whole_and_checked(ledger, store):
    said = [str(number) for number in range(1, 2 * BATCH + 2)]
    blobs = named(*map(str.encode, said))
    lease = store.start(None, note(said[0], once="first"), {})
    rows = [note(text) for text in said[1:]]
    with pytest.raises(Taken):
        store.append("r1", [*rows, note(once="first")], blobs, lease.epoch)
    assert store.append("r1", rows, blobs, lease.epoch) == len(said)

    assert dict(store.blobs(blobs)) == blobs
    for after, until in [(0, None), (1, BATCH), (1, BATCH + 1), (BATCH, 2 * BATCH)]:
        assert texts(store, "r1", after, until) == said[after:until]
    inside(ledger, f"DELETE FROM events WHERE seq = {BATCH}")
    with pytest.raises(LedgerError, match=f"event {BATCH} of run r1"):
        store.read("r1")


def test_content_that_is_most_of_a_ledger_is_found_whatever_its_size_and_checked(ledger, store):
    wanted = named(*(b"%d" % n for n in range(2 * BATCH)), b"large" * 1000)
    other = named(b"of another run")
    store.start(None, note(), wanted | other).release()
    inside(ledger, "UPDATE blobs SET data = ? WHERE hash = ?", b"changed", *other)
    assert sorted(store.blobs(wanted)) == sorted(wanted.items())
    inside(ledger, "UPDATE blobs SET data = ? WHERE hash = ?", b"8", *named(b"7"))
    with pytest.raises(LedgerError, match="changed or gone"):
        dict(store.blobs(wanted))


def test_the_chain_has_the_repr_of_a_time():
    chance = random.Random(1)
    for at in (chance.uniform(1e9, 5e9) for _ in range(10_000)):
        assert link("0f", 2, at, "{}") == sha256(f"0f\n2\n{at!r}\n{{}}".encode()).hexdigest()


def test_ids_are_given_in_order_and_a_wrong_one_is_named(store):
    for name in (None, "r3", None, "é.x"):
        store.start(name, note(), {}).release()
    assert store.runs() == ["r1", "r3", "r4", "é.x"]
    with pytest.raises(UsageError, match="Run r3 already exists"):
        store.start("r3", note("Another."), {})
    calls = [store.head, store.read, store.claim, store.whole, lambda run: store.delete([run])]
    calls += [lambda run: store.append(run, [note()], {}, None), lambda r: store.keep(r, "a", b"")]
    for call in calls:
        for run in ("r9", "r1\0", "r1' OR ''='"):
            with pytest.raises(UsageError, match="There is no run"):
                call(run)
    assert (store.is_driven("r9"), store.branches("r9"), store.kept("r9", "a")) == (False, [], None)


def test_a_refused_append_writes_nothing(store):
    old = store.start(None, note("first", once="a"), {})
    old.release()
    new, blobs = store.claim("r1"), named(b"refused")
    refused = [
        ([note(), note(once="a")], new.epoch, [], Taken, "has just answered"),
        ([note(once="b"), note(once="b")], None, [], Taken, "has just answered"),
        ([note()], old.epoch, [], LedgerError, "has taken over run r1"),
        ([note(once="a")], None, ["z", "a"], LedgerError, "has taken over this work"),
    ]
    for rows, epoch, unless, error, words in refused:
        with pytest.raises(error, match=words):
            store.append("r1", rows, blobs, epoch, unless)
    with pytest.raises(LedgerError, match="changed or gone"):
        store.blob(*blobs)
    assert store.append("r1", [note("second", once="b")], {}, new.epoch, ["z"]) == 2
    assert texts(store) == ["first", "second"]


def test_writers_that_race_get_distinct_ids_one_chain_and_one_winner_for_each_name(ledger, opened):
    def race(number):
        store, won = opened(ledger), {}
        run = store.start(None, note(), {}).run
        for turn in range(20):
            with suppress(Taken):
                text = f"{number} {turn}"
                won[store.append("r1", [note(text, once=str(turn))], named(b"a"), None)] = text
        return run, won

    with ThreadPoolExecutor(4) as pool:
        runs, wins = zip(*pool.map(race, range(4)), strict=True)
    assert sorted(runs) == ["r1", "r2", "r3", "r4"]
    written = {seq: text for won in wins for seq, text in won.items()}
    assert len(written) == 20 and written == dict(enumerate(texts(opened(ledger))[1:], 2))


def test_a_lease_has_one_holder_and_is_free_once_released_or_its_process_is_killed(ledger, store):
    lease = store.start(None, note(), {})
    assert store.is_driven("r1") and store.claim("r1") is None
    lease.release()
    assert not store.is_driven("r1")
    with process(
        ledger, "s = open_store(LEDGER); held = s.claim('r1'); print(1); input()"
    ) as child:
        assert child.stdout.readline() and store.is_driven("r1")
    assert store.claim("r1").epoch > lease.epoch


def test_a_fork_shares_a_beginning_and_outlives_its_original(store):
    leaf = named(b"leaf")
    inner, later = named(json.dumps([*leaf]).encode()), named(b"later")
    store.start(None, note(*inner, once="a"), inner | leaf).release()
    store.append("r1", [note(*later, once="b")], later, None)
    store.start(None, note("Unrelated."), {}).release()
    fork = store.fork("r1", 1, None, [note("own", once="b")])
    assert (fork.run, store.branches("r1"), store.branches("r3")) == ("r3", ["r3"], ["r1"])
    assert store.is_driven("r3") and store.hash_at("r3", 1) == store.hash_at("r1", 1)
    with pytest.raises(Taken):
        store.append("r3", [note(once="a")], {}, fork.epoch)
    store.delete(["r1"])
    assert (texts(store, "r3"), store.whole("r3").blobs) == ([*inner, "own"], inner | leaf)
    with pytest.raises(LedgerError, match="changed or gone"):
        store.blob(*later)


def test_runs_are_adopted_all_or_none_and_unclaimed(store):
    one, other = named(b"one"), named(b"other")
    first, second = RunDump([note(*one), note(once="a")], one), RunDump([note(*other)], other)
    store.adopt({"b": first, "a": second})
    with pytest.raises(UsageError, match="Run a already exists"):
        store.adopt({"c": first, "a": first})
    assert (store.runs(), store.whole("b"), store.whole("a")) == (["b", "a"], first, second)
    store.delete(["b"])
    assert store.whole("a") == second and not store.is_driven("a")


def test_a_projection_replaces_the_last_and_goes_with_its_run(store):
    store.start("a", note(), {}).release()
    for data in (b"old", b"\0new"):
        store.keep("a", "page", data)
    assert store.kept("a", "page") == b"\0new"
    store.delete(["a"])
    store.start("a", note(), {})
    assert store.kept("a", "page") is None


def test_a_deletion_never_takes_content_that_an_append_is_bringing(ledger, store, opened):
    other, epoch = opened(ledger), store.start("live", note(), {}).epoch
    with ThreadPoolExecutor(1) as pool:
        for turn in range(15):
            blobs = named(b"%d" % turn)
            other.start("old", note(*blobs), blobs).release()
            deleted = pool.submit(other.delete, ["old"])
            store.append("live", [note(*blobs)], blobs, epoch)
            deleted.result()
    assert len(store.whole("live").blobs) == 15


def test_reading_a_ledger_that_is_not_there_makes_none(ledger):
    for _ in range(2):
        with pytest.raises(UsageError, match="There is no ledger"):
            open_store(ledger)
    assert not Path(".signoff").exists()


def rewrite_last_event(ledger, body, *, head):
    last = "SELECT seq, at, hash FROM events ORDER BY -seq LIMIT 2"
    (seq, at, _), (_, _, previous) = inside(ledger, last)
    forged = link(previous, seq, at, body := json.dumps(body))
    inside(ledger, "UPDATE events SET body = ?, hash = ? WHERE seq = ?", body, forged, seq)
    if head:
        inside(ledger, "UPDATE runs SET hash = ?", forged)


HARMS = {
    "newer event": (lambda it: rewrite_last_event(it, {"type": "novel"}, head=True), "Upgrade"),
    "event edited": (
        "UPDATE events SET body = replace(body, 'doc1', 'doc9') WHERE seq = 2",
        "event 2 of run r1 is changed or gone",
    ),
    "event removed": ("DELETE FROM events WHERE seq = 3", "event 3 of run r1"),
    "tail removed": ("DELETE FROM events WHERE seq > 3", "event 4 of run r1"),
    "all removed": ("DELETE FROM events", "event 1 of run r1"),
    "tail hidden": ("UPDATE runs SET seq = 3", "is damaged"),
    "tail invented": ("UPDATE runs SET seq = 2000000000", "is damaged"),
    "tail forged": (
        lambda it: rewrite_last_event(
            it, {"type": "run_stopped", "stop_reason": "satisfied"}, head=False
        ),
        "is damaged",
    ),
    "content edited": ("UPDATE blobs SET data = '{}'", "content .* is changed"),
}


@pytest.mark.parametrize("harm", HARMS)
def test_damage_gets_a_clear_error_and_is_left_untouched(ledger, harm):
    def tables():
        return [inside(ledger, f"SELECT * FROM {name}") for name in ("runs", "events", "blobs")]

    signoff.run("When?", items(3), team=TEAM, budget={"dispatches": 2}, ledger=ledger)
    do, message = HARMS[harm]
    do(ledger) if callable(do) else inside(ledger, do)
    before = tables()
    with pytest.raises(SignoffError, match=message):
        Ledger(ledger).result("r1")
    with pytest.raises(SignoffError, match=message):
        signoff.resume("r1", team=TEAM, budget={"dispatches": 9}, ledger=ledger)
    with pytest.raises(SignoffError, match=message):
        signoff.run("And then?", items(1), team=TEAM, after="r1", ledger=ledger)
    assert tables() == before


def test_many_runs_and_readers_share_one_new_ledger(ledger):
    def watch(name, entry):
        if entry.seq % 20 == 0:
            assert Ledger(ledger).result(name).coverage.total == 10

    def run(_):
        return signoff.run("When?", items(10), team=TEAM, on_event=watch, ledger=ledger)

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(run, range(8)))
    assert sorted(result.run for result in results) == Ledger(ledger).runs()
    assert all(r.status == "complete" and Ledger(ledger).result(r.run) == r for r in results)


def test_what_another_run_shares_stays_down_to_the_messages_of_its_requests(ledger):
    report = {"result": "Soon.", "evidence": [{"quote": "Lease"}]}
    team, book = fanout(Worker(), model=ScriptedModel(work=lambda _: report)), Ledger(ledger)
    signoff.run("When?", items(2), team=team, ledger=ledger)
    second = signoff.run("When?", items(2), team=team, ledger=ledger)
    book.delete("r1")
    assert (book.runs(), book.result("r2")) == (["r2"], second)
    request = next(filter(None, (getattr(one.event, "request", None) for one in book.events("r2"))))
    assert "Lease 1" in book.content(book.content(request)[-1])["text"]
    book.delete("r2")
    assert inside(ledger, "SELECT hash FROM blobs UNION SELECT hash FROM events") == []


def test_runs_made_from_a_deleted_one_keep_opening_and_resume(ledger, store):
    same, none = {"team": TEAM, "ledger": ledger}, {"dispatches": 0}
    signoff.run("When?", items(2), **same)
    signoff.run("And?", items(3), after="r1", budget=none, **same)
    signoff.run("When?", items(3), reuse="r1", budget=none, **same)
    Ledger(ledger).fork("r1", at=5)
    before = [store.whole(run) for run in ("r2", "r3", "r4")]
    Ledger(ledger).delete("r1")
    assert [store.whole(run) for run in ("r2", "r3", "r4")] == before
    for run in ("r2", "r3", "r4"):
        assert signoff.resume(run, budget={"dispatches": 9}, **same).status == "complete"


def test_a_deleted_runs_workspace_goes_and_its_id_is_not_given_out_again(ledger):
    same = {"team": fanout(safe(honest, workspace=True)), "ledger": ledger}
    folder = Path(signoff.run("When?", items(1), **same).workspace)
    assert folder.is_relative_to(Path(".signoff").resolve())
    Ledger(ledger).delete("r1")
    assert not folder.exists()
    with pytest.raises(SignoffError, match="no run 'r1'"):
        Ledger(ledger).result("r1")
    assert signoff.run("When?", items(1), **same).run == "r2"
    assert signoff.run("When?", items(1), id="r1", **same).status == "complete"
    assert Ledger(ledger).runs() == ["r2", "r1"]


def test_a_driven_or_unknown_run_is_not_deleted_and_a_live_one_keeps_its_content(ledger):
    def tidy(brief):
        for runs, words in [(["r1", "r2"], "r2 is still running"), (["r1", "r9"], "no run 'r9'")]:
            with pytest.raises(SignoffError, match=words):
                Ledger(ledger).delete(*runs)
        Ledger(ledger).delete("r1")
        return honest(brief)

    first = signoff.run("When?", items(1), team=TEAM, ledger=ledger)
    signoff.run("When?", items(1), team=fanout(safe(tidy, attempts=1)), ledger=ledger)
    assert (Ledger(ledger).runs(), Ledger(ledger).result("r2").items) == (["r2"], first.items)
