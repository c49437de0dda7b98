"""Forks and copies of a run, and what keeps them from repeating each other's effects."""
