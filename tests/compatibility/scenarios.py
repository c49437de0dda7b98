"""Made-up runs, written against the public interface so that every release can play them.

Each worker, tool and model call adds a line to `calls.log`, which shows what a resume repeats.
"""

import os
import re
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
STALLS = [Item(id=f"stall{n}", text="The made-up lease ends in 2031.") for n in range(24)]
FILES = {
    "leases/office.txt": "A made-up lease.\nThe office lease ends in 2033.\n",
    "leases/studio.html": "<h1>A made-up lease</h1><p>The studio lease ends in 2034.</p>",
    "leases.csv": "unit,terms\nkiosk,It ends in 2035.\ngarage,It ends in 2036.\n",
    "project/README.txt": "A made-up project.\n",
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


def with_criteria():
    """One step leaves a doubt, the next settles it, and a third fails and is given up."""

    def doubt(brief):
        log_work("doubt", brief)
        return {"result": "2031", "unresolved": ["Is it signed?"]}

    def fail(brief):
        log_work("mirror", brief)
        return {"status": "failed", "reason": "It is down."}

    workers = {
        "finder": Worker(python=doubt, effects="none", checks=[has_result]),
        "notary": sayer("confirm", "It is signed."),
        "mirror": Worker(python=fail, effects="none", attempts=1),
    }
    steps = [
        {"id": "find", "worker": "finder", "task": "Find the year.", "meets": ["c1"]},
        {"id": "sign", "worker": "notary", "task": "Check it.", "needs": ["find"], "meets": ["c1"]},
        {"id": "copy", "worker": "mirror", "task": "Find a second copy.", "needs": ["sign"]},
    ]
    plan = {"steps": steps, "acceptance": ["The year in a signed lease."]}
    give_up = DONE | {"give_up": [{"step": "copy", "reason": "One copy is enough."}]}

    def next_move(request):
        has_failed = "It is down." in request.messages[-1].text
        return give_up if has_failed else DONE | {"satisfied": False}

    def rule(request):
        by = re.search(r"root/\d+-sign", request.messages[-1].text)[0]
        return MET | {"criteria": {"c1": MET}, "settled": [{"point": "p1", "by": by}]}

    model = ScriptedModel(plan=lambda _: plan, round=next_move, accept=rule)
    return team("supervisor", workers, model=model)


def with_a_project():
    def edit(brief):
        log_work("edit", brief)
        Path(brief.workspace, "YEAR.txt").write_text("2031\n")
        return {"result": "Added the year."}

    editor = Worker(python=edit, effects="idempotent", workspace=True, checks=[has_result])
    return team("pipeline", {"editor": editor}, project={}, accept=[lambda draft: True])


def with_columns(*names):
    def work(request):
        asked = [name for name in names if repr(name) in str(request.shape)]
        log(" ".join(["model columns", *asked]))
        result = {name: {"year": 2031, "unit": "shop"}[name] for name in asked}
        return {"result": result, "evidence": [{"source": "shop", "quote": LEASES[0].text}]}

    types = {name: {"type": "integer" if name == "year" else "string"} for name in names}
    worker = Worker(result={"type": "object", "properties": types, "required": [*names]})
    return team("fanout", {"reader": worker}, model=ScriptedModel(work=work))


# Scenarios


@dataclass(frozen=True)
class Scenario:
    team: Callable[[], Team]
    items: list = field(default_factory=lambda: LEASES)
    options: dict = field(default_factory=dict)
    earlier: list | None = None
    """The items of a run that comes first."""
    first_team: Callable[[], Team] | None = None
    """The team of the earlier run or, with none, of the run until it is resumed."""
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
    is_replayable: bool = True
    """Its first event alone leads to the same calls: it needs no marks and no files."""

    @property
    def given(self):
        """The items that have no file."""
        return [item for item in self.items if isinstance(item, Item)]

    def start(self, ledger, **options):
        options |= {"team": (self.first_team or self.team)(), "ledger": ledger}
        if self.earlier:
            signoff.run(GOAL, self.earlier, id=EARLIER, **options)
            options["team"] = self.team()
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


def mark_each_way(ledger):
    ledger.mark(RUN, "café", right=True, by="reviewer")
    ledger.mark(RUN, "shop", value="2030", by="reviewer")


def send_back(ledger):
    ledger.mark(RUN, "shop", wrong="That is the old lease.", by="reviewer")


def audit_by_model(ledger, max_wrong=None):
    auditor = ScriptedModel({"name": "auditor"}, audit=lambda _: {"answers": {"result": "2031"}})
    ledger.audit(RUN, max_wrong=max_wrong, model=auditor)


def refute_an_audit(ledger):
    """Whichever cells it drew, more of the others turn out to be wrong than its bound allows."""
    audit_by_model(ledger, max_wrong=0.25)
    drawn = [one.event.item for one in ledger.events(RUN) if one.event.type == "cell_audited"]
    for item in [one.id for one in STALLS if one.id not in drawn][:7]:
        ledger.mark(RUN, item, value="2030", by="reviewer")


def audit_in_part(ledger):
    ledger.audit(RUN)
    ledger.mark(RUN, "shop", right=True, by="reviewer")


def audit_and_answer(ledger):
    audit_by_model(ledger)
    ledger.answer(RUN, {"q1": "Either."})


def approve_with_a_change(ledger):
    ledger.answer(RUN, {"q1": {"answer": "approve", "arguments": {"to": "owner"}}})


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
    # From format 2 on.
    "noted": Scenario(
        lambda: supervised(review_plan=True), steer=lambda ledger: ledger.note(RUN, "Be brief.")
    ),
    "edited-approval": Scenario(lambda: tool_loop(approval=True), [], steer=approve_with_a_change),
    "criteria": Scenario(with_criteria, [], made_in="postgres"),
    "patch": Scenario(with_a_project, ["project"], is_replayable=False),
    "corrected": Scenario(
        integrated, steer=mark_each_way, resumed=True, is_replayable=False, made_in="postgres"
    ),
    "sent-back": Scenario(fanout, steer=send_back),
    "new-column": Scenario(
        lambda: with_columns("year", "unit"),
        LEASES[:1],
        {"reuse": EARLIER},
        earlier=LEASES[:1],
        first_team=lambda: with_columns("year"),
    ),
    "new-check": Scenario(
        lambda: fanout(checks=[has_result]),
        options={"budget": {"dispatches": 1}},
        first_team=fanout,
        resumed=True,
    ),
    "audit-waiting": Scenario(fanout, options={"max_wrong": 0.05}, steer=audit_in_part),
    "audit-kept": Scenario(
        lambda: fanout(blocked("Which copy counts?")), steer=audit_and_answer, resumed=True
    ),
    "audit-lapsed": Scenario(fanout, STALLS, steer=refute_an_audit),
}
