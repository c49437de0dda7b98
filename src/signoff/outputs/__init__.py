"""What leaves the ledger for people to keep: results as files, and receipts."""
