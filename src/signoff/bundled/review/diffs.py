"""Where the lines of a unified diff are in the files that it changes."""

import re

_HUNK = re.compile(r"@@ -\d+(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


def places(file: str, text: str) -> dict[int, str]:
    """`FILE:LINE` for each line of a hunk, by its number in the diff. Empty for any other text.

    A removed line is placed where it would now be.
    """
    if not (file.endswith((".diff", ".patch")) or text.startswith(("diff ", "--- "))):
        return {}
    found: dict[int, str] = {}
    names, at, old_left, new_left = {"---": "", "+++": ""}, 0, 0, 0
    for number, line in enumerate(text.split("\n"), 1):
        if (old_left > 0 or new_left > 0) and not line.startswith("\\"):
            found[number] = f"{names['+++'] or names['---']}:{max(at, 1)}"
            at += not line.startswith("-")
            old_left -= not line.startswith("+")
            new_left -= not line.startswith("-")
        elif line.startswith(("--- ", "+++ ")):
            names[line[:3]] = _name(line[4:])
        elif (hunk := _HUNK.match(line)) and any(names.values()):
            old_left, at, new_left = (int(one or 1) for one in hunk.groups())
    return found


def _name(header: str) -> str:
    name = header.partition("\t")[0].strip().strip('"')
    return "" if name == "/dev/null" else re.sub("^[ab]/", "", name)
