"""Searchers bring back quotes, the runtime verifies them, and the report may cite nothing else."""

import re
from typing import Annotated

from pydantic import BaseModel, Field, RootModel

from signoff import Context, Outcome

from .report import Claim, claims_shape, quotes_of, read_claims, report

MOST_QUESTIONS = 6

SPLIT = """\
You lead a piece of research. Split the goal into short questions that can be looked up side by \
side and do not overlap. Use as few as will do: one, if the goal asks for one fact. Reply in JSON, \
as in {"questions": ["When was the bridge built?", "Who designed the bridge?"]}."""

WRITE = """\
Write the claims that answer: {question}
{quotes}
A claim has "text", one sentence, and "cites", the numbers of the quotes that show it. Leave out \
whatever does not answer this: {question}"""

CITED = "claims that answer the question, each borne out by the numbered quotes that it cites"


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
    topics = questions if ctx.model.profile.one_question_at_a_time else [" ".join(questions)]
    searches = [(name, question, list[str]()) for question in questions for name in searchers]
    searches += [("reader", topic, [item]) for item in ctx.items for topic in topics]
    outcomes = await ctx.gather(
        ctx.delegate(f"{name} {place}", name, task=task, items=items, reason="The lead asks it.")
        for place, (name, task, items) in enumerate(searches, 1)
    )
    found = [
        (task, one)
        for (_, task, _), one in zip(searches, outcomes, strict=True)
        if one.artifact and quotes_of([one.artifact], ctx.items)
    ]
    if not found:
        ctx.stop("attempts_exhausted", "No source gave anything that could be verified.")
    unanswered = (one for one in questions if not any(one in task for task, _ in found))
    gaps = [f"No source answered this: {question}" for question in unanswered]
    for gap in gaps:
        ctx.leave_open(gap, gap)
    sections = [
        Section(ctx, place, topic, [one for task, one in found if task in topic])
        for place, topic in enumerate(topics, 1)
    ]
    feedback = ""
    for number in range(1, ctx.team.attempts + 1):
        parts = await ctx.gather([one.write(number, feedback) for one in sections if one.quotes])
        answer = report([claim for part in parts for claim in part], gaps, ctx.items)
        if not (feedback := await ctx.propose(f"done {number}", answer)):
            break
    return answer


class Section:
    def __init__(self, ctx: Context, place: int, topic: str, found: list[Outcome]) -> None:
        self.ctx, self.place, self.topic, self.found = ctx, place, topic, found
        self.quotes = quotes_of((one.artifact for one in found if one.artifact), ctx.items)
        self._drafts: list[Outcome] = []

    async def write(self, number: int, feedback: str) -> list[Claim]:
        """With no accepted claims, the report lists only the quotes, and the run is partial."""
        quotes = self.quotes
        listing = "\n".join(f"[{n}] {one.quote}" for n, one in enumerate(quotes, 1))
        draft = await self.ctx.delegate(
            f"claims {self.place}.{number}",
            "writer",
            task=WRITE.format(question=self.topic, quotes=listing),
            criteria=CITED,
            inputs=self.found,
            result=claims_shape(len(quotes), self.ctx.model.profile.most_claims or 2 * len(quotes)),
            reason=f"{len(quotes)} quotes have been verified.",
            feedback=feedback,
            replaces=self._drafts[-1:],
        )
        self._drafts.append(draft)
        if draft.result:
            return list(read_claims(draft.result, quotes))
        return [Claim(f'"{one.quote}"', [one]) for one in quotes]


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
    if most := ctx.model.profile.most_questions:
        shape["properties"]["questions"]["maxItems"] = most
    prompt = f"Split this goal into questions: {ctx.task or ctx.goal}"
    split = await ctx.think("split", prompt, Questions, instructions=SPLIT, shape=shape)
    return list({" ".join(one.casefold().split()): one for one in split.questions}.values())
