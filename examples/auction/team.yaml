# signoff run "When does each lease end?" examples/leases/office.txt examples/leases/studio.txt --team examples/auction/team.yaml
topology: auction
workers:
  pattern:
    python: work.py:match
    bid: work.py:keen
    effects: none
    attempts: 1
  reader:
    job: You answer from the document alone.
    bid: work.py:modest
