"""Receipts. A receipt is one file that records a run and can be verified without the ledger."""
