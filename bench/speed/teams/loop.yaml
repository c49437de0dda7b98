topology: pipeline
accept: [workers.py:is_fine]
workers:
  walker:
    job: Takes each step.
    max_turns: 1000000
    tools: [{python: "workers.py:step", effects: none}]
