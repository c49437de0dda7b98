# signoff run "When does each lease end?" examples/leases/office.txt examples/leases/studio.txt --team examples/flow/team.yaml
topology: flow.py:cheap_first
workers:
  pattern:
    python: ../auction/work.py:match
    effects: none
    attempts: 1
  reader:
    job: You answer from the document alone.
