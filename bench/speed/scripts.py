"""What the model says. signoff asks for JSON in a named shape, and the peers for plain text."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable
from typing import Any

from .work import planned_steps, report

Json = dict[str, Any]
Script = Callable[[Json], Awaitable[Json]]

MET = {"met": True, "reason": "It does what was asked."}
GOING_ON = {"satisfied": False, "looping": False, "progress": True}
DONE = GOING_ON | {"satisfied": True}


def reading(milliseconds: int) -> Script:
    async def reply(request: Json) -> Json:
        await asyncio.sleep(milliseconds / 1000)
        asked = request["messages"][-1]["content"]
        ((sentence, year),) = re.findall(r"(Lease \d+ ends in (\d+)\.)", asked)
        if not _shape(request):
            return {"content": year}
        (item,) = re.findall(r'<item id="([^"]+)"', asked)
        return _json({"result": year, "evidence": [{"source": item, "quote": sentence}]})

    return reply


def supervising(rounds: int) -> Script:
    """In each round the lead asks for one more report, which builds on the last.

    A reply depends only on its request, since signoff repeats one whose count is in doubt.
    """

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


def planning(size: int) -> Script:
    steps = [
        {
            "id": step.id,
            "worker": "sleeper",
            "task": f"{step.id} {step.seconds}",
            "needs": step.needs,
        }
        for step in planned_steps(size)
    ]
    replies: dict[str, Any] = {"plan": {"steps": steps}, "round": DONE, "accept": MET}

    async def reply(request: Json) -> Json:
        return _json(replies[_shape(request)])

    return reply


def stepping(steps: int) -> Script:
    """It calls the tool once in each turn, keeps notes when it is asked to, and then reports."""

    async def reply(request: Json) -> Json:
        last = request["messages"][-1]["content"]
        number = max(map(int, re.findall(r"Step (\d+) is fine", json.dumps(request))), default=0)
        if "call keep_notes" in last:
            return _tool_call(number, "keep_notes", notes=f"Step {number} is fine.")
        if number < steps:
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


SCRIPTS: dict[str, Callable[[int], Script]] = {
    "reading": reading,
    "supervising": supervising,
    "planning": planning,
    "stepping": stepping,
}
