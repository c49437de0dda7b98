"""Trials that were run elsewhere, as a table of rewards."""

from collections import defaultdict
from pathlib import Path

from signoff.core.contract import as_text
from signoff.core.errors import clip, listed
from signoff.evals.report import Trial
from signoff.inputs.rows import read_rows
from signoff.inputs.text import FileError

COLUMNS = ("task_id", "trial", "reward")
MOST_TRIALS = 1000
"""Of one task."""
_WORDS = {"true": "1", "false": "0"}


def read_trials(path: Path, encoding: str | None) -> list[Trial]:
    trials: list[Trial] = []
    seen: dict[str, dict[str, int]] = defaultdict(dict)
    for row, item in enumerate(read_rows(path, encoding), 1):
        cells = {"_".join(name.lower().split()): cell for name, cell in item.fields.items()}
        if lacking := [name for name in COLUMNS if name not in cells]:
            has = clip(listed(item.fields, 10))
            fix = f"A trials file has the columns {','.join(COLUMNS)}, and this has: {has}."
            raise FileError(path, f"no column {lacking[0]}. {fix}")
        task, trial, reward = (as_text(cells[name]).strip() for name in COLUMNS)
        if not (task and trial):
            raise FileError(path, f"data row {row} has no task_id or no trial. Fill it in.")
        if (first := seen[task].setdefault(trial, row)) != row:
            twice = f"are both trial {clip(trial, 40)} of task {clip(task, 40)}"
            raise FileError(path, f"data rows {first} and {row} {twice}. Remove one.")
        if len(seen[task]) > MOST_TRIALS:
            raise FileError(path, f"task {clip(task, 40)} has over {MOST_TRIALS:,} trials.")
        trials.append(Trial(task=task, number=len(seen[task]), score=_score(path, row, reward)))
    return trials


def _score(path: Path, row: int, reward: str) -> float:
    try:
        # No number up to 1 has a thousands separator, so a comma is a decimal mark.
        if 0 <= (score := float(_WORDS.get(reward.lower(), reward).replace(",", "."))) <= 1:
            return score
    except ValueError:
        pass
    fix = "Give a number from 0 to 1, where 1 is a success."
    raise FileError(path, f"data row {row} has the reward {clip(reward, 40)!r}. {fix}")
