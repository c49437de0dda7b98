"""Made-up runs, written against the public interface so that every release can play them.

Each worker, tool and model call adds a line to `calls.log`, which shows what a resume repeats.
"""

import os
import signal
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel

import signoff
from signoff import Item, Ledger, Team, Tool, Worker
from signoff.testing import ScriptedModel, call

RUN, EARLIER = "run", "earlier"
GOAL = "When does each lease end?"
ENVIRONMENT = {"PORTAL_SECRET": "made-up-9f3b71c2d4"}
LEASES = [
    Item(id="shop", text="The made-up shop lease ends in 2031."),
    Item(id="café", text="The made-up café lease ends in 2032."),
]
FILES = {
    "leases/office.txt": "A made-up lease.\nThe office lease ends in 2033.\n",
    "leases/studio.html": "<h1>A made-up lease</h1><p>The studio lease ends in 2034.</p>",
    "leases.csv": "unit,terms\nkiosk,It ends in 2035.\ngarage,It ends in 2036.\n",
    "portal.txt": f"The made-up lease with the key {ENVIRONMENT['PORTAL_SECRET']} ends in 2037.\n",
}


def write_sources():
    for name, text in FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text, "utf-8")


def log(what, *details):
    """The process dies here, after the call has had its effect, if KILL_AT names the call."""
    with Path("calls.log").open("a", encoding="utf-8") as file:
        print(" | ".join([what, *details]), file=file)
    if os.environ.get("KILL_AT") == what:
        os.kill(os.getpid(), signal.SIGKILL)


def take_calls():
    """The calls since it was last asked."""
    (file := Path("calls.log")).touch()
    calls = file.read_text("utf-8").splitlines()
    file.unlink()
    return calls


# Workers and tools


def log_work(name, brief):
    what = " ".join([name, *(item.id for item in brief.items)])
    log(what, f"attempt {brief.attempt}", brief.idempotency_key)


def reading(brief):
    quotes = {
        item.id: next(line for line in item.text.splitlines() if "ends in" in line)
        for item in brief.items
    }
    return {
        "result": ", ".join(quote.split()[-1].rstrip(".") for quote in quotes.values()),
        "evidence": [{"source": source, "quote": quote} for source, quote in quotes.items()],
    }


def reader(name, at_cafe=None, **keys):
    """Quotes the year. For the café it reports `at_cafe` instead, until a person has spoken."""

    def work(brief):
        log_work(name, brief)
        is_cafe = [item.id for item in brief.items] == ["café"]
        if at_cafe and is_cafe and "The newer one." not in brief.feedback:
            return at_cafe
        return reading(brief)

    return Worker(python=work, **{"effects": "none"} | keys)


def has_result(report, brief):
    return bool(report.result)


def sayer(name, result, **keys):
    def work(brief):
        log_work(name, brief)
        return {"result": result}

    return Worker(python=work, effects="none", checks=[has_result], **keys)


def take_notes(brief):
    Path(brief.workspace, "notes.txt").write_text("Read.")
    return reading(brief)


def look_up(unit: str) -> str:
    """Find a lease."""
    log("look_up", unit)
    return LEASES[0].text


def send(to: str, idempotency_key: str) -> str:
    """Send a reminder."""
    log("send", to, idempotency_key)
    return "Sent."


def book(year: int, idempotency_key: str) -> str:
    """Put a year in the calendar."""
    log("book", str(year), idempotency_key)
    return "Booked."


def clerk(approval=False):
    tools = [
        Tool(python=look_up, effects="none"),
        Tool(python=send, approval=approval),
        Tool(python=book, effects="idempotent"),
    ]
    return Worker(tools=tools)


# Models


def scripted(*turns, **replies):
    """A worker's reply depends only on its turn, so a resume needs no other script."""

    def work(request):
        turn = sum(message.role == "tool" for message in request.messages)
        log(f"model turn {turn + 1}")
        return turns[turn]

    def always(purpose, reply):
        return lambda request: log(f"model {purpose}") or reply

    replies = {"judge": MET, "accept": MET} | replies
    return ScriptedModel(work=work, **{name: always(name, one) for name, one in replies.items()})


def cited(source):
    return {"result": "2031", "evidence": [{"source": source, "quote": "ends in 2031"}]}


MET = {"met": True, "reason": "It gives the year."}
TOOL_LOOP = (
    call("look_up", unit="shop"),
    call("send", to="tenant"),
    call("book", year=2031),
    cited("call-1"),
)
STEPS = [
    {"id": "read", "worker": "reader", "task": "Find the year.", "items": ["shop", "café"]},
    {"id": "sum", "worker": "writer", "task": "Sum up.", "needs": ["read"], "criteria": "Years."},
]
DONE = {"satisfied": True, "looping": False, "progress": True}
SPLIT = {
    "effort": "comparison",
    "subtasks": [
        {"scope": "north", "worker": "north", "task": "Ask the northern office."},
        {"scope": "south", "worker": "south", "task": "Ask the southern office."},
    ],
}
SUMMARY = "The shop ends in 2031, and the café in 2032."
FALSE_QUOTE = {"result": "2099", "evidence": [{"source": "café", "quote": "ends in 2099"}]}


# Teams


def team(topology, workers, **keys):
    """One attempt at a time, so that the calls come in one order."""
    return Team(topology=topology, workers=workers, concurrency=1, **keys)


def fanout(at_cafe=None, **keys):
    return team("fanout", {"reader": reader("read", at_cafe, **keys)})


def tool_loop(approval=False):
    return team("pipeline", {"clerk": clerk(approval)}, model=scripted(*TOOL_LOOP))


def supervised(**keys):
    workers = {"reader": reader("read"), "writer": sayer("write", SUMMARY)}
    return team("supervisor", workers, model=scripted(plan={"steps": STEPS}, round=DONE), **keys)


def pipeline():
    return team("pipeline", {"reader": reader("read"), "writer": reader("write")})


def integrated():
    workers = {
        "reader": reader("read", reviewer="editor"),
        "editor": sayer("review", "ship"),
        "writer": sayer("write", SUMMARY),
    }
    return team("fanout", workers, integrator="writer", accept=[lambda draft: bool(draft.answer)])


def split():
    workers = {"north": sayer("north", "2031"), "south": sayer("south", "2032")}
    return team("fanout", workers, model=scripted(split=SPLIT))


def handoff():
    passed_on = {"status": "partial", "handoff": "expert", "reason": "It is in French."}
    return team("handoff", {"desk": reader("desk", passed_on), "expert": reader("expert")})


def debate():
    workers = {
        "owner": sayer("owner", "Renew.", stance="Renew the lease."),
        "tenant": sayer("tenant", "Leave.", stance="End the lease."),
        "chair": sayer("chair", "Renew."),
    }
    return team("debate", workers)


def blackboard():
    workers = {
        "drafter": sayer("draft", "2031", writes="year"),
        "printer": sayer("print", "It ends in 2031.", watches=["year"]),
    }
    return team("blackboard", workers)


def auction():
    workers = {
        "keen": reader("keen", FALSE_QUOTE, attempts=1, bid=lambda item: 0.9),
        "modest": reader("modest", bid=lambda item: 0.1),
    }
    return team("auction", workers)


def calls():
    workers = {"lead": Worker(calls=["reader"]), "reader": reader("read")}
    return team("pipeline", workers, model=scripted(call("reader", task="Read."), cited("shop")))


class Pick(BaseModel):
    item: str


async def own_flow(ctx):
    ctx.record("today", lambda: "2030-01-01")
    pick = await ctx.think("pick", "Which lease comes first?", Pick)
    await ctx.call("remind", send, to=pick.item)
    ctx.leave_open("doubt", "The leases are made up.")
    await ctx.gather(ctx.delegate(f"read {one}", "reader", items=[one]) for one in ctx.items)
    await ctx.ask("more", "Is there another lease?")


def flow():
    return team(own_flow, {"reader": reader("read")}, model=scripted(pick={"item": "shop"}))


def on_many_machines():
    noter = Worker(python=take_notes, effects="idempotent", workspace=True)
    return team("fanout", {"reader": reader("read"), "noter": noter})


# Scenarios


@dataclass(frozen=True)
class Scenario:
    team: Callable[[], Team]
    items: list = field(default_factory=lambda: LEASES)
    options: dict = field(default_factory=dict)
    earlier: list | None = None
    """The items of a run that comes first."""
    fork_at: str | None = None
    """The run is a fork of the earlier one, from just before this task."""
    kill_at: str | None = None
    steer: Callable[[Ledger], object] = lambda ledger: None
    """What a person does once the run has stopped."""
    resumed: bool = False
    """The fixture is made after one resume, which acts on the kill or on what the person did."""
    answer: str = "approve"
    """To each question that the resumed run has open."""
    made_in: str = "sqlite"

    @property
    def given(self):
        """The items that have no file."""
        return [item for item in self.items if isinstance(item, Item)]

    def start(self, ledger, **options):
        options |= {"team": self.team(), "ledger": ledger}
        if self.earlier:
            signoff.run(GOAL, self.earlier, id=EARLIER, **options)
        if self.fork_at:
            events = Ledger(ledger).events(EARLIER)
            at = next(one.seq for one in events if self.fork_at in getattr(one.event, "task", ""))
            Ledger(ledger).fork(EARLIER, at=at - 1, id=RUN)
            signoff.resume(RUN, **options)
        else:
            signoff.run(GOAL, self.items, id=RUN, **options | self.options)
        self.steer(Ledger(ledger))

    def finish(self, ledger):
        options = {"team": self.team(), "ledger": ledger, "budget": {"dispatches": 100}}
        result = signoff.resume(RUN, **options)
        if result.questions:
            Ledger(ledger).answer(RUN, {one.id: self.answer for one in result.questions})
            result = signoff.resume(RUN, **options)
        return result


def waive_and_note(ledger):
    ledger.waive(RUN, "café", "It is not ours.")
    with suppress(signoff.SignoffError):  # only the first release takes a note that nobody reads
        ledger.note(RUN, "Give only the year.")


def blocked(reason, **keys):
    return {"status": "blocked", "reason": reason, **keys}


SCENARIOS = {
    "complete": Scenario(fanout),
    "partial": Scenario(lambda: fanout(FALSE_QUOTE, attempts=2), made_in="postgres"),
    "waived": Scenario(lambda: fanout(FALSE_QUOTE, attempts=1), steer=waive_and_note),
    "out-of-budget": Scenario(fanout, options={"budget": {"dispatches": 1}}),
    "taken-over": Scenario(lambda: fanout(approval=True), steer=lambda one: one.takeover(RUN)),
    "blocked-on-approval": Scenario(lambda: tool_loop(approval=True), [], made_in="postgres"),
    "blocked-on-plan": Scenario(lambda: supervised(review_plan=True)),
    "blocked-on-risk": Scenario(lambda: fanout(blocked("It is sealed.", risk=True)), answer="deny"),
    "blocked-on-clarification": Scenario(
        lambda: fanout(blocked("Which copy counts?")), answer="The newer one."
    ),
    "blocked-on-unknown-effect": Scenario(
        lambda: fanout(effects="unsafe"), kill_at="read café", resumed=True, answer="skip"
    ),
    "answered": Scenario(
        lambda: fanout(effects="unsafe", approval=True),
        steer=lambda ledger: ledger.answer(RUN, {"q1": "approve", "q2": "approve"}),
    ),
    "denied": Scenario(
        lambda: fanout(approval=True),
        steer=lambda ledger: ledger.answer(RUN, {"q1": "approve", "q2": "deny"}),
        resumed=True,
    ),
    "killed-in-unsafe-worker": Scenario(
        lambda: fanout(effects="unsafe"), kill_at="read shop", answer="applied"
    ),
    "killed-in-unsafe-tool": Scenario(
        tool_loop, [], kill_at="send", answer="applied", made_in="postgres"
    ),
    "killed-in-idempotent-worker": Scenario(
        lambda: fanout(effects="idempotent"), kill_at="read café"
    ),
    "killed-in-idempotent-tool": Scenario(tool_loop, [], kill_at="book"),
    "killed-in-model-call": Scenario(tool_loop, [], kill_at="model turn 3"),
    "supervised": Scenario(supervised, made_in="postgres"),
    "forked": Scenario(
        lambda: fanout(effects="unsafe"),
        earlier=LEASES,
        fork_at="root/2",
        answer="skip",
        made_in="postgres",
    ),
    "follow-up": Scenario(
        fanout, options={"after": EARLIER}, earlier=LEASES[:1], kill_at="read café"
    ),
    "reuse": Scenario(fanout, options={"reuse": EARLIER}, earlier=LEASES[:1], kill_at="read café"),
    "files": Scenario(fanout, ["leases"], kill_at="read leases/studio.html"),
    "rows": Scenario(fanout, [], {"rows": "leases.csv"}, kill_at="read leases.csv#2"),
    "secret": Scenario(fanout, ["portal.txt", *LEASES], kill_at="read café"),
    # Each topology dies near its end, so that a resume replays nearly all of its steps.
    "supervisor": Scenario(supervised, kill_at="model round"),
    "pipeline": Scenario(pipeline, kill_at="write shop café"),
    "integrator": Scenario(integrated, kill_at="write"),
    "split": Scenario(split, [], kill_at="south"),
    "handoff": Scenario(handoff, kill_at="expert café"),
    "debate": Scenario(debate, [], kill_at="chair"),
    "blackboard": Scenario(blackboard, [], kill_at="print"),
    "auction": Scenario(auction, kill_at="modest café"),
    "calls": Scenario(calls, LEASES[:1], kill_at="model turn 2"),
    "nested": Scenario(
        lambda: team("fanout", {"inner": Worker(team=pipeline())}), kill_at="write café"
    ),
    "flow": Scenario(flow, answer="No."),
    "temporal": Scenario(on_many_machines, made_in="temporal"),
}
