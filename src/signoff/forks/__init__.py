"""Forks and copies of a run, and the guard against repeating each other's effects."""
