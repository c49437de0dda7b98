"""Bringing a database to the format that this signoff writes."""

from importlib.resources import files

from signoff.core.errors import UsageError
from signoff.store.postgres.session import Connection
from signoff.store.reading import Reader

LOCKS = int.from_bytes(b"sgnf")
"""The first key of every advisory lock of ours."""

MIGRATIONS = [files(__package__).joinpath(name).read_text("utf-8") for name in ["format_1.sql"]]
"""Each leads from the format before it to the next. None may change once it is released."""


def prepare(db: Connection, reader: Reader, *, create: bool) -> str:
    """Gives the ledger's identity."""
    if (encoding := db.info.parameter_status("server_encoding")) != "UTF8":
        raise UsageError(
            f"The database {reader.ledger} has the encoding {encoding}, and a ledger needs UTF8. "
            "Make one with: createdb --encoding UTF8 --template template0 NAME"
        )
    version, identity = _found(db, reader)
    if not (version or create):
        raise reader.absent()
    if version < len(MIGRATIONS):
        with db.transaction():
            db.execute(f"SELECT pg_advisory_xact_lock({LOCKS}, 0)")
            _migrate(db, _found(db, reader)[0])
        version, identity = _found(db, reader)
    if version > len(MIGRATIONS):
        raise reader.newer(version, len(MIGRATIONS))
    return identity


def _found(db: Connection, reader: Reader) -> tuple[int, str]:
    query = "SELECT tablename FROM pg_tables WHERE schemaname = 'signoff'"
    if not (tables := {name for (name,) in db.execute(query)}):
        return 0, ""
    if not tables >= {"ledger", "runs", "events"}:
        raise UsageError(
            f"The schema signoff of {reader.ledger} is not a signoff ledger. "
            "Name another database with --ledger."
        )
    for version, identity in db.execute("SELECT format, identity FROM signoff.ledger"):
        return version, identity.hex
    raise reader.damaged("the table signoff.ledger is empty")


def _migrate(db: Connection, version: int) -> None:
    # IF NOT EXISTS would ask for the right to create schemas even of one who was given this one.
    if not db.execute("SELECT FROM pg_namespace WHERE nspname = 'signoff'").rowcount:
        db.execute("CREATE SCHEMA signoff")
    for number, migration in enumerate(MIGRATIONS[version:], version + 1):
        db.execute(f"{migration};\nUPDATE signoff.ledger SET format = {number}")
