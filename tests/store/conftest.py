from contextlib import ExitStack, closing

import pytest
from services import needs_postgres, postgres, sql

from signoff.store import DEFAULT_LEDGER, open_store


@pytest.fixture(scope="session")
def server():
    with postgres() as started:
        yield started


@pytest.fixture(scope="session")
def database(server):
    return server.url()


@pytest.fixture
def url(database):
    """Emptied and used again, since a database is hundreds of files to make and to remove."""
    sql(database, "DROP SCHEMA IF EXISTS signoff CASCADE")
    return database


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=needs_postgres)])
def ledger(request):
    return DEFAULT_LEDGER if request.param == "sqlite" else request.getfixturevalue("url")


@pytest.fixture
def opened():
    """Opens a store, which is closed after the test."""
    with ExitStack() as held:
        yield lambda location: held.enter_context(closing(open_store(location, create=True)))
