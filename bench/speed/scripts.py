"""What the model says. signoff asks for JSON in a named shape, and the peers for plain text."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from .extraction import Answer, contract_answers, lease_answers, lease_words
from .work import planned_steps, report

Json = dict[str, Any]
Script = Callable[[Json], Awaitable[Json]]

MET = {"met": True, "reason": "It does what was asked."}
GOING_ON = {"satisfied": False, "looping": False, "progress": True}
USUAL = {"nothing_found": False, "status": "complete", "reason": None, "risk": False}
"""The rest of a report, where its shape has these keys. Any other is an empty list."""
DONE = GOING_ON | {"satisfied": True}


def reading(milliseconds: str) -> Script:
    async def reply(request: Json) -> Json:
        await asyncio.sleep(int(milliseconds) / 1000)
        asked = request["messages"][-1]["content"]
        ((sentence, year),) = re.findall(r"(Lease \d+ ends in (\d+)\.)", asked)
        if not _shape(request):
            return {"content": year}
        (item,) = re.findall(r'<item id="([^"]+)"', asked)
        return _json({"result": year, "evidence": [{"source": item, "quote": sentence}]})

    return reply


def extracting(what: str) -> Script:
    """`what` is "leases", or a file with the labels of one contract."""
    labels = None if what == "leases" else json.loads(Path(what).read_text())

    async def reply(request: Json) -> Json:
        if labels:
            return _json(_for_signoff(request, contract_answers(labels)))
        number = int(re.findall(r"unit (\d+)", json.dumps(request))[-1])
        if _shape(request) == "work":
            return _json(_for_signoff(request, lease_answers(number)))
        if tools := request.get("tools"):  # DocETL
            return _tool_call(number, tools[0]["function"]["name"], **lease_words(number))
        words = lease_words(number).items()
        return _json({"extractions": [{name: x, f"{name}_attributes": {}} for name, x in words]})

    return reply


def _for_signoff(request: Json, answers: dict[str, Answer]) -> Json:
    """The worker and the second reader give the right values, and a second look finds no more."""
    keys = request["response_format"]["json_schema"]["schema"]["properties"]
    if "found" in keys:
        asked = keys["found"]["properties"].items()
        return {"found": {name: [] if "items" in shape else None for name, shape in asked}}
    if "answers" in keys:
        asked = keys["answers"]["properties"].items()
        return {"answers": {x: answers[x].value if "anyOf" in shape else MET for x, shape in asked}}
    (source,) = re.findall(r'<item id="([^"]+)"', request["messages"][1]["content"])
    wanted = keys["evidence"]["items"]["properties"]
    quotes = [
        {"field": name, **({"source": source} if "source" in wanted else {}), "quote": quote}
        for name, answer in answers.items()
        for quote in answer.quotes
    ]
    said = {"result": {name: one.value for name, one in answers.items()}, "evidence": quotes}
    return {key: said.get(key, USUAL.get(key, [])) for key in keys}


def supervising(setting: str) -> Script:
    """In each round the lead asks for one more report, which builds on the last.

    A reply depends only on its request, since signoff repeats one whose count is in doubt.
    """
    rounds = int(setting)

    async def reply(request: Json) -> Json:
        shape = _shape(request)
        if shape in ("judge", "accept"):
            return _json(MET)
        latest = max(map(int, re.findall(r"Write report (\d+)", json.dumps(request))), default=0)
        if not (shape in ("plan", "round") or request.get("tools")):
            return _json({"result": report(latest)}) if shape else {"content": report(latest)}
        number = latest + 1
        task = f"Write report {number}."
        if not shape:
            call = _tool_call(number, "writer", input=task)
            return call if number <= rounds else {"content": report(rounds)}
        step = {"id": f"s{number}", "worker": "writer", "task": task}
        if shape == "plan":
            return _json({"steps": [step]})
        going_on = GOING_ON | {"next": [step | {"needs": [f"s{number - 1}"]}]}
        return _json(going_on if number <= rounds else DONE)

    return reply


def planning(size: str) -> Script:
    steps = [
        {
            "id": step.id,
            "worker": "sleeper",
            "task": f"{step.id} {step.seconds}",
            "needs": step.needs,
        }
        for step in planned_steps(int(size))
    ]
    replies: dict[str, Any] = {"plan": {"steps": steps}, "round": DONE, "accept": MET}

    async def reply(request: Json) -> Json:
        return _json(replies[_shape(request)])

    return reply


def stepping(steps: str) -> Script:
    """It calls the tool once in each turn, keeps notes when it is asked to, and then reports."""

    async def reply(request: Json) -> Json:
        last = request["messages"][-1]["content"]
        number = max(map(int, re.findall(r"Step (\d+) is fine", json.dumps(request))), default=0)
        if "call keep_notes" in last:
            return _tool_call(number, "keep_notes", notes=f"Step {number} is fine.")
        if number < int(steps):
            return _tool_call(number, "step", number=number + 1)
        evidence = [{"source": "call-1", "quote": "Step 1 is fine."}]
        return _tool_call(number, "final_answer", result="fine", evidence=evidence)

    return reply


def _shape(request: Json) -> str:
    return str(request.get("response_format", {}).get("json_schema", {}).get("name", ""))


def _json(value: object) -> Json:
    return {"content": json.dumps(value)}


def _tool_call(number: int, name: str, /, **arguments: object) -> Json:
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"tool_calls": [{"id": f"call_{number}", "type": "function", "function": function}]}


SCRIPTS: dict[str, Callable[[str], Script]] = {
    "reading": reading,
    "extracting": extracting,
    "supervising": supervising,
    "planning": planning,
    "stepping": stepping,
}
