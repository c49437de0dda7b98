"""Other frameworks as workers: the real libraries, with a scripted model on loopback."""

import json
import os
import re
import socket
import subprocess
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx2
import pytest

import signoff
from signoff import Result, Team, Worker
from signoff.testing import ScriptedModel
from support import DONE, MET, PROJECT, completion, items, model_server

PEERS = os.environ.get("SIGNOFF_PEERS") and Path(os.environ["SIGNOFF_PEERS"]).absolute()
SERVED = {"adk": "adk.py", "microsoft": "microsoft.py", "crewai": "crew.py"}
NO_TELEMETRY = {
    "AGENT_FRAMEWORK_USER_AGENT_DISABLED": "true",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_TRACKING": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
}

pytestmark = pytest.mark.skipif(
    not (PEERS or os.environ.get("CI")),
    reason="run `tests/interop/install FOLDER`, and set SIGNOFF_PEERS to that folder",
)


def python_of(peer):
    assert PEERS, "CI must run tests/interop/install, and set SIGNOFF_PEERS"
    return PEERS / peer / "bin/python"


def environment(model):
    """A peer gets none of this process's variables, and no server but the scripted model."""
    server = {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "none", "OPENAI_MODEL": "scripted"}
    return {"HOME": str(Path.cwd()), **server, **NO_TELEMETRY}


@contextmanager
def served(peer, model):
    program = [python_of(peer), PROJECT / "tests/interop/agents" / SERVED[peer]]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url, number = f"http://127.0.0.1:{listener.getsockname()[1]}", listener.fileno()
        process = subprocess.Popen(
            [*program, str(number)],
            env=environment(model),
            stdin=subprocess.DEVNULL,
            pass_fds=[number],
        )
    try:
        yield url
    finally:
        process.kill()
        process.wait()


def heard(body):
    return json.dumps(body["messages"])


def quote_in(body):
    """A false one, until the model has been told so."""
    true = re.search(r"\d+ [A-Z]\w+ 20\d\d|ends in 20\d\d", heard(body))[0]
    return true if "'never ends' is not in" in heard(body) else "never ends"


def test_one_supervisor_verifies_the_work_of_agents_served_by_three_frameworks():
    def respond(body):
        source, quote = re.search(r"doc\d", heard(body))[0], quote_in(body)
        return completion({"result": quote[-4:], "evidence": [{"source": source, "quote": quote}]})

    steps = [
        {"id": peer, "worker": peer, "task": "Find the year.", "items": [f"doc{number}"]}
        for number, peer in enumerate(SERVED, 1)
    ]
    supervisor = ScriptedModel(plan=[{"steps": steps}], round=lambda _: DONE, accept=lambda _: MET)
    with model_server(respond) as model, ExitStack() as peers:
        urls = {peer: peers.enter_context(served(peer, model)) for peer in SERVED}
        cards = {
            peer: httpx2.get(f"{url}/.well-known/agent-card.json", timeout=240).json()
            for peer, url in urls.items()
        }
        workers = {peer: Worker(a2a=url, effects="none", timeout=120) for peer, url in urls.items()}
        team = Team(workers=workers, model=supervisor)
        result = signoff.run("When does each lease end?", items(3), team=team)

    assert (result.status, result.reason) == ("complete", None)
    assert [(item.result, item.attempts) for item in result.items] == [
        (year, 2) for year in ("2031", "2032", "2033")
    ]
    assert Counter(body["model"] for body in model.requests) == dict.fromkeys(SERVED, 2)
    assert (result.spent.remote_tasks, result.spent.self_reported) == (6, 0)
    assert cards["crewai"]["protocolVersion"].startswith("0.3")
    # ADK would hand a data part to its model as a picture.
    assert not any("image_url" in heard(body) for body in model.requests)


def test_the_in_process_examples_get_feedback_and_give_evidence():
    team = PROJECT / "examples/frameworks/in_process.yaml"
    words = ["run", "When does each lease end?", PROJECT / "examples/leases", "--team", team]
    with model_server(lambda b: completion({"answer": "Then.", "quote": quote_in(b)})) as model:
        ran = subprocess.run(
            [python_of("in-process"), "-m", "signoff", *words, "--json"],
            env=environment(model),
            stdout=subprocess.PIPE,
            timeout=240,
        )
    result = Result.model_validate_json(ran.stdout)
    assert (result.status, result.reason) == ("complete", None)
    assert {(item.attempts, len(item.evidence)) for item in result.items} == {(2, 1)}
    workers = Counter(task.worker for task in signoff.Ledger().details(result.run).tasks)
    assert workers == {"langgraph": 2, "openai_agents": 2, "pydantic_ai": 2}
    assert (len(model.requests), result.spent.model_calls) == (12, 0)
