"""LangExtract with its defaults, and the one example that it demands, kept as short as can be.

langextract_leases.py FOLDER URL GOAL
"""

# mypy: disable-error-code="import-not-found"

import json
import sys
from pathlib import Path

import langextract as lx

EXAMPLE = lx.data.ExampleData(
    text="The lease ends on 1 May 2029. The rent is $900 a month.",
    extractions=[lx.data.Extraction("end", "1 May 2029"), lx.data.Extraction("rent", "$900")],
)


def main(folder: str, url: str, goal: str) -> None:
    leases = [lx.data.Document(path.read_text()) for path in sorted(Path(folder).iterdir())]
    model = lx.factory.ModelConfig("gpt-4o-mini", "openai", {"base_url": url, "api_key": "none"})
    read = lx.extract(leases, goal, [EXAMPLE], config=model, show_progress=False)
    rows = [{one.extraction_class: one.extraction_text for one in row.extractions} for row in read]
    print(json.dumps(rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
