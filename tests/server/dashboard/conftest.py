import shutil
import socket

import pytest
from playwright.sync_api import expect, sync_playwright
from server.dashboard.desks import Desk, apart, team_file
from server.serving import PATIENCE, TOKEN, in_thread
from topologies.supervising import plan, step, then

from signoff.tools.browser.chromium import FLAGS
from support import DONE

expect.set_options(timeout=PATIENCE * 1000)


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


@pytest.fixture(scope="session")
def winding(desk):
    """A refused "done", a step that goes to another worker, a replan, and an added step."""
    reassigned = then(step("s1", "echo")) | {"looping": True}
    rounds = [DONE | {"progress": False}, reassigned, then(step("s3")), DONE]
    plans = [plan(step("s1", "broken")), plan(step("s2"))]
    return apart(desk.supervised, {"stalls": 1}, plan=plans, round=rounds)


@pytest.fixture(scope="module")
def browser(refund):
    with sync_playwright() as playwright, socket.socket() as deaf:
        # Whatever is not for the server goes to a port of ours that takes no connection.
        deaf.bind(("127.0.0.1", 0))
        nowhere = {"server": f"http://127.0.0.1:{deaf.getsockname()[1]}", "bypass": "127.0.0.1"}
        program = shutil.which("chromium")
        with playwright.chromium.launch(executable_path=program, args=FLAGS, proxy=nowhere) as made:
            yield made


@pytest.fixture
def page(browser, desk):
    """Logged in by the link. It must raise no error, break no policy and ask no other server."""
    with browser.new_context(base_url=desk.url, reduced_motion="reduce") as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(PATIENCE * 1000)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda said: "Failed to load" in said.text or faults.append(said.text))
        page.on(
            "request", lambda r: (desk.url in r.url and TOKEN not in r.url) or faults.append(r.url)
        )
        page.goto(f"/#token={TOKEN}")
        expect(page.get_by_role("heading", name="Runs", exact=True)).to_be_visible()
        assert TOKEN not in page.url
        yield page
        assert faults == []
