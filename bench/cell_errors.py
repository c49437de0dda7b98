"""The scripted model of `errors.py`, and the made-up leases whose columns it fills in.

Only the worker knows the truth. The second reader and the second look answer from the words of
their request, by patterns that understand these leases.
"""

import json
import random
import re
from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import Any, Literal, Self, get_args

from signoff import Item
from signoff.core.chat import Request

Error = Literal[
    "wrong number",
    "wrong date",
    "wrong yes or no",
    "wrong class",
    "figure cut short",
    'the quote "."',
    "one true quote for an invented row",
    "invented list entry",
    "dropped list entry",
    "false empty",
    "wrong arithmetic in prose",
    "wrong arithmetic with a formula",
    "invented quote",
    "value from another true quote",
]
ERRORS: tuple[Error, ...] = get_args(Error)

FIELDS = {
    "rent": {"type": "money", "ask": "The monthly rent."},
    "cover": {"type": "money", "ask": "The sum that must be insured."},
    "deposit": {"type": "money", "ask": "The deposit."},
    "ends": {"type": "date", "ask": "The day on which the lease ends."},
    "pets": {"type": "boolean", "ask": "Are animals allowed?"},
    "use": {"options": ["shop", "office"], "ask": "The permitted use."},
    "parties": {"type": "list", "ask": "The landlord and the tenant."},
    "cost": "What is paid each month in all? Answer in a sentence.",
}
NAMES = ["O\u2019Hara Holdings", "Elm\u2013Oak Ltd", "Heron & Stork", "Grif\ufb01n plc", "Yew LLC"]
TYPED = str.maketrans(
    {"\u2019": "'", "\u201c": '"', "\u201d": '"', "\u2013": "-", "\ufb01": "fi", "\u00a0": " "}
)


def as_typed(text: str) -> str:
    """As a model copies it: plain marks and letters, on one line."""
    return text.replace("-\n", "").replace("\n", " ").translate(TYPED)


def in_words(day: date) -> str:
    return f"{day.day}\u00a0{day:%B %Y}"


@dataclass(frozen=True)
class Lease:
    id: str
    parties: list[str]
    rent: int
    charge: int
    cover: int
    deposit: int | None
    starts: date
    ends: date
    pets: bool
    use: str

    @classmethod
    def draw(cls, id: str, chance: random.Random) -> Self:
        starts = date(2020, 1, 1) + timedelta(chance.randrange(2000))
        return cls(
            id,
            parties=chance.sample(NAMES, 2),
            rent=chance.randrange(1000, 5000),
            charge=chance.randrange(100, 400),
            cover=chance.randrange(1100, 9900, 100) * 1000,
            deposit=chance.choice([None, chance.randrange(6000, 9000)]),
            starts=starts,
            ends=starts + timedelta(chance.randrange(400, 4000)),
            pets=chance.random() < 0.5,
            use=chance.choice(["shop", "office"]),
        )

    @cached_property
    def clauses(self) -> dict[str, str]:
        other = "office" if self.use == "shop" else "shop"
        return {
            "parties": "{} lets the \u201cPremises\u201d to {}.".format(*self.parties),
            "starts": f"The term starts on {in_words(self.starts)}.",
            "ends": f"The term ends on {in_words(self.ends)}.",
            "rent": f"The tenant\u2019s monthly pay-\nment of rent is ${self.rent:,}.",
            "charge": f"The monthly service charge is ${self.charge}.",
            **({"deposit": f"The deposit is ${self.deposit:,}."} if self.deposit else {}),
            "cover": f"Cover against \ufb01re must be ${self.cover:,}.",
            "pets": f"Animals are {'' if self.pets else 'not '}allowed \u2013 see the rules.",
            "use": f"The permitted use is {self.use},\nand not {other}.",
        }

    @property
    def item(self) -> Item:
        return Item(id=self.id, text="\n\n".join(self.clauses.values()))

    @cached_property
    def truth(self) -> dict[str, Any]:
        plain = {name: getattr(self, name) for name in FIELDS if name != "cost"}
        parties = [*map(as_typed, self.parties)]
        return plain | {"ends": str(self.ends), "parties": parties, "cost": self._cost(0)}

    def _cost(self, slip: int) -> str:
        return f"Rent and service charge come to ${self.rent + self.charge + slip:,} a month."

    def reply(self, error: Error | None, *, copies: bool = False) -> dict[str, Any]:
        """With `copies`, it gives a right amount or date in the lease's words."""
        words = {"rent": f"${self.rent:,}", "ends": as_typed(in_words(self.ends))}
        quotes = {name: [as_typed(text)] for name, text in self.clauses.items() if name in FIELDS}
        quotes["cost"] = [as_typed(self.clauses[name]) for name in ("rent", "charge")]
        values, other_quotes = self.mistake(error)
        total = self.rent + self.charge + 100 * (error == "wrong arithmetic with a formula")
        evidence = [
            {"field": name, "source": self.id, "quote": quote}
            for name, texts in (quotes | other_quotes).items()
            for quote in texts
        ]
        if error == "one true quote for an invented row":
            evidence = [{"source": self.id, "quote": quotes["parties"][0]}]
        return {
            "result": self.truth | (words if copies else {}) | values,
            "evidence": evidence,
            "formulas": [f"{self.rent} + {self.charge} = {total}"],
        }

    def mistake(self, error: Error | None) -> tuple[dict[str, Any], dict[str, list[str]]]:
        """The values, and the quotes, that take the place of the right ones."""
        rent, ends = {"rent": self.rent + 7}, {"ends": str(self.ends + timedelta(1))}
        pets, use = {"pets": not self.pets}, {"use": "office" if self.use == "shop" else "shop"}
        cut, cost = self.cover // 1000, {"cost": self._cost(100)}
        mistakes: dict[Error | None, tuple[dict[str, Any], dict[str, list[str]]]] = {
            None: ({}, {}),
            "wrong number": (rent, {}),
            "wrong date": (ends, {}),
            "wrong yes or no": (pets, {"pets": ["allowed"]}),
            "wrong class": (use, {"use": [use["use"]]}),
            "figure cut short": ({"cover": cut}, {"cover": [f"must be ${cut:,}"]}),
            'the quote "."': (rent, {"rent": ["."]}),
            "one true quote for an invented row": (rent | ends | pets | use | cost, {}),
            "invented list entry": ({"parties": [*self.truth["parties"], "Fir Inc."]}, {}),
            "dropped list entry": ({"parties": self.truth["parties"][:1]}, {}),
            "false empty": ({"rent": None}, {"rent": []}),
            "wrong arithmetic in prose": (cost, {}),
            "wrong arithmetic with a formula": (cost, {}),
            "invented quote": (rent, {"rent": [f"rent is ${rent['rent']:,}"]}),
            "value from another true quote": (
                {"ends": str(self.starts)},
                {"ends": [as_typed(self.clauses["starts"])]},
            ),
        }
        return mistakes[error]


class Worker:
    """Each reply errs with the chance `rate`, whatever went before."""

    def __init__(self, items: int, rate: float, seed: int) -> None:
        chance = random.Random(seed)
        self.leases = {f"lease{n}": Lease.draw(f"lease{n}", chance) for n in range(1, items + 1)}
        self.rate, self.seed, self.replies = rate, seed, Counter[str]()

    def error(self, item: str, reply: int) -> Error | None:
        chance = random.Random(f"{self.seed} {item} {reply}")
        return chance.choice(ERRORS) if chance.random() < self.rate else None

    def __call__(self, request: Request) -> dict[str, Any]:
        (item,) = re.findall(r'<item id="(\w+)"', request.messages[1].text)
        self.replies[item] += 1
        lease = self.leases[item]
        return lease.reply(self.error(item, self.replies[item]), copies=lease.rent % 2 == 0)

    def error_in(self, item: str, accepted: dict[str, Any]) -> str | None:
        """Compares accepted cells with the truth. The script only supplies the error's name."""
        lease = self.leases[item]
        wrong = [(name, value) for name, value in accepted.items() if value != lease.truth[name]]
        made = (self.error(item, reply) for reply in range(self.replies[item], 0, -1))
        named = (e for e in made if any(one in lease.mistake(e)[0].items() for one in wrong))
        return next(named, "wrong, though the worker was right") if wrong else None


PATTERNS = {
    "rent": r"rent is \$([\d,]*\d)",
    "cover": r"must be \$([\d,]*\d)",
    "deposit": r"deposit is \$([\d,]*\d)",
    "ends": r"ends on (\d+ \w+ \d+)",
    "pets": r"Animals are (not allowed|allowed)",
    "use": r"permitted use is (\w+)",
    "parties": r"(\S.*?) lets the \"Premises\" to (.*?)\.",
    "cost": r"(?:rent|charge) is \$([\d,]*\d)",
}


def second_reader(request: Request) -> dict[str, Any]:
    answers: dict[str, Any] = {}
    asked = re.findall(
        r'<(question|statement) id="(.*?)">(.*?)</\1>', request.messages[-1].text, re.S
    )
    for kind, id, body in asked:
        column = id.partition(".")[0]
        quotes = map(as_typed, re.findall(r"<quote>(.*?)</quote>", body, re.S))
        found = [one for quote in quotes for one in re.findall(PATTERNS[column], quote)]
        if kind == "question":
            answers[id] = _answer(column, found[0]) if found else None
        else:
            met = _bears_out(column, found, re.findall(r"^Given.*?: (.*)", body, re.M)[0])
            answers[id] = {"met": met, "reason": f"The quotes give {found}."}
    return {"answers": answers}


def _answer(column: str, words: str) -> bool | int | str:
    if column == "pets":
        return words == "allowed"
    return words if column in ("ends", "use") else _amount(words)


def _bears_out(column: str, found: list[Any], given: str) -> bool:
    if column == "parties":
        return set(json.loads(given)) <= {name for pair in found for name in pair}
    return f"${sum(map(_amount, set(found))):,} " in given


def _amount(words: str) -> int:
    return int(words.replace(",", ""))


def second_look(request: Request) -> dict[str, Any]:
    text = request.messages[-1].text
    passages = as_typed(" ".join(re.findall(r"<passage.*?>(.*?)</passage>", text, re.S)))
    found = {
        id: re.search(PATTERNS[id], passages) for id in re.findall(r'<question id="(\w+)"', text)
    }
    said: dict[str, Any] = {
        id: one and {"kind": "stated", "quote": one[0]} for id, one in found.items()
    }
    # It names every entry, so code has to tell which of them the list lacks.
    for id in re.findall(r'<list id="(\w+)"', text):
        clauses = re.finditer(PATTERNS[id], passages)
        said[id] = [{"entry": name, "quote": one[0]} for one in clauses for name in one.groups()]
    return {"found": said}
