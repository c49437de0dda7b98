"""Restarts, lost answers and frozen clients, on a real server."""

import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from confined import until
from ledgers import inside, named, note, process, texts
from services import PASSWORD, needs_postgres, sql

import signoff
from signoff import Ledger, Worker
from signoff.core.errors import LedgerError
from signoff.store.postgres import session
from support import fanout, honest, items

pytestmark = needs_postgres

SYNC = b"S\0\0\0\4"
READY = b"Z\0\0\0\5I"


class Wire:
    """A relay to the server, which mishandles the next request that holds `mark`."""

    def __init__(self, port):
        self.mark, self.fault, self.struck = None, None, threading.Event()
        self._port, self.listener = port, socket.create_server(("127.0.0.1", 0))
        self.late = lambda: None
        _aside(self._accept)

    def strike(self, mark, fault):
        self.struck.clear()
        self.mark, self.fault = mark, fault

    def _accept(self):
        while True:
            client, _ = self.listener.accept()
            server, deaf = socket.create_connection(("127.0.0.1", self._port)), threading.Event()
            _aside(self._requests, client, server, deaf)
            _aside(self._answers, client, server, deaf)

    def _requests(self, client, server, deaf):
        while data := client.recv(65536):
            if not (self.mark and self.mark in data):
                server.sendall(data)
                continue
            self.mark = None
            deaf.set()
            if self.fault == "delay":
                self.late = lambda data=data: server.sendall(data)
                client.shutdown(socket.SHUT_RDWR)
                return
            assert data.endswith(SYNC)
            server.sendall(data.removesuffix(SYNC) if self.fault == "freeze" else data)
        server.shutdown(socket.SHUT_RDWR)

    def _answers(self, client, server, deaf):
        with client, server:
            while data := server.recv(65536):
                if not deaf.is_set():
                    client.sendall(data)
                elif data.endswith(READY):
                    self.struck.set()
                    break
            client.shutdown(socket.SHUT_RDWR)


def _aside(function, *arguments):
    def quietly():
        with suppress(OSError):
            function(*arguments)

    threading.Thread(target=quietly, daemon=True).start()


@pytest.fixture
def wire(server, url):
    relay = Wire(server.port)
    with relay.listener:
        relay.url = url.replace(f":{server.port}/", f":{relay.listener.getsockname()[1]}/")
        yield relay


def test_a_live_run_outlasts_restarts_and_does_nothing_twice(server, url):
    done = []

    def unsafe(brief):
        done.append(brief.items[0].id)
        if len(done) in (2, 5):
            server.stop()
            threading.Timer(0.3, server.start).start()
        return honest(brief)

    team = fanout(Worker(python=unsafe, effects="unsafe", instances=1))
    result = signoff.run("When?", items(6), team=team, ledger=url)
    assert (result.status, sorted(done)) == ("complete", [item.id for item in items(6)])
    assert Ledger(url).result("r1") == result


def test_a_holder_that_makes_no_call_takes_its_lease_again_and_a_released_one_stays_free(
    server, url, opened
):
    holder = opened(url)
    kept, released = holder.start(None, note(), {}), holder.start(None, note(), {})
    server.stop()
    released.release()
    server.start()
    until(lambda: Ledger(url).is_driven("r1"))
    assert not Ledger(url).is_driven("r2")
    assert holder.append("r1", [note()], {}, kept.epoch) == 2


def test_an_outage_that_lasts_is_an_error_after_which_the_store_recovers(
    server, url, opened, monkeypatch
):
    monkeypatch.setattr(session, "PATIENCE_SECONDS", 0.3)
    store = opened(url)
    store.start(None, note("first"), {})
    server.stop()
    try:
        with pytest.raises(LedgerError, match="has been out of reach") as raised:
            store.append("r1", [note("lost")], {}, None)
    finally:
        server.start()
    assert PASSWORD not in str(raised.value)
    assert (store.append("r1", [note("next")], {}, None), texts(store)) == (2, ["first", "next"])


def test_a_write_whose_answer_is_lost_lands_once(wire, opened):
    store = opened(wire.url)
    wire.strike(b"first", "deafen")
    lease = store.start(None, note("first"), {})
    assert wire.struck.is_set() and store.runs() == [lease.run]
    wire.strike(b"second", "deafen")
    assert store.append("r1", [note("second", once="a")], {}, lease.epoch, ["a"]) == 2
    assert wire.struck.is_set() and texts(store) == ["first", "second"]
    lease.release()
    wire.strike(b"signoff.claim", "deafen")
    assert store.append("r1", [note()], {}, store.claim("r1").epoch) == 3
    assert wire.struck.is_set()


def test_a_write_that_arrives_after_its_own_second_try_lands_once(wire, opened):
    store = opened(wire.url)
    store.start(None, note("first"), {})
    wire.strike(b"second", "delay")
    assert store.append("r1", [note("second")], {}, None) == 2
    wire.late()
    assert wire.struck.wait(30) and texts(store) == ["first", "second"]


def test_a_client_that_stops_just_short_of_the_end_of_its_request_holds_no_lock(wire, url, opened):
    frozen, other = opened(wire.url), opened(url)
    other.start(None, note("first"), {})
    wire.strike(b"frozen", "freeze")
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(frozen.append, "r1", [note("frozen")], named(b"a"), None)
        try:
            until(lambda: other.head("r1")[0] == 2)
            assert other.append("r1", [note()], named(b"a"), None) == 3
            assert texts(frozen)[1] == "frozen" and not waiting.done()
        finally:
            sql(
                url,
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                "WHERE datname = current_database() AND pid <> pg_backend_pid()",
            )
    assert (waiting.result(), other.head("r1")[0]) == (2, 3)


def test_a_frozen_driver_stalls_nobody_and_is_fenced_off_once_its_lease_is_seized(url, opened):
    code = """
        store = open_store(LEDGER, create=True)
        lease = store.start(None, Row(1.0, BODY), {})
        print("ready")
        try:
            while True:
                store.append("r1", [Row(1.0, BODY)], {"a": b"a"}, lease.epoch)
        except Exception as error:
            print(error)
    """
    store = opened(url)
    with process(url, code) as child:
        assert child.stdout.readline()
        for _ in range(30):
            child.send_signal(signal.SIGCONT)
            seq = store.head("r1")[0]
            until(lambda seq=seq: store.head("r1")[0] > seq)
            child.send_signal(signal.SIGSTOP)
            store.append("r1", [note()], {"a": b"a"}, None)
        assert store.is_driven("r1")
        lease = store.seize("r1")
        last = store.append("r1", [note()], {}, lease.epoch)
        lease.release()
        assert not store.is_driven("r1")
        child.send_signal(signal.SIGCONT)
        assert "has taken over run r1" in child.stdout.readline()
    assert len(store.read("r1")) == last


def test_a_stale_driver_cannot_write_to_a_new_run_that_has_its_id(url, opened):
    store = opened(url)
    stale = store.start("a", note(), {})
    store.seize("a").release()
    store.delete(["a"])
    store.start("a", note(), {})
    with pytest.raises(LedgerError, match="has taken over run a"):
        store.append("a", [note()], {}, stale.epoch)


def test_a_databases_own_defaults_do_not_make_commits_unsafe(server, opened):
    url = server.url()
    name = url.rpartition("/")[2]
    sql(url, f"ALTER DATABASE {name} SET synchronous_commit = off")
    store = opened(url)
    inside(
        url, "ALTER TABLE events ADD durability text DEFAULT current_setting('synchronous_commit')"
    )
    store.start(None, note(), {})
    assert inside(url, "SELECT durability FROM events") == [("on",)]
