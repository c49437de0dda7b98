# signoff run "What is the phone number of the carrier that delivers order 1042?" --team examples/delivery/team.yaml
topology: supervisor
workers:
  orders:
    job: Finds the name of the carrier that delivers an order.
    tools:
      - {python: work.py:find_order, effects: none}
  carriers:
    job: Finds the phone number of a carrier, given its name.
    tools:
      - {python: work.py:find_carrier, effects: none}
    checks: [work.py:is_in_service]
