"""One question about one document, put so that a small model copies its answer out."""

from signoff.core.chat import Message, system, user
from signoff.core.contract import as_text
from signoff.core.schemas import TEXT, record_of

NOT_STATED = "not stated"
SHAPE = record_of(result=TEXT | {"maxLength": 120})

JOB = "You answer from the document alone."
RULES = f"""\
Reply in JSON. "result": the answer in a few words, copied from the document, or "{NOT_STATED}" if \
the document does not give it."""

_FERRY = """\
The ferry to Skarra leaves at 7:40 on weekdays. It is run by Nordlys Lines, which bought the route \
from the council in 2011 because repairs had become too costly."""
_KILN = "The kiln was rebuilt in brick after the fire. Its two chambers hold up to 900 pots."
_PERMIT = "Market stall permit, row C. It is valid until 4 May 2019, and is not transferable."
_EXAMPLES = [
    (_FERRY, "Who runs the ferry?", "Nordlys Lines"),
    (_KILN, "Which river flows past the stadium?", NOT_STATED),
    (_KILN, "How many pots fit in the kiln?", "up to 900"),
    (_PERMIT, "When does each permit expire?", "4 May 2019"),
]
"""Made up. They are the same in every request, so a prefix cache pays for them once."""


def messages(document: str, question: str, job: str = JOB) -> list[Message]:
    shown = [
        message
        for text, asked, answer in _EXAMPLES
        for message in (_asking(text, asked), _answering(answer))
    ]
    return [system(f"{job} {RULES}"), *shown, _asking(document, question)]


def is_absent(result: object) -> bool:
    return isinstance(result, str) and result.strip(" .").casefold() == NOT_STATED


def _asking(document: str, question: str) -> Message:
    return user(f"Document:\n{document}\n\nQuestion: {question}")


def _answering(answer: str) -> Message:
    return Message(role="assistant", text=f'{{"result": {as_text([answer])[1:-1]}}}')
