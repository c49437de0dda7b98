"""Every concession that signoff makes to a small model.

signoff is designed for capable models, so `CAPABLE` has each concession turned off and `SMALL` has
them all on. Other code reads a field of `Model.profile`, and never asks what kind of model it has.
The forms themselves are in `workers/model/short_forms.py` and `workers/model/copying.py`.
"""

import json
from dataclasses import dataclass, replace
from typing import Literal

from signoff.core.chat import Message, Request, Signature, system, user

NOT_STATED = "not stated"
ABSTENTION = json.dumps({"result": NOT_STATED})
READER_JOB = "You answer from the document alone."
_READER_RULES = f"""\
Reply in JSON. "result": the answer in a few words, copied from the document, or "{NOT_STATED}" if \
the document does not give it."""

_FERRY = """\
The ferry to Skarra leaves at 7:40 on weekdays. It is run by Nordlys Lines, which bought the route \
from the council in 2011."""
_BOILER = """\
The warranty starts on the day of delivery. The boiler must be serviced within six months of that \
day."""
_KILN = """\
The kiln was rebuilt in the town of Aldmoor after the fire. Its two chambers hold up to 900 pots."""
_HALL = """\
The hall was restored by Okafor & Daughters Ltd., of Leeds (the "Builder"), and Mira Solberg (the \
"Architect"). It is let to the county choir."""
_PERMIT = "Market stall permit, row C. It is valid until 4 May 2019, and is not transferable."

Example = tuple[str, str, str | tuple[str, ...]]
"""A document, a question and the answer."""

_EXAMPLES: tuple[Example, ...] = (
    (_FERRY, "Who runs the ferry?", "Nordlys Lines"),
    (_BOILER, "How long does the warranty last?", NOT_STATED),
    (_KILN, "In which town is the kiln?", "Aldmoor"),
    (_HALL, "Who restored the hall? List each.", ("Okafor & Daughters Ltd.", "Mira Solberg")),
    (_KILN, "Which river flows past the stadium?", NOT_STATED),
    (_PERMIT, "When does each permit expire?", "4 May 2019"),
)
"""Made up. They are the same in every request, so a prefix cache pays for them once."""

_OPTION_EXAMPLES: tuple[Example, ...] = (
    (_FERRY, "Does the ferry take cars? Answer yes or no.", NOT_STATED),
    (_PERMIT, "Can the permit be transferred? Answer yes or no.", "no"),
    (_KILN, "Was there a fire? Answer yes or no.", "yes"),
    (_HALL, "Heated? Answer yes or no.", NOT_STATED),
)
"""Without these, a small model takes silence for a no."""


@dataclass(frozen=True, slots=True)
class PlanLimits:
    """Without limits, a small model adds steps until it runs out of tokens, and invents their ids.

    With them, a plan also has at most one step for each worker, and a step can need only earlier
    ones. Lengths are in characters.
    """

    steps: int = 4
    ids_offered: int = 20
    ids_chosen: int = 3
    facts_of_a_kind: int = 2
    fact_length: int = 80
    task_length: int = 240
    criteria_length: int = 60


@dataclass(frozen=True, slots=True)
class Profile:
    """The defaults are those of a capable model."""

    max_tokens: int = 4096
    """The longest reply, unless the model's settings give one."""
    keeps_reply_limit: bool = False
    """A reply that reaches the limit is going round in circles, so the limit is never raised."""

    # Workers
    short_forms: bool = False
    """It gives only a result, and picks its quotes from the source's own sentences. Code moves a
    quote that points at the wrong sentence."""
    default_checks: tuple[Literal["in_quote", "second_reader"], ...] = ()
    """For the reader of a run with no team. With these, the reader gets one attempt: a second
    would only guess again, until some guess passed."""

    # Tools
    page_size: int = 16_000
    """How many characters of a tool's result it reads at a time."""
    calls_by_schema: bool = False
    """It makes no native tool calls, which could not enforce these rules without a change of the
    tools in each turn. That would void the server's cache."""
    must_call_first: bool = False
    """It cannot answer in its first turn, or it would answer without looking."""
    withdraws_tools: bool = False
    """It must report once it has repeated a call, or it would repeat the call for ever."""
    hides_optional_arguments: bool = False
    """It would fill in every argument that it is shown."""

    # One question about one document
    reads_by_column: bool = False
    """It gets one call for each column, over chosen passages if the document is long."""
    examples: tuple[Example, ...] = ()
    option_examples: tuple[Example, ...] = ()
    """They follow the others, for a yes, a no or a choice."""
    answer_length: int | None = None
    least_confidence: float = 0
    """A copied answer stays open if the model was less sure that the document has one."""
    least_confidence_by_passage: float = 0
    """Passages are chosen for looking like an answer, so an answer from them must be surer."""

    # The supervisor
    plan_limits: PlanLimits | None = None
    always_plans: bool = False
    """It makes a plan even where there is only one worker to give the goal to."""
    settles_points: bool = True
    """As a judge, it can tell that other work has settled what a worker left unresolved."""

    # Bundled teams
    most_questions: int | None = None
    """`research` splits its goal into no more questions than this."""
    one_question_at_a_time: bool = False
    """`research` reads each document once for each question, and reports on each separately."""
    plain_reports: bool = False
    """In `research`, searchers only pick sentences, and the report has no headings or tables."""
    most_claims: int | None = None
    """In one section of a `research` report."""
    few_findings: bool = False
    """`review` asks for a few short findings, or the model would list them until it was cut off."""
    rewrites_from_scratch: bool = False
    """`software` hides a failed function from its author, who would give it back unchanged."""

    def adapt_tools(self, request: Request) -> Request:
        """The request, with its tools as this model is to see them."""
        if not self.hides_optional_arguments:
            return request
        tools, listed = ([*map(_required_only, one)] for one in (request.tools, request.listed))
        return request.model_copy(update={"tools": tools, "listed": listed})

    def question(
        self, document: str, question: str, job: str = READER_JOB, *, has_options: bool = False
    ) -> list[Message]:
        """The prompt for copying one answer out of one document."""
        examples = [
            message
            for text, asked, answer in self.examples + self.option_examples * has_options
            for message in (_question(text, asked), _answer(answer))
        ]
        return [system(f"{job} {_READER_RULES}"), *examples, _question(document, question)]


CAPABLE = Profile()

SMALL = Profile(
    max_tokens=512,
    keeps_reply_limit=True,
    short_forms=True,
    default_checks=("in_quote", "second_reader"),
    page_size=2_000,
    calls_by_schema=True,
    must_call_first=True,
    withdraws_tools=True,
    hides_optional_arguments=True,
    reads_by_column=True,
    examples=_EXAMPLES,
    option_examples=_OPTION_EXAMPLES,
    answer_length=300,
    least_confidence=0.8,
    least_confidence_by_passage=0.99,
    plan_limits=PlanLimits(),
    settles_points=False,
    most_questions=3,
    one_question_at_a_time=True,
    plain_reports=True,
    most_claims=1,
    few_findings=True,
    rewrites_from_scratch=True,
)

# A resume must ask for the same tasks as the ledger has. Runs of format 1 gave one concession to
# every model, and most of them to any model in schema mode.
FORMAT_1 = replace(CAPABLE, rewrites_from_scratch=True, always_plans=True, plain_reports=True)
FORMAT_1_SCHEMA_MODE = replace(
    SMALL,
    max_tokens=CAPABLE.max_tokens,
    hides_optional_arguments=False,
    reads_by_column=False,
    most_claims=None,
    few_findings=False,
    always_plans=True,
)


def is_not_stated(result: object) -> bool:
    return isinstance(result, str) and result.strip(" .").casefold() == NOT_STATED


def _question(document: str, question: str) -> Message:
    return user(f"Document:\n{document}\n\nQuestion: {question}")


def _answer(answer: str | tuple[str, ...]) -> Message:
    return Message(role="assistant", text=json.dumps({"result": answer}))


def _required_only(tool: Signature) -> Signature:
    required = tool.parameters.get("required", [])
    known = tool.parameters.get("properties", {})
    kept = {"properties": {name: known[name] for name in known if name in required}}
    return tool.model_copy(update={"parameters": tool.parameters | kept})
