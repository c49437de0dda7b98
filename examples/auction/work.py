"""A free worker that bids high and often fails, so that a model is the runner-up."""

import re

from signoff import Brief, Evidence, Item, Report


def keen(item: Item) -> float:
    return 0.9


def modest(item: Item) -> float:
    return 0.6


def match(brief: Brief) -> Report:
    item = brief.items[0]
    if found := re.search(r"End date: (.+)\.", item.text):
        return Report(result=found[1], evidence=[Evidence(source=item.id, quote=found[0])])
    return Report(status="failed", reason="The lease has no line that starts with 'End date:'.")
