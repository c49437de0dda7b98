"""Having a model go on with a reply that was cut off at its limit of output tokens."""

import json

from signoff.core.chat import Message, Reply, Request, user
from signoff.models.json_replies import without_reasoning
from signoff.models.model import Model
from signoff.runtime.frame import Frame
from signoff.runtime.model_calls import complete

MOST_PIECES = 16

GO_ON = """\
Your reply reached the length limit. Go on from exactly where it stops, and leave nothing out. \
Repeat none of it, call no tool, and add no remark or code fence: your text will be \
joined to it."""


async def continued(frame: Frame, key: str, request: Request, reply: Reply, model: Model) -> Reply:
    """The whole reply, or the cut-off one if the model does not finish it."""
    text, head = reply.message.text, ""
    for number in range(2, MOST_PIECES + 1):
        before, head = head, _up_to_a_seam(text, is_json=request.shape is not None)
        if len(head) <= len(before):  # as when the window leaves room for only a few words
            break
        messages = [*request.messages, Message(role="assistant", text=head), user(GO_ON)]
        asked = request.model_copy(update={"messages": messages, "continues": True})
        piece = await complete(frame, f"{key}.piece-{number}", asked, model)
        if piece.finish == "overflow" or piece.message.calls or not piece.message.text.strip():
            break
        old, new = "".join(head.split()), "".join(piece.message.text.split())
        starts_again = new.startswith(_opening(old))
        text = piece.message.text if starts_again else _joined(head, piece.message.text)
        if piece.finish == "stop":
            # A model may wrap only the rest in a new object, which must not pass for the whole.
            keeps_head = not starts_again or new.startswith(old[: max(200, len(old) // 2)])
            if keeps_head and (not request.shape or _is_one_object(text)):
                return Reply(message=Message(role="assistant", text=text))
            break
        if starts_again:
            break
    return reply


def _opening(text: str) -> str:
    """Enough of its start to tell that from its later lines, which may begin in the same way."""
    length = 40
    while length < len(text) and text[:length] in text[1:]:
        length *= 2
    return text[:length]


def _is_one_object(text: str) -> bool:
    text = without_reasoning(text)
    try:
        json.JSONDecoder(strict=False).raw_decode(text, text.index("{"))
    except (ValueError, RecursionError):
        return False
    return True


def _up_to_a_seam(text: str, *, is_json: bool) -> str:
    """Drop the unfinished entry, line or sentence, so that no word or figure spans two pieces."""
    for seams in (("},", '",', "\\n") if is_json else ("\n",), (". ",), (" ",)):
        end = max(text.rfind(seam) + len(seam) if seam in text else 0 for seam in seams)
        if end > len(text) // 2 or (end and seams == (" ",)):
            return text[:end]
    return ""


def _joined(head: str, rest: str) -> str:
    return head + (rest.lstrip(" ") if head.endswith(" ") else rest)
