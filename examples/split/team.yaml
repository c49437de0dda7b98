# signoff run "Name the capital of Norway and the capital of Kenya." --team examples/split/team.yaml
topology: fanout
workers:
  scout:
    job: Answers one question of fact in one sentence.
  editor:
    job: You join findings into one short answer.
integrator: editor
