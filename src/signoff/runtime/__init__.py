"""The engine: runs a team's flow as recorded steps, and verifies each report.

Start with `dispatch.py` (the life of one task), then `attempts.py` (one attempt at it), then
`checks/verifier.py`. `flow.py` drives a whole run, and `context.py` is what a flow may call.
"""
