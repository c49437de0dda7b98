"""What decides whether a report, or an answer, is accepted."""
