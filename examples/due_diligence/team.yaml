# signoff run "Should we buy this payment service?" examples/due_diligence/vendor --team examples/due_diligence/team.yaml
#
# Evidence changes the route. Login is slow, which brings in the security worker. What that finds
# pauses the run, and the business worker is not called until a person has approved going on.
topology: flow.py:assess
workers:
  performance:
    job: Finds what is slow in the load test.
    python: flow.py:performance
    effects: none
  security:
    job: Looks in the access log for an attack on whatever is slow.
    python: flow.py:security
    effects: none
  business:
    job: Sets the price against what the others found.
    python: flow.py:business
    effects: none
