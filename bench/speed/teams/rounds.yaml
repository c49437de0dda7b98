workers:
  writer:
    job: Writes one report.
