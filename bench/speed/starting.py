"""The row about how long it takes to start."""

import sys
from statistics import median

from .figures import Figures, Row, Target
from .lab import Lab, require


def starting(lab: Lab) -> Figures:
    folder = lab.folder()
    commands = {
        "signoff --help s": [sys.executable, "-m", "signoff", "--help"],
        "import signoff s": [sys.executable, "-c", "import signoff"],
        "from signoff import run s": [sys.executable, "-c", "from signoff import run"],
    }
    if lab.has_peers:
        commands["import langgraph.graph s"] = [lab.peers_python, "-c", "import langgraph.graph"]
    tries = [
        {name: lab.time(folder, *command) for name, command in commands.items()}
        for _ in range(lab.scaled(5))
    ]
    require("resume" in tries[0]["signoff --help s"].output, "--help lists no commands.")
    return {name: median(one[name].wall for one in tries) for name in commands}


START = Row(
    "Starting",
    starting,
    [
        Target("signoff --help s", "import langgraph.graph s", "at most", 1 / 3),
        Target("import signoff s", "import langgraph.graph s", "at most", 1 / 3),
    ],
)
