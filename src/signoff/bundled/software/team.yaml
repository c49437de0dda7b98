# Writes a Python program with its tests, and leaves a folder that runs.
#
# A program gets requirements, a design and tasks first. One function goes straight to the engineer.
topology: software.py:build
rounds: 4   # of building, testing and review
accept: [client]
workers:
  analyst:
    job: You turn a request into short requirements, each of which a test could check.
    result: documents.py:Requirements
    checks: [documents.py:is_filled_in]

  architect:
    job: >-
      You design a Python program that meets the requirements, with as few modules as will do and
      only the standard library. Give each module's functions as signatures. Leave out the tests.
    result: documents.py:Design
    checks: [documents.py:names_each_file_once]

  planner:
    job: You give each file of the design one task. A file comes after the files that it imports.
    result: documents.py:Tasks
    checks: [documents.py:follows_the_design]

  engineer:
    job: >-
      You write one whole Python file. Reply with its code in one ```python block, with no comments
      and no explanation.
    format: text
    max_turns: 1   # a reply that runs away is dropped, not shown to it again
    checks: [sources.py:is_python]

  tester:
    job: >-
      You write a few short tests, as test_ functions with assert, for what was asked and no more.
      Reply with them in one ```python block.
    format: text
    checks: [sources.py:is_a_test]

  builder:
    job: Writes the files to the workspace. The verifier then runs the tests, in the sandbox.
    python: software.py:write_out
    effects: none   # outside the workspace
    workspace: true
    attempts: 1
    checks:
      - {command: [python, run_tests.py], workspace: true}

  reviewer:
    job: You review code whose tests pass. Ask for a change only if it is wrong or incomplete.

  client:
    job: You asked for this program. Ship it if it does all that the goal asks.
