"""Carrying accepted work over from an earlier run."""
