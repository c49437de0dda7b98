# signoff eval bench/ablations/tasks.jsonl --team bench/ablations/no_root_check.yaml
# As supervisor.yaml, but any answer passes the root check.
accept: [variants.py:anything_goes]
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
