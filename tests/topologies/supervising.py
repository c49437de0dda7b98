"""Workers, plans and rounds for the tests of the supervisor."""

import signoff
from signoff import Team
from support import MET, safe

GOING = {"satisfied": False, "looping": False, "progress": True}


def step(id, worker="echo", task=None, **keys):
    return {"id": id, "worker": worker, "task": task or f"do {id}", **keys}


def plan(*steps, **keys):
    return {"steps": list(steps), **keys}


def then(*steps, **keys):
    return GOING | {"next": list(steps), **keys}


def checked(function, **keys):
    """A worker whose reports pass a check in code, so that they need no judge."""
    return safe(function, checks=[lambda report, brief: True], **{"attempts": 1} | keys)


def echo(brief):
    given = ", ".join(one.result for one in brief.inputs)
    return {"result": f"{brief.task}({given})" if given else brief.task}


def broken(brief):
    raise OSError("the disk is on fire")


def noting(briefs, function=echo, **keys):
    return checked(lambda brief: briefs.append(brief) or function(brief), **keys)


def staff(workers=(), **keys):
    return Team(workers={"echo": checked(echo), "broken": checked(broken), **dict(workers)}, **keys)


def run(model, workers=(), scope=(), **keys):
    with model:
        return signoff.run("The goal.", scope, team=staff(workers, **keys), model=model)


def prompts(model, purpose):
    return [request.messages[-1].text for request in model.requests if request.purpose == purpose]


def ending(result):
    return result.status, result.stop_reason


CRITERIA = ["A business case.", "A security review."]
BUSINESS = step("business", meets=["c1"])
SECURITY = step("security", "broken", meets=["c2"])
FIRST = plan(BUSINESS, SECURITY, acceptance=CRITERIA)
NOT_MET = {"met": False, "reason": "Nobody reviewed it."}
STUCK = GOING | {"looping": True}


def ruling(**criteria):
    return MET | {"criteria": criteria}


def standing(result):
    return [one.status for one in result.criteria]
