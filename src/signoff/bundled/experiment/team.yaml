# Tries changes to your files, and hands back a patch of those that improve what your command measures.
#
# Name a folder, or every file that the command needs. It runs in the sandbox, on a fresh copy each time.
settings:
  metric:
    kind: command
    required: true
    about: A command that prints the metric as the last number of its output.
  better:
    choices: [lower, higher]
    required: true
    about: Whether a lower or a higher value is better.
  edit:
    about: The files that may change, as a glob. Needed if more than one could be meant.
  branches: {value: 3, about: How many changes are tried in each round.}
  rounds: {value: 5, about: How many rounds there are.}
  repeats: {value: 5, about: The most times that a change is measured against the best so far.}

topology: experiment.py:experiment
project: {test: "${metric}", sandbox: {seconds: 120, processes: 1024}}
rounds: ${rounds}
workers:
  proposer:
    job: You make one change to a copy of a project, so that a command measures a better value.
    format: text
    max_turns: 30
    checks: [proposals.py:forges_nothing]
    tools:
      - {use: files, only: [read_file, write_file, edit_file]}
      - {use: code, only: [run_shell], processes: 1024}

  writer:
    job: Writes a file that the proposer gave in its reply.
    python: proposals.py:write_out
    effects: none   # outside the workspace
    workspace: true
    attempts: 1

  keeper:
    job: Hands in a new contest between the best files so far and the original.
    python: measuring.py:hand_in
    effects: none
    attempts: 1
    checks: [measuring.py:beats_the_original]
