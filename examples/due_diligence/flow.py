"""The workers are functions, so this runs with no model. Any of them could be one."""

import re

from signoff import Brief, Context, Evidence, Outcome, Report

SLOW_MS = 1000
MANY_FAILURES = 1000


async def assess(ctx: Context) -> Outcome:
    def named(part: str) -> list[str]:
        return [item for item in ctx.items if part in item]

    speed = await ctx.delegate("speed", "performance", items=named("load-test"))
    if not speed.accepted:
        ctx.stop("attempts_exhausted", speed.reason)
    found, for_business = [speed], named("offer")
    if speed.result:
        why = f"{', '.join(speed.result)} is slow, and an attack may be the cause."
        safety = await ctx.delegate(
            "safety", "security", items=named("access-log"), inputs=[speed], reason=why
        )
        if not safety.accepted:
            ctx.stop("risk_blocked", safety.reason)
        found.append(safety)
    else:
        for_business += named("access-log")
    return await ctx.delegate("case", "business", items=for_business, inputs=found)


def performance(brief: Brief) -> Report:
    (test,) = brief.items
    timings = re.finditer(r"(\w+) answers in (\d+) ms", test.text)
    slow = [timing for timing in timings if int(timing[2]) > SLOW_MS]
    evidence = [Evidence(source=test.id, quote=timing[0]) for timing in slow]
    return Report(result=[timing[1] for timing in slow], evidence=evidence, nothing_found=not slow)


def security(brief: Brief) -> Report:
    (log,), slow = brief.items, brief.inputs[0].result
    for count in re.finditer(r"(\w+) had (\d+) failed requests", log.text):
        if count[1] in slow and int(count[2]) > MANY_FAILURES:
            if "A person approved" not in brief.feedback:
                return Report(status="blocked", risk=True, reason=f"{count[0]}, as in an attack.")
            evidence = [Evidence(source=log.id, quote=count[0])]
            return Report(result=f"{count[1]} may be under attack", evidence=evidence)
    return Report(nothing_found=True)


def business(brief: Brief) -> Report:
    evidence = [Evidence(source=item.id, quote=item.text.splitlines()[-1]) for item in brief.items]
    worries = [one.text for one in brief.inputs[1:] if not one.nothing_found]
    advice = f"Not yet: {worries[0]}." if worries else "Yes."
    return Report(result=f"{advice} {evidence[0].quote}", evidence=evidence)
