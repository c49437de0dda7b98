"""A user's files, read as the items of a run's scope."""
