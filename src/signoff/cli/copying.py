"""`init`."""

import shlex
from pathlib import Path

from signoff.cli.results import print_table
from signoff.cli.terminal import show, show_json
from signoff.roster import bundled


def teams(as_json: bool) -> None:
    found = {name: bundled.about(name) for name in bundled.names()}
    if as_json:
        show_json({"teams": found})
        return
    print_table(["team", "what it does"], found.items())
    show("Run one with --team NAME, or copy it out with: signoff init NAME")


def init(name: str, folder: str | None, as_json: bool) -> None:
    home = Path(folder or name)
    files = [str(file) for file in bundled.copy_out(name, home)]
    if as_json:
        show_json({"files": files})
        return
    show(f"Wrote {', '.join(files)}. Run it with:")
    show(f'  signoff run "GOAL" --team {shlex.quote(str(home / bundled.FILE))}')
