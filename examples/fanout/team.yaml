# signoff run "When does each lease end?" examples/leases --team examples/fanout/team.yaml
topology: fanout
workers:
  reader:
    job: You answer from the document alone.
    checks: [work.py:is_a_quoted_date]
  calendar:
    python: work.py:in_order
    effects: none
integrator: calendar
accept: [work.py:names_every_lease]
