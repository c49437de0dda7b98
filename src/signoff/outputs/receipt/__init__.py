"""A receipt: one file that says what a run did, and that can be checked without its ledger."""
