# signoff run "Which carrier delivers order 1042?" --team examples/agents_as_tools/team.yaml
topology: pipeline
workers:
  assistant:
    job: You answer customers. You ask the clerk about orders.
    calls: [clerk]
  clerk:
    job: Finds the name of the carrier that delivers an order.
    tools:
      - {python: ../supervisor/records.py:find_order, effects: none}
