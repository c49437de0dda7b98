"""The kit names the behaviour that it wants by the start of a message's id."""

import asyncio

FILE = {"filename": "output.txt", "mediaType": "text/plain"}
ANSWERS = {
    "tck-artifact-text": "Generated text content",
    "tck-artifact-file-url": FILE | {"url": "https://example.com/output.txt"},
    "tck-artifact-file": FILE | {"raw": "dGNr"},
    "tck-artifact-data": {"key": "value", "count": 42},
}


async def play(ctx):
    name = ctx._frame.state.started.origin.caller.message
    if name.startswith("tck-input-required"):
        # A flow is not shown the id of an answer's message, so it goes by the kit's words.
        turn = 1
        while (await ctx.ask(str(turn), "And then?")).startswith("TCK history message"):
            turn += 1
    if name.startswith("test-resubscribe"):
        await asyncio.sleep(4)
    await ctx.delegate("say", "echo")
    return next((one for start, one in ANSWERS.items() if name.startswith(start)), "Hello from TCK")


def echo(brief):
    return {"result": brief.goal}


def echoes(report, brief):
    return report.result == brief.goal


def has_answer(draft):
    return bool(draft.answer)
