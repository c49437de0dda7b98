# signoff run "Remind the tenant of the date on which the lease ends." examples/leases/clinic.txt --team examples/pipeline/team.yaml
topology: pipeline
workers:
  reader:
    job: You find the date on which a lease ends.
  writer:
    python: work.py:remind
    effects: none
accept: [work.py:gives_a_year]
