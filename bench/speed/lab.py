"""Starting each side's processes under the same conditions, and timing them."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

HERE = Path(__file__).parent

PEERS = {
    "langgraph": ">=1.3,<2",
    "langgraph-checkpoint-sqlite": ">=3.1,<4",
    "langchain-openai": ">=1.8,<2",
    "openai-agents": ">=0.28,<1",
    "langextract": ">=1.7,<2",
    "docetl": ">=0.3,<0.4",
}
NO_TELEMETRY = {
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}
SETTINGS = ("SIGNOFF_", "OPENAI_", "LANGSMITH_", "LANGCHAIN_", "OTEL_", "PYTHONDONTWRITEBYTECODE")
"""The user's own, which would send a side elsewhere or change what it does."""


class Failed(Exception):
    """A side did not do all of the work, so there is no figure."""


def require(holds: object, fault: str) -> None:
    if not holds:
        raise Failed(fault)


@dataclass(frozen=True)
class Timed:
    wall: float
    cpu: float
    mib: float
    output: str

    @property
    def json(self) -> Any:
        return json.loads(self.output)


@dataclass
class Served:
    url: str
    counts: dict[str, int] = field(default_factory=dict)
    """Once the server has stopped: `requests` and `most_at_once`; the `bytes` of all requests and
    of the `largest`; those `received` in replies; and those of the `first` exchange."""


@dataclass
class Lab:
    scratch: Path
    cache: Path
    scale: float = 1.0
    has_peers: bool = True

    def scaled(self, size: int, least: int = 1) -> int:
        return max(least, round(size * self.scale))

    def folder(self) -> Path:
        return Path(mkdtemp(dir=self.scratch))

    @cached_property
    def peers_python(self) -> str:
        require(shutil.which("uv"), "The peers are installed with uv. Get it, or use --no-peers.")
        home, wanted = self.cache / "peers", [name + bounds for name, bounds in PEERS.items()]
        for command in (
            ["uv", "venv", "-q", "--no-project", "--allow-existing", "-p", sys.executable, home],
            ["uv", "pip", "install", "-q", "-p", home, *wanted],
        ):
            done = subprocess.run(list(map(str, command)), cwd=self.scratch, stdout=sys.stderr)
            require(not done.returncode, f"The peers could not be installed in {home}.")
        return str(home / "bin" / "python")

    def time(self, folder: Path, *command: object, exits: int = 0, **variables: str) -> Timed:
        """Both sides keep their bytecode in one cache, however they were installed."""
        kept = {name: value for name, value in os.environ.items() if not name.startswith(SETTINGS)}
        bytecode = {"PYTHONPYCACHEPREFIX": str(self.cache / "bytecode")}
        report, out, err = (folder / name for name in ("timing", "stdout", "stderr"))
        words = [sys.executable, "-I", "-S", HERE / "stopwatch.py", report, *command]
        with out.open("w") as stdout, err.open("w") as stderr:
            watch = subprocess.run(
                list(map(str, words)),
                cwd=folder,
                env=kept | NO_TELEMETRY | bytecode | variables,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
            )
        said = f"{out.read_text()[-500:]}\n{err.read_text()[-1500:]}".strip()
        name = " ".join(Path(str(word)).name for word in command[:4])
        require(not watch.returncode, f"`{name}` did not start: {said}")
        status, wall, cpu, mib = map(float, report.read_text().split())
        require(status == exits, f"`{name}` ended with {status:g}, not {exits}: {said}")
        return Timed(wall, cpu, mib, out.read_text())

    def signoff(self, folder: Path, *words: object, exits: int = 0, **variables: str) -> Timed:
        return self.time(folder, sys.executable, "-m", "signoff", *words, exits=exits, **variables)

    def peer(self, program: str, *words: object) -> Timed:
        return self.time(self.folder(), self.peers_python, HERE / "peers" / program, *words)


def team(name: str) -> Path:
    return HERE / "teams" / f"{name}.yaml"


@contextmanager
def model_server(script: str, setting: object) -> Iterator[Served]:
    command = [sys.executable, "-m", f"{HERE.name}.server", script, str(setting)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, cwd=HERE.parent, stdin=pipe, stdout=pipe, text=True) as server:
        assert server.stdout
        served = Served(server.stdout.readline().strip())
        require(served.url, "The model server did not start.")
        yield served
        served.counts = json.loads(server.communicate()[0])
