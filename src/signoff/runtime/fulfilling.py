"""A worker process's side of an errand."""

from signoff.core.errors import describe
from signoff.core.events import ErrandEnded, ErrandTaken
from signoff.core.records import Errand
from signoff.runtime import attempts, sharing, strays, tracing
from signoff.runtime.errands import Word, losing, taking
from signoff.runtime.frame import Frame, Run
from signoff.runtime.orders import Order, Terms
from signoff.runtime.signals import Halted, Signal


async def fulfil(run: Run, errand: Errand) -> None:
    """Nothing happens if another process has taken it, or the coordinator has withdrawn it."""
    journal, number, task = run.journal, errand.sent.errand, errand.sent.task
    taken = ErrandTaken(errand=number, by=strays.this_process())
    if not (is_wanted(run, errand) and await sharing.contest(run, taken, taking(number))):
        return
    tracing.begin_errand()
    journal.fences.add(losing(number))
    asked = run.questions[task] = []
    word = None
    try:
        await _try(run, errand)
    except Signal as signal:
        word = journal.put(Word.of(signal, asked))
    except Exception as error:  # with no word, it would be sent again for ever
        fault = Halted("error", f"The process {taken.by} could not run {task}: {describe(error)}")
        word = journal.put(Word.of(fault, asked))
    finally:
        del run.questions[task]
        if not errand.ended:
            journal.record(ErrandEnded(errand=number, word=word))
        try:
            await sharing.seen_through(run, journal.flush())
        finally:
            journal.fences.discard(losing(number))


def is_wanted(run: Run, errand: Errand) -> bool:
    state = run.journal.state
    return not (errand.ended or state.canceled or state.tasks[errand.sent.task].ended)


async def _try(run: Run, errand: Errand) -> None:
    sent, task = errand.sent, run.journal.state.tasks[errand.sent.task]
    seated = {seat.account: (crew, seat) for crew, seat in run.crew.seated()}
    crew, seat = seated[task.opened.worker]
    above = [seated[one.opened.worker][1] for one in task.lineage()][:0:-1]
    parent = Frame(run, task.opened.frame, crew, seats=tuple(above), closing=sent.closing)
    terms = Terms(talk_only=sent.talk_only)
    if sent.result:
        terms["result"] = run.journal.load(sent.result)
    await attempts.try_once(parent, seat, task, Order(seat.name, terms))
