"""Every topology around one worker, a model that plays each role, and a crash at any write."""

import re
from contextlib import closing
from itertools import count

import signoff
from signoff import Ledger, Team
from signoff.store import open_store
from signoff.store.journal import row
from signoff.testing import ScriptedModel, call
from support import DONE, MET, events, honest, items

GOAL = "When does each lease end?  (Keep *these* words.)"


def truthful(brief):
    return honest(brief) if brief.items else {"result": f"Done: {brief.task}"}


def lying(brief):
    source = brief.items[0].id if brief.items else "a call that was never made"
    return {"result": "1999", "evidence": [{"source": source, "quote": "It ends in 1999."}]}


def saying(result):
    return lambda brief: truthful(brief) | {"result": result}


def passing(brief):
    return {"handoff": "a", "reason": "It knows leases."}


async def own_flow(ctx):
    lots = [[item] for item in ctx.items]
    drafts = await ctx.gather([ctx.delegate(f"read {lot}", "a", items=lot) for lot in lots])
    for lot, draft in zip(lots, drafts, strict=True):
        if draft.accepted:
            await ctx.delegate(f"polish {lot}", "b", items=lot, inputs=[draft])


def pipeline_of(a, other):
    return {"topology": "pipeline", "workers": {"first": other("truthful"), "a": a}}


def shape(name, a, other):
    """A team's keys. `a` is the worker under test, and `other` makes one from a function here."""
    fine = other("truthful")
    fanned = {"topology": "fanout", "workers": {"line": {"team": pipeline_of(a, other)}}}
    topology, workers = {
        "supervisor": ("supervisor", {"a": a}),
        "fanout": ("fanout", {"a": a}),
        "split": ("fanout", {"a": a}),
        "pipeline": ("pipeline", {"first": fine, "a": a, "last": fine}),
        "handoff": ("handoff", {"desk": other("passing"), "a": a}),
        "debate": ("debate", {"a": a, "b": fine, "judge": fine}),
        "blackboard": ("blackboard", {"first": fine, "a": a, "last": fine}),
        "auction": ("auction", {"a": a, "b": a}),
        "hierarchy": ("supervisor", {"a": {"team": fanned}}),
        "tools": ("fanout", {"boss": {"calls": ["a"], "max_turns": 4}, "a": a}),
        "flow": (f"{__name__}:own_flow", {"a": a, "b": fine}),
    }[name]
    return {"topology": topology, "workers": workers}


NAMES = [
    *("supervisor", "fanout", "split", "pipeline", "handoff", "debate", "blackboard", "auction"),
    *("hierarchy", "tools", "flow"),
]


def team_of(name, a):
    def harmless(function):
        return {"python": globals()[function], "effects": "none"}

    worker = {"python": a, "effects": "none"} if callable(a) else a
    return Team.model_validate(shape(name, worker, harmless))


def scope_of(name):
    return [] if name == "split" else items(2)


def shown(request):
    return "\n".join(message.text for message in request.messages)


def reading(request):
    """Calls its first tool if it has one, then quotes each lease that it was shown."""
    if request.tools and request.messages[-1].role != "tool":
        return call(request.tools[0].name, task="Read it.")
    leases = dict(re.findall(r"Lease (\d+) ends in (\d+)", shown(request)))
    quotes = [{"source": f"doc{n}", "quote": f"ends in {year}"} for n, year in leases.items()]
    return {"result": " ".join(leases.values()), "evidence": quotes}


def subtasks(*scopes, effort="comparison"):
    parts = [{"scope": scope, "worker": "a", "task": f"Look at {scope}."} for scope in scopes]
    return {"effort": effort, "subtasks": parts}


def model(settings=None, /, **scripts):
    """Its replies depend on the request alone, so that it can take over a run at any point."""
    step = {"id": "s1", "worker": "a", "task": "Read each lease.", "items": ["*"]}
    usual = {
        "plan": lambda _: {"steps": [step]},
        "round": lambda _: DONE,
        "split": lambda _: subtasks("rent", "term"),
        "judge": lambda _: MET,
        "accept": lambda _: MET,
        "work": reading,
    }
    return ScriptedModel(settings, **usual | scripts)


def run(team, scope=(), **options):
    return signoff.run(GOAL, scope, team=team, **{"model": model()} | options)


def resume(result, team, **options):
    return signoff.resume(result.run, team=team, **{"model": model()} | options)


def ending(result):
    return result.status, result.stop_reason


def opened(result):
    """Each task by its id, less the root's name."""
    return {event.task.removeprefix("root/"): event for event in events(result, "task_opened")}


def workers(result):
    return [event.worker for event in events(result, "task_opened") if event.purpose == "work"]


_copies = count()


def crashes(result):
    """For each write of a run, a copy of the run that ends there, and the events that it kept."""
    entries, ledger = Ledger().events(result.run), Ledger()
    rows = [row(entry.event) for entry in entries]
    with closing(open_store(ledger.location)) as store:
        for kept in range(1, len(rows)):
            lease = store.start(f"crash{next(_copies)}", rows[0], {})
            if kept > 1:
                store.append(lease.run, rows[1:kept], {}, lease.epoch)
            lease.release()
            copy = result.model_copy(update={"run": lease.run})
            yield copy, [entry.event for entry in entries[:kept]]


def outcome(result):
    return result.model_dump(exclude={"run", "spent", "started_at"})
