"""Real servers for the tests to use, each thrown away afterwards."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import psycopg
import pytest
from confined import until

# Debian keeps the server's programs off the PATH.
INITDB = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default="")
PASSWORD = "made-up-pa55word"

needs_postgres = pytest.mark.skipif(
    not os.environ.get("CI") and not INITDB, reason="PostgreSQL's initdb is not installed"
)


def program(name):
    return Path(INITDB).resolve().with_name(name)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Postgres:
    """It survives its own crash and not the machine's, unless it is `durable`."""

    def __init__(self, folder, durable):
        self.port, self.log = free_port(), folder / "log"
        self._folder, self._numbers, self._server = folder, count(1), None
        self._settings = {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": "",
            "fsync": "on" if durable else "off",
            "shared_buffers": "128MB" if durable else "32MB",
            "max_connections": 200,
        }
        if not durable:  # files that never reach the disk are far quicker to remove
            self._settings |= {"checkpoint_flush_after": 0, "bgwriter_flush_after": 0}
        # Postgres refuses to run as root.
        self._as = {"user": "postgres", "group": "postgres"} if os.geteuid() == 0 else {}
        (folder / "password").write_text(PASSWORD)
        if self._as:
            shutil.chown(folder, **self._as)
        flags = ["--username=tester", "--pwfile=password", "--auth=password", "--encoding=UTF8"]
        subprocess.run(
            [INITDB, "data", "--no-sync", "--no-locale", *flags],
            cwd=folder,
            check=True,
            stdout=subprocess.DEVNULL,
            **self._as,
        )

    def address(self, database, user="tester", password=PASSWORD):
        return f"postgresql://{user}:{password}@127.0.0.1:{self.port}/{database}"

    def url(self, options=""):
        """Of a new, empty database."""
        name = f"test{next(self._numbers)}"
        sql(self.address("postgres"), f"CREATE DATABASE {name} {options}")
        return self.address(name)

    def start(self):
        flags = [f"--{name}={value}" for name, value in self._settings.items()]
        with self.log.open("a") as log:
            self._server = subprocess.Popen(
                [program("postgres"), "-D", "data", *flags],
                cwd=self._folder,
                stdout=log,
                stderr=log,
                **self._as,
            )
        until(self._is_ready)

    def _is_ready(self):
        assert self._server.poll() is None, self.log.read_text()
        try:
            return sql(self.address("postgres"), "SELECT 1")
        except psycopg.OperationalError:
            return False

    def stop(self):
        """An immediate shutdown, from which it must recover as from a crash."""
        if self._server:
            self._server.send_signal(signal.SIGQUIT)
            self._server.wait()

    def restart(self):
        self.stop()
        self.start()


@contextmanager
def postgres(durable=False):
    with tempfile.TemporaryDirectory(prefix="signoff-postgres-") as folder:
        server = Postgres(Path(folder), durable)
        try:
            server.start()
            yield server
        finally:
            server.stop()


def sql(url, query, *values):
    with psycopg.connect(url, autocommit=True) as db:
        cursor = db.execute(query, values or None)
        return cursor.fetchall() if cursor.description else None
