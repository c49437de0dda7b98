"""The second reader and the second look as a small model does them: one question for each call."""

from dataclasses import replace
from typing import Any

from signoff.checks import lists, short_answers
from signoff.checks.claims import Claim
from signoff.checks.evidence import FalseQuote, Sources
from signoff.checks.judges import reader_model
from signoff.checks.lists import Listing, Missed
from signoff.checks.passages import Search, are_all_of
from signoff.checks.short_answers import Question, converted, is_blank, words_in
from signoff.core.cells import is_empty
from signoff.core.contract import Evidence
from signoff.core.quotes import folded
from signoff.core.schemas import TEXT, list_of
from signoff.models import activity
from signoff.runtime.frame import Submission
from signoff.runtime.structured_output import think
from signoff.values import stands_in


async def reread(submission: Submission, claim: Claim, key: str) -> Any:
    """The answer from the claim's quotes alone, or None."""
    text = "\n".join(dict.fromkeys(folded(one.sentence) for one in claim.quotes))
    words = await _ask(submission, key, "reread", _question(submission, claim), text)
    value = words and converted(words, claim.column)
    return words if value is None else value


def blank_in(claim: Claim) -> Evidence | None:
    """The worker's quote, if it shows that the value is redacted or left blank."""
    return next((one.evidence for one in claim.quotes if is_blank(one.evidence.quote)), None)


async def look(submission: Submission, sources: Sources, claim: Claim, key: str) -> Evidence | None:
    """Words that give a value for an empty cell, in the best passages that its worker did not see.

    If it saw them all, the best are read again, with nothing else to distract.
    """
    question = _question(submission, claim)
    search = Search(sources.texts, question.query)
    unread = search.unread(submission.task.attempts) if submission.report.by_passage else []
    passages = unread or search.best()
    words = await _ask(submission, key, "search", question, short_answers.shown(passages))
    value = words and converted(words, claim.column)
    if not words or is_empty(value) or value == claim.value:
        return None
    for one in words if isinstance(words, list) else [words]:
        quote = question.quote_for(None if question.options else one, passages)
        if not quote or question.is_off_topic(one, quote, by_passage=bool(unread)):
            continue
        if not isinstance(found := sources.align(quote), FalseQuote):
            return found
    return None


async def look_for_entries(
    submission: Submission, sources: Sources, listing: Listing, key: str
) -> None:
    """The passages around a list's quotes are read again, with nothing else to distract.

    In any other passage a small model finds entries that do not belong. It can only copy words, so
    it is not asked about a list of records.
    """
    claim, texts = listing.claim, sources.texts
    given = claim.value if isinstance(claim.value, list) else [claim.value]
    if not all(isinstance(one, str) for one in given):
        claim.note = lists.NOT_LOOKED
        return
    as_list = replace(claim, column=claim.column._replace(schema=list_of(TEXT)))
    question, near = _question(submission, as_list), Search.around(texts, listing.evidence)
    words = await _ask(submission, key, "search", question, short_answers.shown(near)) or []
    saw_all = are_all_of(near, texts)
    said = [words] if isinstance(words, str) else words
    new = [one for one in said if not any(stands_in(old, one) for old in given)]
    fitting = question.fitting([*given, *new], near, by_passage=not saw_all).kept
    quotes = ((one, question.quote_for(one, near)) for one in new if one in fitting)
    found = ((one, sources.align(quote)) for one, quote in quotes if quote)
    listing.decide(
        (Missed(one, at) for one, at in found if isinstance(at, Evidence)), saw_all=saw_all
    )


def _question(submission: Submission, claim: Claim) -> Question:
    brief = submission.brief()
    return Question.of(claim.column, submission.task.opened.instruction or brief.goal, brief.items)


async def _ask(
    submission: Submission, key: str, purpose: str, question: Question, text: str
) -> str | list[str] | None:
    model = reader_model(submission)
    request = question.request(purpose, model.profile, text)
    subject = [*submission.task.opened.items[:1], f"checking {question.column.name}"]
    with activity.about(", ".join(subject)):
        return await think(submission.frame, key, request, words_in, model)
