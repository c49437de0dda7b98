"""Writes what leaves the ledger: exported results, and receipts."""
