topology: fanout
concurrency: 64
workers:
  reader:
    python: workers.py:read
    effects: none
