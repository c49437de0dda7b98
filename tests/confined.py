"""What the tests of the sandbox and of its kits share."""

import os
import subprocess
import time

import pytest

from signoff import Team, Worker, run
from signoff.programs import sandbox
from signoff.testing import ScriptedModel

needs_sandbox = pytest.mark.skipif(
    not os.environ.get("CI") and bool(sandbox.lacking()), reason=sandbox.lacking() or ""
)


def passes(report, brief):
    return True


def user_of(tools, *replies, **keys):
    """A model worker that makes these calls, and then says that it is done."""
    model = ScriptedModel(work=[*replies, {"result": "Done."}])
    return Worker(model=model, tools=tools, checks=[passes], **keys)


def pipeline(**workers):
    return Team(topology="pipeline", workers=workers, accept=[lambda draft: True])


def shown(worker):
    """What the model was shown of each call, less the heading."""
    *_, last = (request for request in worker.model.requests if request.purpose == "work")
    texts = [one.text for one in last.messages if one.role == "tool"]
    return [text.partition(":\n")[2] if text.startswith("Result of") else text for text in texts]


def results(tools, *calls, files=(), **options):
    worker = user_of(tools, list(calls))
    result = run("Do it.", list(files), team=pipeline(user=worker), **options)
    assert result.status == "complete", result.reason
    return shown(worker)


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_running(command):
    listed = subprocess.run(["ps", "-Awwo", "args="], capture_output=True, text=True, check=True)
    return command in map(str.strip, listed.stdout.splitlines())
