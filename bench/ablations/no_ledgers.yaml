# signoff eval bench/ablations/tasks.jsonl --team bench/ablations/no_ledgers.yaml
# As supervisor.yaml, but led from the transcript alone.
topology: variants.py:plain_supervisor
budget: {tokens: 5000}
workers:
  orders:
    job: Finds the name of the carrier that delivers an order.
    python: records.py:find_order
    effects: none
    checks: [records.py:names_an_order]
  carriers:
    job: Finds the phone number of a carrier, given its name.
    tools:
      - {python: records.py:find_carrier, effects: none}
    attempts: 1
