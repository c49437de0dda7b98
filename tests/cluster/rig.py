"""A real Temporal, a real Postgres, and worker processes."""

import asyncio
import os
import shutil
import socket
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from confined import until
from services import INITDB, free_port

import signoff
from signoff.api.run import awork
from support import SIGNOFF

needs_servers = pytest.mark.skipif(
    not os.environ.get("CI") and not (INITDB and shutil.which("temporal")),
    reason="PostgreSQL or Temporal's command is not installed",
)


class Temporal:
    def __init__(self, file):
        self._port, self._file, self._server = free_port(), file, None
        self.address = f"127.0.0.1:{self._port}"

    def start(self):
        flags = ["--ip", "127.0.0.1", "--port", str(self._port), "--db-filename", self._file]
        flags += ["--headless", "--log-level", "never"]
        flags += ["--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=OFF"]
        self._server = subprocess.Popen(
            ["temporal", "server", "start-dev", *flags], stdout=subprocess.DEVNULL
        )
        until(self._listens)

    def _listens(self):
        assert self._server.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0

    def stop(self):
        self._server.kill()
        self._server.wait()


@contextmanager
def temporal():
    with tempfile.TemporaryDirectory() as folder:
        server = Temporal(Path(folder, "temporal.db"))
        try:
            server.start()
            yield server
        finally:
            server.stop()


class Rig(ExitStack):
    """A ledger of its own, and the processes that a test starts on it."""

    def __init__(self, database, dispatcher):
        super().__init__()
        self.database, self.dispatcher, self.url = database, dispatcher, database.url()
        self.ledger = signoff.Ledger(self.url)
        self.options = {"ledger": self.url, "temporal": dispatcher.address}
        self.flags = ["--ledger", self.url, "--temporal", dispatcher.address]

    def spawn(self, *words, log, cwd=None):
        with Path(log).open("w") as errors:
            process = subprocess.Popen(
                [*SIGNOFF, *words, *self.flags], stdout=subprocess.PIPE, stderr=errors, cwd=cwd
            )
        self.callback(process.communicate)
        self.callback(process.kill)
        return process

    def threads(self, team, count=1, **options):
        """Each has its own fold and connections, as a process has, but the test's objects."""
        for _ in range(count):
            self._aside(awork(team, **self.options | options))

    def submit(self, *given, **options):
        """Starts the run "r", and gives a future. A test that fails does not wait for it."""
        return self._aside(signoff.arun(*given, id="r", **self.options | options))

    def _aside(self, work):
        loop, pool = asyncio.new_event_loop(), ThreadPoolExecutor(1)
        task = loop.create_task(work)
        self.callback(loop.close)
        self.callback(pool.shutdown)
        self.callback(loop.call_soon_threadsafe, task.cancel)
        return pool.submit(loop.run_until_complete, task)

    def events(self, run, kind):
        return [one.event for one in self.ledger.events(run) if one.event.type == kind]
