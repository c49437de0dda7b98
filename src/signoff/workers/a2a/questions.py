"""A remote agent's questions go to a person, and each answer goes back once, to the same task."""

from itertools import count

from signoff.core.encoding import digest
from signoff.core.errors import clip, listed
from signoff.programs.a2a import Declined, RemoteTask
from signoff.runtime import approvals
from signoff.runtime.frame import Frame
from signoff.runtime.remote_tasks import note, noted
from signoff.runtime.signals import Refused
from signoff.workers.a2a.link import Link

LONGEST_QUESTION = 4000
AUTHORIZED = "A person says that the authorization has been given. Go on."
_DENIED = ("approval", "deny")


async def relay(link: Link, task: RemoteTask) -> bool:
    """False if the task still shows a question that has had its answer."""
    frame = link.frame
    turn = next(n for n in count(1) if noted(frame, f"answered-{n}") is None)
    objection = noted(frame, f"answered-{turn - 1}")
    if noted(frame, f"answering-{turn - 1}") == task.status and not objection:
        return False
    name, begun = link.message_id(turn), noted(frame, f"answering-{turn}")
    # After a crash in mid-send, the task itself shows whether the answer arrived.
    arrived = begun and (name in task.messages or begun != task.status)
    replied = "" if arrived else await _deliver(link, task, turn, objection)
    note(frame, f"answered-{turn}", replied)
    return True


async def _deliver(link: Link, task: RemoteTask, turn: int, objection: str | None) -> str:
    """Gives the agent's objection, if it would not take the answer."""
    frame = link.frame
    answer = _ask(frame, task, turn, objection)
    note(frame, f"answering-{turn}", task.status)
    await frame.journal.flush()
    try:
        reply = await link.send(link.message_id(turn), answer, to=task, repeatable=False)
    except Declined as error:
        return str(error)
    return "" if reply.id else clip(reply.said, 500)


def _ask(frame: Frame, task: RemoteTask, turn: int, objection: str | None) -> str:
    opened = frame.opened
    assert opened
    who = f"{opened.worker}, on {listed(opened.items)}," if opened.items else opened.worker
    said = clip(task.said, LONGEST_QUESTION) or "(It does not say what for.)"
    said += f" (To the last answer it said: {objection})" if objection else ""
    about = f"{frame.id} {turn} {digest(task.state, task.said)}"
    if task.state == "input_required":
        return approvals.ask(frame, about, "clarification", f"{who} asks: {said}")
    # An approval takes no free text, so no credential can be typed into the ledger.
    how = "Grant it outside signoff, or renew its token, and then approve."
    approvals.ask(frame, about, "approval", f"{who} needs authorization. {how} It says: {said}")
    check_not_denied(frame)
    return AUTHORIZED


def check_not_denied(frame: Frame) -> None:
    """A denial holds even if the agent has gone on by itself."""
    for about, question in frame.state.asked_about.items():
        if about.startswith(f"{frame.id} ") and (question.asked.kind, question.answer) == _DENIED:
            raise Refused("risk_blocked", "A person denied it the authorization that it asked for.")
