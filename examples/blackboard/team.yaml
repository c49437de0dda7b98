# signoff run "Write a slogan for a bakery." --team examples/blackboard/team.yaml
topology: blackboard
workers:
  writer:
    job: You write one short slogan.
    writes: slogan
    checks: [work.py:is_short]
  printer:
    python: work.py:sign
    effects: none
    watches: [slogan]
