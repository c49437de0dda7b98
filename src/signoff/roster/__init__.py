"""Teams, workers and tools: what users declare, in Python or in a team file."""
