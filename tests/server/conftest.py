import pytest
from server.serving import in_thread, team_file


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """One A2A server for the tests that need none of their own."""
    folder = tmp_path_factory.mktemp("shared")
    with in_thread(team_file(folder), folder, max_runs=16) as agent:
        yield agent
