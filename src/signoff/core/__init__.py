"""Contracts, events, the fold and the rules. No I/O, clock or randomness."""
