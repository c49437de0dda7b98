"""The package works outside the checkout, from a wheel and from a git URL."""

import json
import os
import shutil
import subprocess

import pytest

from support import PROJECT, write

pytestmark = pytest.mark.skipif(
    not os.environ.get("CI"), reason="installs packages from the network; set CI=true to run it"
)


def wheel():
    subprocess.run(["uv", "build", "--quiet", "--wheel", "--out-dir", "dist", PROJECT], check=True)
    return next(entry.path for entry in os.scandir("dist") if entry.name.endswith(".whl"))


def git_url():
    return f"signoff @ git+{PROJECT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_installs_and_runs(source):
    subprocess.run(["uv", "venv", "--quiet", "env"], check=True)
    subprocess.run(["uv", "pip", "install", "--quiet", "--python", "env", source()], check=True)
    shutil.copytree(PROJECT / "examples", "examples")
    write("team.yaml", "topology: fanout\nworkers:\n  a: {python: examples/auction/work.py:match}")
    command = ["env/bin/signoff", "run", "When?", "examples/leases/office.txt"]

    done = subprocess.run([*command, "--team", "team.yaml", "--json"], capture_output=True)
    assert json.loads(done.stdout)["items"][0]["result"] == "30 September 2028"

    without_the_extra = {k: v for k, v in os.environ.items() if k != "SIGNOFF_MODEL"}
    refused = subprocess.run(command, capture_output=True, text=True, env=without_the_extra)
    [line] = refused.stderr.splitlines()
    assert (refused.returncode, "extra `local`" in line) == (2, True)
