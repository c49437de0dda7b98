topology: fanout
concurrency: 64
workers:
  reader:
    job: Answer from the lease.
