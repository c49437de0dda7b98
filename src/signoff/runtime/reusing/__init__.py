"""Carrying accepted work over from an earlier run, where nothing that it rests on has changed."""
