# The behaviours that the A2A test kit asks for. README.md says how it is run.
topology: scenarios.py:play
workers:
  echo:
    job: Say what the test kit expects.
    python: scenarios.py:echo
    effects: none
    checks: [scenarios.py:echoes]
accept: [scenarios.py:has_answer]
