# Tries changes to your files, and keeps those that improve what your command measures.
#
# Give the run every file that the command needs. It runs in the sandbox, on a fresh copy each time.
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
  branches: {value: 3, about: How many changes are tried at once.}
  rounds: {value: 5, about: How many times that is done.}
  repeats: {value: 5, about: The most times that a change is measured against the best so far.}

topology: experiment.py:experiment
concurrency: ${branches}
rounds: ${rounds}
workers:
  proposer:
    job: You improve one file. Reply with the whole new file, in one ``` block.
    format: text
    checks: [experiment.py:gives_a_file]

  meter:
    job: Runs the command on a copy of the files, with a change.
    python: measuring.py:measure
    effects: none
    workspace: true
    attempts: 1
    instances: 1   # so that one timing does not disturb another

  keeper:
    job: Writes the best files so far to the workspace. The verifier then measures them again.
    python: measuring.py:keep
    effects: none   # outside the workspace
    workspace: true
    attempts: 1
    checks:
      - {command: ["true"], workspace: true}   # with no sandbox, the run then does not start
      - measuring.py:beats_the_original
