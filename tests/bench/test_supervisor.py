import runpy

import pytest
from confined import needs_sandbox

from support import PROJECT


@pytest.mark.parametrize(
    ("job", "calls", "tasks", "ending"),
    [
        ("capital", 2, 1, "complete"),
        pytest.param("csv_sum", 6, 2, "complete", marks=needs_sandbox),
        pytest.param("join", 4, 1, "complete", marks=needs_sandbox),
        ("synthesis", 33, 30, "complete"),
        ("specialists", 9, 3, "partial"),
    ],
)
def test_each_job_takes_the_fewest_calls(job, calls, tasks, ending):
    row = runpy.run_path(str(PROJECT / "bench" / "supervisor.py"))["measure"](job, seed=1)
    assert (row["calls"], row["tasks"], row["ending"], row["right"]) == (calls, tasks, ending, True)
    assert row["tokens"] < 15_000 or job == "synthesis"
