"""The Python API: starting and resuming runs, and reading and steering them."""
