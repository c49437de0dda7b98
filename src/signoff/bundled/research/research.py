"""Searchers bring back quotes, the runtime verifies them, and the report may cite nothing else."""

import re
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

from pydantic import BaseModel, Field, RootModel

from signoff import Artifact, Brief, Context, Evidence, Outcome, Report

MOST_QUESTIONS = 6
MOST_FOR_A_SMALL_MODEL = 3

SPLIT = """\
You lead a piece of research. Split the goal into short questions that can be looked up side by \
side and do not overlap. Use as few as will do: one, if the goal asks for one fact. Reply in JSON, \
as in {"questions": ["When was the bridge built?", "Who designed the bridge?"]}."""

WRITE = """\
Answer the goal in a few claims. A claim has "cites", the numbers of the quotes that show it, and \
"text", one sentence. Leave out the quotes that do not bear on the goal.
{quotes}"""


class Questions(BaseModel, extra="forbid"):
    questions: list[Annotated[str, Field(min_length=8)]] = Field(
        min_length=1, max_length=MOST_QUESTIONS
    )


class Finding(BaseModel, extra="forbid"):
    """A sentence that answers the question."""

    quote: str


class Findings(RootModel[list[Finding]]):
    pass


async def research(ctx: Context) -> str:
    searchers = _searchers(ctx)
    questions = await _split(ctx)
    # A capable model reads each document once, for all the questions.
    readings = questions if ctx.model.is_constrained else [" ".join(questions)]
    lots = [(name, question, list[str]()) for question in questions for name in searchers]
    lots += [("reader", question, [item]) for item in ctx.items for question in readings]
    outcomes = await ctx.gather(
        ctx.delegate(f"{name} {place}", name, task=task, items=items, reason="The lead asks it.")
        for place, (name, task, items) in enumerate(lots, 1)
    )
    useful = {task: None for (_, task, _), one in zip(lots, outcomes, strict=True) if one.result}
    for place, question in enumerate(questions, 1):
        if not any(question in task for task in useful):
            ctx.leave_open(f"unanswered {place}", f"No source answered this: {question}")
    if not useful:
        ctx.stop("attempts_exhausted", "No source gave anything that could be verified.")
    return await _report(ctx, [one for one in outcomes if one.result])


def _searchers(ctx: Context) -> list[str]:
    can_browse = ctx.team.settings["search"].value or re.search(r"https?://", ctx.goal)
    names = ["web_searcher"] if can_browse else []
    names += ["folder_searcher"] if "folder_searcher" in ctx.team.workers else []
    if not (names or ctx.items):
        fix = "Give files, --set folder=FOLDER, --set search=URL, or a page's URL in the goal."
        ctx.stop("error", f"There is nowhere to look. {fix}")
    return names


async def _split(ctx: Context) -> list[str]:
    shape = Questions.model_json_schema()
    if ctx.model.is_constrained:
        shape["properties"]["questions"]["maxItems"] = MOST_FOR_A_SMALL_MODEL
    prompt = f"Split this goal into questions: {ctx.task or ctx.goal}"
    split = await ctx.think("split", prompt, Questions, instructions=SPLIT, shape=shape)
    return list({" ".join(one.casefold().split()): one for one in split.questions}.values())


async def _report(ctx: Context, found: list[Outcome]) -> str:
    quotes = _quotes(one.artifact for one in found if one.artifact)
    listing = "\n".join(f"[{n}] {one.quote}" for n, one in enumerate(quotes, 1))
    draft, feedback = None, ""
    for number in range(1, ctx.team.attempts + 1):
        draft = await ctx.delegate(
            f"report {number}",
            "writer",
            task=WRITE.format(quotes=listing),
            inputs=found,
            result=_claims_about(len(quotes)),
            reason=f"{len(quotes)} quotes have been verified.",
            feedback=feedback,
            replaces=[draft] if draft else [],
        )
        # With no accepted claims, the quotes speak for themselves, and the run is partial.
        bare = [{"text": f'"{one.quote}"', "cites": [n]} for n, one in enumerate(quotes, 1)]
        report = "\n".join(_lines(draft.result or bare, quotes))
        if not (feedback := await ctx.propose(f"done {number}", report)):
            break
    return report


def says_what_it_cites(report: Report, brief: Brief) -> None:
    """Code cannot read, but it can see a figure or a subject that the cited words lack."""
    assert report.result, "Write at least one claim."
    quotes = _quotes(brief.inputs)
    for claim in report.result:
        text, cited = claim["text"], " ".join(quotes[n - 1].quote for n in claim["cites"])
        for figure in _figures(text) - _figures(f"{cited} {brief.goal}"):
            raise AssertionError(f"{text!r} has {figure}, which the quotes that it cites do not.")
        assert _words(text) & _words(cited), f"{text!r} cites quotes about something else."


def _claims_about(quotes: int) -> dict[str, Any]:
    number = {"type": "integer", "minimum": 1, "maximum": quotes}
    fields = {
        "cites": {"type": "array", "items": number, "minItems": 1, "maxItems": min(quotes, 5)},
        "text": {"type": "string", "minLength": 1},
    }
    claim = {
        "type": "object",
        "properties": fields,
        "required": list(fields),
        "additionalProperties": False,
    }
    return {"type": "array", "items": claim, "minItems": 1, "maxItems": quotes}


def _quotes(found: Iterable[Artifact]) -> list[Evidence]:
    """Only what searchers found, and not what an earlier run handed down to the whole team."""
    evidence = (quote for one in found if ":" not in one.id for quote in one.evidence)
    return list({(_origin(one), one.quote): one for one in evidence}.values())


def _lines(claims: list[dict[str, Any]], quotes: list[Evidence]) -> Iterator[str]:
    order = list(dict.fromkeys(n for claim in claims for n in claim["cites"]))
    for claim in claims:
        marks = "".join(f"[{order.index(n) + 1}]" for n in dict.fromkeys(claim["cites"]))
        yield f"- {' '.join(claim['text'].split())} {marks}"
    yield "\nSources:\n"
    for place, n in enumerate(order, 1):
        yield f'{place}. {_origin(quotes[n - 1])}: "{" ".join(quotes[n - 1].quote.split())}"'


def _origin(evidence: Evidence) -> str:
    """A tool call is known by what it asked for, and an item by its name."""
    return evidence.where or evidence.source


def _figures(text: str) -> set[str]:
    return {figure.replace(",", "") for figure in re.findall(r"\d+(?:[.,]\d+)*", text)}


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}|\d+", text.casefold()))
