"""Evals: run a team on tasks with known answers, and compare it with a single agent."""

from signoff.evals.records import saved, saved_ids
from signoff.evals.report import Evaluation
from signoff.evals.runner import aevaluate, evaluate
from signoff.evals.state import environment

__all__ = ["Evaluation", "aevaluate", "environment", "evaluate", "saved", "saved_ids"]
