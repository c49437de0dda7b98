"""A web page over a ledger, and the JSON API that it uses."""
