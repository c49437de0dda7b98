"""The figures of an answer that a model wrote must come from the work under it.

Work with no source, such as a brief from memory, is not held to this.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cache

from signoff.checks.figures import (
    FEW,
    Fault,
    Grounds,
    claims_in,
    find_faults,
    sentences_of,
    unfounded,
)
from signoff.core import closure, result
from signoff.core.chat import Reply
from signoff.core.citations import in_brackets
from signoff.core.contract import Artifact, as_text
from signoff.core.errors import listed
from signoff.core.failures import Failure
from signoff.core.follow_up import shown_inputs
from signoff.core.records import Step
from signoff.core.tasks import ROOT
from signoff.runtime import tool_calls
from signoff.runtime.frame import Frame, Submission
from signoff.values import values_of

MOST_NAMED = 20


def check(submission: Submission) -> Failure | None:
    """Check an integrator's answer. What a function works out is itself the output of code."""
    if not submission.worker.traits.is_model:
        return None
    frame, task, report = submission.frame, submission.task, submission.report
    brief = submission.brief()
    shown = shown_inputs(frame.state, brief.inputs, task.opened.items)
    inputs = [*shown, *_work_of(frame, task.frame)]
    calls = [text for one in task.frames for text in tool_calls.sources(frame, one).values()]
    if not (calls or frame.state.started.earlier or _rest_on_sources(frame, inputs)):
        return None
    tasks = (one.opened.instruction for one in task.lineage())
    general = [brief.goal, *brief.notes, *tasks, submission.worker.job, *calls, *_ids(inputs)]
    text, counts = _prose(report.result), counts_in(brief.inputs, brief.missing)
    return _check_ids(frame, text) or _failure(
        unfounded(text, [*general, *_texts(inputs)], report.formulas, counts)
        or [*_miscited(text, inputs, Grounds(general, counts))]
    )


def check_flow(frame: Frame, answer: object) -> Failure | None:
    """Check an answer that a flow made with `think`. The flow's own code may add any figure."""
    if not frame.called_model:
        return None
    work = [*(_artifact(frame, name) for name in frame.inputs), *_work_of(frame, frame.id)]
    calls = tool_calls.sources(frame, frame.id).values()
    if not (calls or _rest_on_sources(frame, work)):
        return None
    answers = (
        _prose(frame.journal.report(task.report).result)
        for task in frame.state.children.get(frame.id, ())
        if task.opened.purpose == "answer" and task.accepted and task.report
    )
    task = frame.opened.instruction if frame.opened else ""
    general = [frame.state.started.goal, *frame.state.notes, task, *calls, *_ids(work)]
    text, counts = _prose(answer), counts_in(work, ())
    faults = [*find_faults(text, [*general, *answers, *_texts(work)], counts=counts)]
    talk = [*_conversation(frame)] if faults else []
    failure = _failure([*dict.fromkeys(one.why for one in faults if _is_the_models(one, talk))])
    if failure or not any(text in reply for _, reply in _replies(frame)):
        return failure
    return _check_ids(frame, text) or _failure([*_miscited(text, work, Grounds(general, counts))])


def _check_ids(frame: Frame, text: str) -> Failure | None:
    state = frame.state
    cited = dict.fromkeys(in_brackets(text, state.tasks))
    ours = (name for name in cited if name.startswith(f"{ROOT}/") and name not in state.scope)
    unknown = [f"[{name}]" for name in ours if name not in state.tasks and name not in state.steps]
    why = f"The answer cites {listed(unknown)}. Cite only the ids of your inputs."
    return Failure("false_quote", why) if unknown else None


def _miscited(text: str, inputs: Sequence[Artifact], general: Grounds) -> Iterator[str]:
    """Sentences that cite one input and have only figures of others, as when two are swapped."""
    by_id = {one.id: one for one in inputs}
    everything = cache(lambda: Grounds(_texts(inputs)))
    for sentence in sentences_of(text):
        cited = [by_id[name] for name in in_brackets(sentence, by_id) if name in by_id]
        if not any(claims_in(_prose(one.result)) for one in cited):
            continue
        own, figures = Grounds(_texts(cited)), claims_in(sentence)
        foreign = [one for one in figures if not general.has(one) and everything().has(one)]
        if foreign and not any(map(own.has, figures)):
            names = listed(f"[{one.id}]" for one in cited)
            yield f"{foreign[0].written} is not in {names}: cite the input that has it."


def _failure(feedback: list[str]) -> Failure | None:
    return Failure("unfounded_figure", " ".join(feedback[:MOST_NAMED])) if feedback else None


def _prose(value: object) -> str:
    """A value's texts and numbers, each apart from the next."""
    leaves = values_of(value)
    return "\n\n".join(one if isinstance(one, str) else f"{Decimal(str(one)):f}" for one in leaves)


def _artifact(frame: Frame, name: str) -> Artifact:
    return result.artifact(frame.state.artifacts[name], frame.journal)


def _work_of(frame: Frame, within: str) -> list[Artifact]:
    return [_artifact(frame, task.id) for task in closure.accepted_work(frame.state, within)]


def _texts(work: Sequence[Artifact]) -> Iterator[str]:
    for one in work:
        yield from (_prose(one.result), *_keys(one.result))
        yield from (evidence.quote for evidence in one.evidence)


def _ids(work: Sequence[Artifact]) -> Iterator[str]:
    """Ids that read as dates or amounts. One that is a row's number grounds only a count."""
    items = (item for one in work for item in one.items)
    return (item for item in items if not item.isdecimal() and claims_in(item))


def _keys(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        yield from map(str, value)
        value = [*value.values()]
    for part in value if isinstance(value, list) else ():
        yield from _keys(part)


def _rest_on_sources(frame: Frame, work: Sequence[Artifact]) -> bool:
    """Did any of it come from an item, a tool or code, and not only from a model's memory?"""
    state = frame.state
    workers = {one.account: one.worker for one in frame.run.bound_team.everyone()}
    pending, seen = [*work], {one.id for one in work}
    while pending:
        one = pending.pop()
        task, worker = state.tasks.get(one.id), workers.get(one.worker)
        if one.items or any(cited.source not in state.artifacts for cited in one.evidence):
            return True
        if task and worker and not (worker.traits.is_model or worker.team):
            return True
        below = [*task.opened.inputs] if task else []
        below += [own.id for own in closure.accepted_work(state, task.frame)] if task else []
        pending += [_artifact(frame, name) for name in below if name not in seen]
        seen.update(below)
    return False


def counts_in(work: Sequence[Artifact], missing: Sequence[str]) -> set[int]:
    """What code can count: the items, the results, and those that agree. Also numbers in ids."""
    items = {item for one in work for item in one.items}
    total, empty = len(items | {*missing}), sum(one.nothing_found for one in work)
    counts = {len(items), len(missing), total, len(work), empty, len(work) - empty}
    alike: Counter[tuple[str, str]] = Counter()
    entries: Counter[str] = Counter()
    for one in work:
        fields = one.result if isinstance(one.result, dict) else {"": one.result}
        alike.update((name, as_text(value).casefold()) for name, value in fields.items())
        lengths = {name: len(value) for name, value in fields.items() if isinstance(value, list)}
        counts.update(lengths.values())
        entries.update(lengths)
    counts.update(alike.values(), entries.values(), (len(work) - n for n in alike.values()))
    in_ids = re.findall(r"\d{1,18}", " ".join([*items, *missing]))
    return {*counts, *range(min(max(total, len(work)), FEW) + 1), *map(int, in_ids)}


def _conversation(frame: Frame) -> Iterator[tuple[Grounds, Grounds]]:
    """The figures of each prompt that the flow gave its model, and those of the reply."""
    for step, reply in _replies(frame):
        yield Grounds(_prompt(frame, step)), Grounds([reply.replace("\\n", "\n")])


def _replies(frame: Frame) -> Iterator[tuple[Step, str]]:
    for name, step in frame.state.steps.items():
        if name.rpartition("/")[0] == frame.id and step.started.kind == "model" and step.finished:
            yield step, Reply.model_validate(frame.journal.load(step.finished.value)).message.text


def _prompt(frame: Frame, step: Step) -> list[str]:
    load = frame.journal.load
    messages = load(step.started.request) if step.started.request else ()
    return [load(message).get("text", "") for message in messages]


def _is_the_models(fault: Fault, conversation: Sequence[tuple[Grounds, Grounds]]) -> bool:
    """Did the model give the figure before any prompt did? A later one may only be feedback."""
    for prompt, reply in conversation:
        if prompt.has(fault.figure) and not fault.is_wrong_sum:
            return False
        if reply.has(fault.figure):
            return True
    return False
