"""Reads a user's files and tables into the items that a run works on."""
