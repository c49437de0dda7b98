import pytest
from server.dashboard.desks import Desk, team_file
from server.serving import in_thread


@pytest.fixture(scope="session")
def desk(tmp_path_factory):
    """One server for the tests that look only at runs of their own."""
    folder = tmp_path_factory.mktemp("desk")
    with in_thread(team_file(folder), folder) as agent:
        yield Desk(agent, folder)


@pytest.fixture
def bare(tmp_path):
    """A server with no team, on a ledger that did not exist."""
    with in_thread(None, tmp_path, max_runs=1) as agent:
        yield Desk(agent, tmp_path)


@pytest.fixture(scope="session")
def refund(desk):
    return desk.refund()
