"""DocETL's map with its defaults, and an empty cache.

docetl_leases.py FOLDER URL GOAL
"""

# mypy: disable-error-code="import-not-found"

import json
import os
import sys
from contextlib import redirect_stdout
from pathlib import Path


def main(folder: str, url: str, goal: str) -> None:
    os.environ.update(OPENAI_BASE_URL=url, OPENAI_API_KEY="none", DOCETL_HOME_DIR=str(Path.cwd()))
    with redirect_stdout(sys.stderr):
        import docetl
        import litellm.litellm_core_utils.default_encoding  # noqa: F401  # or it downloads one

        docetl.default_model = "gpt-4o-mini"
        leases = [{"text": path.read_text()} for path in sorted(Path(folder).iterdir())]
        columns = {"schema": {"end": "str", "rent": "str"}}
        mapped = docetl.from_list(leases).map(prompt=goal + "\n{{ input.text }}", output=columns)
        rows = mapped.collect()
    print(json.dumps([{name: row[name] for name in ("end", "rent")} for row in rows]))


if __name__ == "__main__":
    main(*sys.argv[1:])
