workers:
  writer:
    job: Writes one report.
    checks: [workers.py:note_cpu]
