# signoff run "Remind each tenant of the date on which the lease ends." examples/leases/clinic.txt examples/leases/studio.txt --team examples/hierarchy/team.yaml
workers:
  reminders:
    job: Writes a reminder for each lease.
    team: each_lease.yaml
    budget: {tokens: 20000}
