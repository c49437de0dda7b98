"""Projections of the ledger, each beside the types that it is sent as."""
