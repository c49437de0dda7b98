# signoff run "When does each lease end?" examples/leases/office.txt examples/leases/studio.txt --team examples/routing/team.yaml
topology: fanout
route:
  "*/office.txt": pattern
  "*": reader
workers:
  pattern:
    python: ../auction/work.py:match
    effects: none
  reader:
    job: You answer from the document alone.
    instances: 2
