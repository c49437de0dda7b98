"""The client's side of A2A. Only `agent` and `parts` need the extra, so they are imported late."""
