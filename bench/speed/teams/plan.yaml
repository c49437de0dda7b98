workers:
  sleeper:
    job: Takes as long as its task says.
    python: workers.py:sleep
    effects: none
    checks: [workers.py:names_its_step]
