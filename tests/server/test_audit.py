from server.serving import in_thread
from server.test_mcp import call, start, talk

from signoff import Ledger
from signoff.server import mcp
from support import write

READER = """
def read(brief):
    return {"result": 2031, "evidence": [{"source": brief.items[0].id, "quote": "2031"}]}
"""
TEAM = "{topology: fanout, max_wrong: 0.05, workers: {reader: {python: w.py:read, effects: none}}}"


def test_a_caller_is_told_that_a_run_is_done_only_once_its_audit_has_passed(tmp_path):
    write("w.py", READER)
    ledger = Ledger(tmp_path / "ledger.db")

    async def script(client):
        run = await start(client, "Ends in 2031", "Until 2031")
        seen = [await call(client, "follow_run", run=run)]
        ledger.audit(run)
        for item in ("doc1", "doc2"):
            ledger.mark(run, item, right=True)
            seen.append(await call(client, "follow_run", run=run))
        return seen

    def app(host, token):
        return mcp.app(mcp.server(host, None), token)

    team = str(write(tmp_path / "team.yaml", TEAM))
    with in_thread(team, tmp_path, protocol="mcp", app=app) as server:
        server.url += mcp.PATH
        seen = talk(server, script)
    assert [(one["status"], one["signed_off"], one["stop_reason"]) for one in seen] == [
        ("blocked", False, "needs_input"),
        ("blocked", False, "needs_input"),
        ("complete", True, "satisfied"),
    ]
    assert "operator to audit it" in seen[0]["summary"]
    assert "2 of 2 cells checked" in seen[2]["summary"]
