import pytest
from cluster.rig import Rig, temporal
from services import postgres


@pytest.fixture(scope="session")
def servers():
    with postgres() as database, temporal() as dispatcher:
        yield database, dispatcher


@pytest.fixture
def rig(servers, monkeypatch):
    monkeypatch.setenv("SIGNOFF_HEARTBEAT", "15")
    with Rig(*servers) as made:
        yield made
