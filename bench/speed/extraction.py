"""Made-up leases and public contracts, with the right value and quote for each of their columns."""

import json
import re
from datetime import date, datetime
from pathlib import Path
from typing import Any, NamedTuple


class Answer(NamedTuple):
    value: Any
    quotes: list[str]


LEASE_GOAL = "Find each lease's end date and monthly rent."
LEASE = """\
Lease {number}

This lease is made between Harbour Estates Ltd., the landlord, and the tenant of unit {number}. \
The premises may be used as a shop or an office, and for nothing else. The tenant keeps the inside \
in good repair, and the landlord the roof and the walls. Either party may give notice in writing \
if the other breaks these terms. The lease ends on {end}. The rent is {rent} a month. It is due on \
the first working day, by bank transfer. A deposit is held until the keys are returned.
"""


def lease_words(number: int) -> dict[str, str]:
    end = _end(number)
    return {"end": f"{end.day} {end:%B %Y}", "rent": f"${_rent(number):,}"}


def lease_answers(number: int) -> dict[str, Answer]:
    words = lease_words(number)
    return {
        "end": Answer(_end(number).isoformat(), [f"The lease ends on {words['end']}."]),
        "rent": Answer(_rent(number), [f"The rent is {words['rent']} a month."]),
    }


def write_documents(folder: Path, count: int) -> Path:
    (leases := folder / "leases").mkdir()
    for number in range(count):
        (leases / f"{number:04}.txt").write_text(LEASE.format(number=number, **lease_words(number)))
    return leases


def _end(number: int) -> date:
    return date(2030 + number % 9, 1 + number % 12, 1 + number % 28)


def _rent(number: int) -> int:
    return 1000 + 5 * number


CONTRACT_GOAL = "Fill in the columns for each contract."
CONTRACT_COLUMNS = {
    "title": ("Document Name", "text", "The contract's title"),
    "parties": ("Parties", "list", "The parties to the contract"),
    "signed": ("Agreement Date", "date", "The date of the contract"),
    "expires": ("Expiration Date", "date", "When does its first term expire?"),
    "renewal": ("Renewal Term", "text", "For how long does it renew after its first term?"),
    "law": ("Governing Law", "text", "Which state's or country's law governs it?"),
    "at_will": ("Termination For Convenience", "boolean", "May a party terminate without cause?"),
    "consent": ("Anti-Assignment", "boolean", "Is consent or notice needed to assign it?"),
    "cap": ("Cap On Liability", "text", "The clause that limits liability"),
    "insurance": ("Insurance", "text", "The clause that requires insurance"),
}
"""For each: its label in CUAD, its type, and its question."""

_PLAIN = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")


def contracts(folder: Path) -> list[dict[str, Any]]:
    return [*map(json.loads, (folder / "labels.jsonl").read_text(encoding="utf-8").splitlines())]


def contract_answers(labels: dict[str, Any]) -> dict[str, Answer]:
    """What the lawyers marked, typed with straight quotes and single spaces."""
    answers = {}
    for name, (label, kind, _) in CONTRACT_COLUMNS.items():
        clauses = [_typed(one) for one in labels["clauses"].get(label, ())]
        answers[name] = _answer(kind, _typed(labels["answers"].get(label, "")), clauses)
    return answers


def _typed(text: str) -> str:
    """One label has "21s t" for the contract's "21st", which is rightly refused as a quote."""
    longest = max(text.split("<omitted>"), key=len).replace("1s t ", "1st ")
    return " ".join(longest.translate(_PLAIN).split())


def _answer(kind: str, label: str, clauses: list[str]) -> Answer:
    """A date with no day, or "perpetual", is no date."""
    if not clauses or (kind == "date" and not re.fullmatch(r"\d+/\d+/\d\d", label)):
        return Answer(None, [])
    if kind == "date":
        return Answer(datetime.strptime(label, "%m/%d/%y").date().isoformat(), clauses[:1])
    if kind == "list":
        return Answer(names := [*dict.fromkeys(clauses)], names)
    if kind == "boolean":
        return Answer(True, clauses[:1])
    return Answer(label if label != "Yes" and label in clauses[0] else clauses[0], clauses[:1])
