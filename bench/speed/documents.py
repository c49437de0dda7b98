"""The rows about tokens: what it costs to read documents into columns, and to check the cells."""

import json
from collections import Counter
from pathlib import Path

from . import extraction
from .figures import Figures, Row, Target, costs
from .lab import Lab, Served, Timed, model_server, require

BYTES_PER_TOKEN = 4
PEERS = {"LangExtract": "langextract_leases.py", "DocETL": "docetl_leases.py"}
HELD_OUT = slice(10, 20)
"""docs/speed.md says which contracts were used for tuning."""


def traffic(side: str, served: Served) -> Figures:
    sent, received = served.counts["bytes"], served.counts["received"]
    return {
        f"{side} tokens sent": sent / BYTES_PER_TOKEN,
        f"{side} tokens": (sent + received) / BYTES_PER_TOKEN,
    }


def read_by_signoff(lab: Lab, folder: Path, served: Served, *words: object) -> Timed:
    model = ["--model", "scripted", "--base-url", served.url]
    return lab.signoff(folder, "run", *words, *model, "--json")


def leases_by_signoff(lab: Lab, count: int) -> Figures:
    leases = extraction.write_documents(folder := lab.folder(), count)
    asked = [extraction.LEASE_GOAL, leases.name, "--field", "end:date", "--field", "rent:money"]
    with model_server("extracting", "leases") as served:
        timed = read_by_signoff(lab, folder, served, *asked)
    for number, item in enumerate(timed.json["items"]):
        cells = item["cells"].items()
        found = {name: (x["value"], [one["quote"] for one in x["evidence"]]) for name, x in cells}
        require(found == extraction.lease_answers(number), "signoff's values or quotes are wrong.")
    beside = served.counts["bytes"] - sum(path.stat().st_size for path in leases.iterdir())
    figures = costs("signoff", timed) | traffic("signoff", served)
    return figures | {"signoff, beside a document, bytes": beside / count}


def short_documents(lab: Lab) -> Figures:
    count = lab.scaled(300)
    figures, leases = leases_by_signoff(lab, count), extraction.write_documents(lab.folder(), count)
    for side, program in PEERS.items() if lab.has_peers else ():
        with model_server("extracting", "leases") as served:
            timed = lab.peer(program, leases, served.url, extraction.LEASE_GOAL)
        right = [*map(extraction.lease_words, range(count))]
        require(timed.json == right, f"The answers of {side} are wrong.")
        figures |= costs(side, timed) | traffic(side, served)
    return figures


def long_contracts(cuad: Path, lab: Lab) -> Figures:
    """Each contract is a run of its own, so that the script knows what a check is about."""
    columns = extraction.CONTRACT_COLUMNS.items()
    fields = json.dumps({name: {"type": kind, "ask": ask} for name, (_, kind, ask) in columns})
    held_out, counts = extraction.contracts(cuad)[HELD_OUT], Counter[str]()
    for labels in held_out[: lab.scaled(len(held_out))]:
        folder = lab.folder()
        (folder / "fields.json").write_text(fields)
        (folder / "labels.json").write_text(json.dumps(labels))
        asked = [extraction.CONTRACT_GOAL, cuad / labels["file"], "--fields", "fields.json"]
        with model_server("extracting", folder / "labels.json") as served:
            read_by_signoff(lab, folder, served, *asked)
        counts.update(served.counts)
    return {
        "model calls": counts["requests"],
        "all tokens": (counts["bytes"] + counts["received"]) / BYTES_PER_TOKEN,
        "first calls' tokens": counts["first"] / BYTES_PER_TOKEN,
    }


DOCUMENTS = Row(
    "300 short documents, two columns",
    short_documents,
    [
        Target("signoff, beside a document, bytes", None, "under", 1500),
        Target("signoff tokens sent", "LangExtract tokens sent", "at most", 1),
        Target("signoff tokens", "LangExtract tokens", "at most", 1),
        *(Target("signoff CPU s", f"{side} CPU s", "under", 1) for side in PEERS),
    ],
)


def contracts_row(cuad: Path) -> Row:
    target = Target("all tokens", "first calls' tokens", "at most", 1.3)
    work = "Ten columns of ten contracts, all checks included"
    return Row(work, lambda lab: long_contracts(cuad, lab), [target], warms_up=False)
