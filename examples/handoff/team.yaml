# signoff run "Which invoice or error is the ticket about?" --rows examples/tickets.csv --team examples/handoff/team.yaml
topology: handoff
workers:
  desk:
    python: work.py:triage
    effects: none
    handoffs: [billing, technical]
  billing:
    job: You find the number of the invoice that a ticket is about.
    handoffs: []
    checks: [work.py:is_a_code]
  technical:
    job: You find the error code that a ticket is about.
    handoffs: []
    checks: [work.py:is_a_code]
