"""Public names, options, keys and fields may be added, but not removed or renamed."""

import json
import os
import subprocess
import sys

from compatibility.fixtures import HERE


def breaks(then, now):
    for title, names in then.items():
        if title not in now:
            yield f"{title} is gone"
        elif title.endswith(" requires"):
            yield from (f"{title} {name} too" for name in now[title] if name not in names)
        else:
            yield from (f"{title} has lost {name}" for name in names if name not in now[title])


def test_the_released_interface_is_all_still_there():
    printed = subprocess.run(
        [sys.executable, "-m", "compatibility.interface"],
        env=os.environ | {"PYTHONPATH": str(HERE.parent), "PYTHONUTF8": "1"},
        capture_output=True,
        timeout=300,
    )
    assert printed.returncode == 0, printed.stderr.decode()
    released = json.loads((HERE / "interface.json").read_bytes())
    found = list(breaks(released, json.loads(printed.stdout)))
    assert not found, "\n".join(found)
