"""Processes that share nothing but the two servers."""

import asyncio
import shutil
import ssl
import subprocess
import threading
from contextlib import closing
from pathlib import Path

import pytest
from cluster.rig import needs_servers

import signoff
from signoff import SignoffError
from support import fanout, honest, items, safe, write

pytestmark = needs_servers

WORK = """
    from pathlib import Path

    def draft(brief):
        folder = Path(brief.workspace)
        (folder / "out").mkdir()
        (folder / "out/draft").write_bytes(b"\\0\\xff" + (folder / "notes.txt").read_bytes())
        (folder / "link").symlink_to(__file__)
        return {"result": brief.workspace}

    def seal(brief):
        with Path(brief.workspace, "out/draft").open("ab") as file:
            file.write(b"Sealed.")
        return {"result": brief.workspace}

    def passes(*_):
        return True
"""
TEAM = """
    topology: pipeline
    workers:
      draft: {python: "work.py:draft", workspace: true, checks: [work.py:passes]}
      seal: {python: "work.py:seal", workspace: true, checks: [work.py:passes], approval: true}
"""


def test_the_workspace_travels_through_the_ledger(rig):
    def machine(name):
        shutil.copytree("team", name)
        return rig.spawn("worker", "--team", "team.yaml", log=f"{name}.log", cwd=name)

    write("team/work.py", WORK)
    write("team/team.yaml", TEAM)
    write("notes.txt", "Notes. ")
    first = machine("first")
    result = signoff.run("Seal it.", "notes.txt", team="team/team.yaml", **rig.options)
    assert result.status == "blocked"
    first.terminate()
    first.wait()
    shutil.rmtree("first")
    Path("notes.txt").unlink()

    machine("second")
    rig.ledger.answer(result.run, {"q1": "approve"})
    result = signoff.resume(result.run, ledger=rig.url)
    assert result.status == "complete" and "second" in Path(result.items[0].result).parts
    assert Path(result.workspace, "out/draft").read_bytes() == b"\0\xffNotes. Sealed."
    assert {file.name for file in Path(result.workspace).iterdir()} == {"notes.txt", "out"}


@pytest.fixture
def behind_tls(rig):
    """The address of a proxy that puts TLS in front of Temporal."""
    making = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=t"
    facts = ["subjectAltName=DNS:temporal.test", "basicConstraints=CA:FALSE"]
    subprocess.run([*making.split(), *(w for f in facts for w in ("-addext", f))], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert.pem", "key.pem")
    context.set_alpn_protocols(["h2"])

    async def pipe(reader, writer):
        with closing(writer):
            while data := await reader.read(2**16):
                writer.write(data)

    async def relay(reader, writer):
        theirs, onward = await asyncio.open_connection(*rig.dispatcher.address.split(":"))
        await asyncio.gather(pipe(reader, onward), pipe(theirs, writer), return_exceptions=True)

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(relay, "127.0.0.1", 0, ssl=context))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    rig.callback(loop.call_soon_threadsafe, server.close)
    return f"127.0.0.1:{server.sockets[0].getsockname()[1]}"


def test_it_takes_temporals_own_settings_for_tls_and_a_key(rig, behind_tls, monkeypatch):
    key = "made-up-key-0123456789"
    team, options = fanout(safe(honest)), rig.options | {"temporal": behind_tls}
    monkeypatch.setenv("TEMPORAL_API_KEY", key)  # which turns TLS on
    with pytest.raises(SignoffError, match="Cannot use Temporal") as refused:
        signoff.run("Read.", items(1), team=team, **options)
    monkeypatch.setenv("TEMPORAL_TLS_SERVER_CA_CERT_PATH", "cert.pem")
    monkeypatch.setenv("TEMPORAL_TLS_SERVER_NAME", "temporal.test")
    rig.threads(team, temporal=behind_tls)
    result = signoff.run("Read.", items(1), team=team, **options)
    assert result.status == "complete"
    assert key not in f"{refused.value} {rig.ledger.events(result.run)}"
