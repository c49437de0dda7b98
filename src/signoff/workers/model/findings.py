"""A model that integrates cannot lose a finding: code adds those that its answer leaves out."""

import re
from collections import defaultdict
from collections.abc import Sequence

from signoff.core.contract import Artifact, Filed
from signoff.core.evidence import folded
from signoff.workers.model.sources import origin

HEADING = "Accepted findings that the text above does not cite:"


def traced(filed: Filed, inputs: Sequence[Artifact]) -> Filed:
    """A finding is in the answer if its id or its words are, or those of an equal finding."""
    if filed.status != "complete" or not isinstance(filed.result, str) or not filed.result.strip():
        return filed
    answer = folded(filed.result)
    alike: dict[str, list[Artifact]] = defaultdict(list)
    for finding in inputs:
        if not finding.nothing_found:
            alike[folded(finding.text)].append(finding)
    lost = [
        f"- {same[0].text} ({origin(same, most=len(inputs))})"
        for words, same in alike.items()
        if not any(f"[{one.id}]" in answer for one in same)
        and not re.search(rf"(?<!\w){re.escape(words)}(?!\w)", answer)
    ]
    if not lost:
        return filed
    return filed.model_copy(update={"result": "\n".join([filed.result, "", HEADING, *lost])})
