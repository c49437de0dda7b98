"""Finding the content that no run refers to.

A blob is committed together with the first event of a run that leads to it, even if another run
has stored it already. So a sweep under the write lock takes nothing that a live run will need.
"""

import re
import sqlite3

# Any JSON string that is a hash counts, so that a new kind of reference cannot be overlooked.
_REFERENCE = re.compile(rb'"([0-9a-f]{64})"')


def sweep(db: sqlite3.Connection) -> None:
    unused = {name.encode() for (name,) in db.execute("SELECT hash FROM blobs")}
    for (body,) in db.execute("SELECT CAST(body AS BLOB) FROM events"):
        trail = _REFERENCE.findall(body)
        while trail:
            if (name := trail.pop()) in unused:
                unused.remove(name)
                query = "SELECT CAST(data AS BLOB) FROM blobs WHERE hash = ?"
                trail += _REFERENCE.findall(db.execute(query, (name.decode(),)).fetchone()[0])
    db.executemany("DELETE FROM blobs WHERE hash = ?", [(name.decode(),) for name in unused])
