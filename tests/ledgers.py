"""What the tests of the stores share."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from textwrap import dedent

import psycopg

from signoff.core.encoding import content_hash
from signoff.store import file_of
from signoff.store.base import Row


def note(text="A note.", once=None, at=1.5):
    return Row(at, json.dumps({"type": "note_left", "text": text}, ensure_ascii=False), once)


def texts(store, run="r1", *span):
    return [entry.event.text for entry in store.read(run, *span)]


def named(*contents):
    return {content_hash(data): data for data in contents}


def inside(ledger, statement, *values):
    """SQL on its tables, whichever kind of ledger it is."""
    if file := file_of(ledger):
        with closing(sqlite3.connect(file)) as db, db:
            return db.execute(statement, values).fetchall()
    with psycopg.connect(ledger, options="-c search_path=signoff") as db:
        cursor = db.execute(statement.replace("?", "%s"), values or None)
        return cursor.fetchall() if cursor.description else None


@contextmanager
def process(ledger, code):
    """It has `LEDGER`, `open_store` and `Row`, and says when it is ready by printing a line."""
    head = "from signoff.store import open_store\nfrom signoff.store.base import Row\n"
    script = f"{head}LEDGER, BODY = {ledger!r}, {note().body!r}\n{dedent(code)}"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-uc", script], **pipes) as child:
        try:
            yield child
        finally:
            child.kill()
