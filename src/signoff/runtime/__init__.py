"""Runs flows as recorded steps, behind the gate and the verifier."""
