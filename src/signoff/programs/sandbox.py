"""Running a model's code in bubblewrap."""

import shutil


def lacking() -> str | None:
    """Why no program can be confined here, with the fix."""
    return None if shutil.which("bwrap") else "Install bubblewrap."
