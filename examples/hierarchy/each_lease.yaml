topology: fanout
workers:
  one_lease:
    team: ../pipeline/team.yaml
