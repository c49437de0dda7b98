"""Finding the content that no run refers to.

A blob is committed together with the first event of a run that leads to it, even if another run
has stored it already. So a sweep under the write lock takes nothing that a live run will need.
"""

import sqlite3

from signoff.store.reading import REFERENCE


def sweep(db: sqlite3.Connection) -> None:
    unused = {name.encode() for (name,) in db.execute("SELECT hash FROM blobs")}
    for (body,) in db.execute("SELECT CAST(body AS BLOB) FROM events"):
        trail = REFERENCE.findall(body)
        while trail:
            if (name := trail.pop()) in unused:
                unused.remove(name)
                query = "SELECT CAST(data AS BLOB) FROM blobs WHERE hash = ?"
                trail += REFERENCE.findall(db.execute(query, (name.decode(),)).fetchone()[0])
    db.executemany("DELETE FROM blobs WHERE hash = ?", [(name.decode(),) for name in unused])
