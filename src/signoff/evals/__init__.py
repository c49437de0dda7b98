"""Measuring a team: trials of tasks with known answers, beside one agent."""

from signoff.evals.evaluating import aevaluate, evaluate
from signoff.evals.records import saved, saved_ids
from signoff.evals.report import Evaluation
from signoff.evals.world import environment

__all__ = ["Evaluation", "aevaluate", "environment", "evaluate", "saved", "saved_ids"]
