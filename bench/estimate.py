"""Compare a dry run's estimate with the tokens that the run then uses, on Kleister NDA contracts.

    python bench/estimate.py FOLDER [--documents 37-60] [--embedded] [--ledger FILE]

FOLDER has `answers.jsonl`, each line of which names a `file` and gives its four columns. Each
contract is one run. The model is a scripted server on loopback, which gives the labelled values
with their sentences. It counts tokens with the embedded model's tokenizer and chat template, the
reply's schema included. With --embedded, the embedded model does the work itself.
"""

import argparse
import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import huggingface_hub as hub
from llguidance import LLTokenizer

import signoff
from signoff import Item, Ledger
from signoff.api import dry_run
from signoff.api.prepare import RunOptions
from signoff.api.start import PreparedRun
from signoff.core.contract import as_text
from signoff.core.quotes import sentences
from signoff.core.schemas import Schema, allows_null
from signoff.models.local.engine import ChatTemplate
from signoff.models.model import EMBEDDED
from signoff.values import stands_in

GOAL = "Fill in the columns for each contract."
FIELDS = {
    "effective_date": {"type": "date", "ask": "On what date does the agreement take effect?"},
    "jurisdiction": {"ask": "Which state's or country's law governs the agreement?"},
    "party": {"type": "list", "ask": "Which companies or people are the parties to the agreement?"},
    "term": {
        "ask": "For how many years or months does the agreement last, before it terminates or "
        "expires?"
    },
}


class Script:
    """Right replies about one contract at a time, and their usage."""

    def __init__(self) -> None:
        files = ["token*.json", "chat_template.jinja"]
        source = Path(hub.snapshot_download(EMBEDDED.removeprefix("local:"), allow_patterns=files))
        self._template = ChatTemplate(source)
        self._tokenizer = LLTokenizer((source / "tokenizer.json").read_text("utf-8"))
        self._values: dict[str, Any] = {}
        self._evidence: list[dict[str, str]] = []

    def learn(self, item: Item, labels: dict[str, Any]) -> None:
        self._values, found = {name: labels[name] for name in FIELDS}, sentences(item.text)
        self._evidence = [
            {"field": name, "source": item.id, "quote": _sentence_with(one, found)}
            for name, value in self._values.items()
            for one in (value if isinstance(value, list) else filter(None, [value]))
        ]

    def complete(self, request: dict[str, Any]) -> dict[str, Any]:
        shape = request["response_format"]["json_schema"]["schema"]
        text = as_text(self._value("", shape))
        read = self._count(self._template.render(request["messages"])) + self._count(as_text(shape))
        usage = {"prompt_tokens": read, "completion_tokens": (written := self._count(text))}
        message = {"role": "assistant", "content": text}
        return {
            "id": "reply",
            "object": "chat.completion",
            "created": 1,
            "model": request["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": usage | {"total_tokens": read + written},
        }

    def _value(self, name: str, shape: Schema) -> Any:
        """A worker's report, a second reader who agrees with it, or a look that finds nothing."""
        parts = shape.get("properties", {})
        if name == "result":
            return self._values
        if name == "evidence":
            return [{key: x[key] for key in shape["items"]["properties"]} for x in self._evidence]
        if name == "answers":
            met = {"met": True, "reason": "The quotes state it."}
            return {x: met if "properties" in one else self._values[x] for x, one in parts.items()}
        if parts:
            return {key: self._value(key, one) for key, one in parts.items()}
        least = {"array": [], "boolean": False, "string": "complete"}
        return None if allows_null(shape) else least[shape["type"]]

    def _count(self, text: str) -> int:
        return len(self._tokenizer.tokenize_str(text, parse_special=True))


def _sentence_with(label: str, found: list[str]) -> str:
    """The first that has the label or, where that is in other words, the most of its words."""
    words = set(re.findall(r"\w+", label.casefold()))
    nearest = max(found, key=lambda one: len(words & set(re.findall(r"\w+", one.casefold()))))
    return next((one for one in found if stands_in(label, one)), nearest)


@contextmanager
def served(script: Script) -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            body = json.dumps(script.complete(request)).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            """The table is all that is printed."""

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


def measure(item: Item, options: RunOptions) -> tuple[int, int, int, int]:
    """The estimated and the real calls, then tokens. A run that the ledger has is not run again."""
    cost = dry_run.estimate(PreparedRun.of(GOAL, [item], options)).estimate
    run, ledger = str(options["id"]), Path(options["ledger"])
    is_known = ledger.exists() and run in Ledger(ledger).runs()
    spent = (Ledger(ledger).result(run) if is_known else signoff.run(GOAL, [item], **options)).spent
    return cost.model_calls, spent.model_calls, cost.tokens, spent.tokens


def row(name: object, counts: list[int] | tuple[int, ...]) -> str:
    cells = [name, *(f"{count:,}" for count in counts), f"{counts[2] / counts[3]:.2f}"]
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--documents", default="1-1000000", help="lines of answers.jsonl, as 37-60")
    parser.add_argument("--embedded", action="store_true", help="run the embedded model")
    parser.add_argument("--ledger", type=Path, help="keep the runs there, to go on later")
    given = parser.parse_args()
    first, last = map(int, given.documents.split("-"))
    lines = (given.folder / "answers.jsonl").read_text(encoding="utf-8").splitlines()
    print("| Contract | Calls, estimated | Calls | Tokens, estimated | Tokens | Ratio |")
    print("|---|---|---|---|---|---|")
    with TemporaryDirectory() as scratch, served(script := Script()) as url:
        name, measured = "embedded" if given.embedded else "scripted", []
        model = {"name": EMBEDDED} if given.embedded else {"name": name, "base_url": url}
        ledger = given.ledger or Path(scratch, "ledger.db")
        for number, labels in enumerate(map(json.loads, lines[first - 1 : last]), first):
            options = RunOptions(id=f"{name}-{number}", model=model, fields=FIELDS, ledger=ledger)
            (item,) = PreparedRun.of(GOAL, given.folder / labels["file"], options).scope.found
            assert isinstance(item, Item), f"{labels['file']} cannot be read"
            script.learn(item, labels)
            measured.append(measure(item, options))
            print(row(number, measured[-1]), flush=True)
    print(row("All", [*map(sum, zip(*measured, strict=True))]))


if __name__ == "__main__":
    main()
