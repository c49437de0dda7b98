# signoff run "Should a small shop open on Sundays?" --team examples/debate/team.yaml
topology: debate
rounds: 1
workers:
  owner:
    job: You argue in two sentences.
    stance: The shop should open on Sundays.
  staff:
    job: You argue in two sentences.
    stance: The shop should stay shut on Sundays.
  chair:
    job: You decide in two sentences.
