# signoff eval examples/eval/shop/tasks.jsonl --team examples/eval/shop/clerk.yaml -k 2 --baseline
# A made-up shop.
topology: shop.py:serve
workers:
  clerk:
    job: You cancel an order with your tool, and report what the tool said.
    tools:
      - {python: shop.py:cancel_order, effects: idempotent}
