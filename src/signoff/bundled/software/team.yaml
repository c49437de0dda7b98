# Changes a project or writes new code, and hands back a patch that its tests prove.
#
# Name a folder, and one engineer changes it. With no code to start from, one function goes straight
# to the coder, and a program gets requirements, a design and tasks first.
settings:
  test:
    about: The shell command that runs the tests. By default, the usual one for the language.
  read:
    kind: folder
    about: A folder that the tests need and that git ignores, or that is outside the project.

topology: software.py:build
project: {test: "${test}", read: ["${read}", run_tests.py]}
rounds: 4   # of changing, testing and review
accept: [client]
workers:
  # Any worker that changes the workspace can take this one's place. For a coding agent:
  #   engineer: {command: [my-agent, "{prompt}"], format: text, workspace: true, sandbox: false}
  engineer:
    job: >-
      You are a software engineer, working in a copy of the project. Make the smallest change that
      does all that the goal asks, in the project's own style. Every turn costs, so make
      independent calls together, search before you read, and read only the lines that you need.
    format: text
    max_turns: 60
    attempts: 1
    tools:
      - {use: files, only: [read_file, write_file, edit_file]}
      - {use: code, only: [run_shell], seconds: 600, memory_mb: 8192, processes: 4096, file_mb: 4096}

  verifier:
    job: Hands in what the tests showed on fresh copies. The run cannot be signed off unless it holds.
    python: verifier.py:hand_in
    effects: none
    attempts: 1
    checks: [verifier.py:has_no_fault]

  reviewer:
    job: >-
      You review a change that someone else made. Ask for changes only if it is wrong, incomplete,
      or does something that the goal did not ask for.
    tools:
      - {use: files, only: [search_files, read_file]}

  client:
    job: You asked for this. Ship it if it does all that the goal asks.

  # The rest write new Python code.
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
    job: You give each file of the design one task. The tasks are done side by side.
    result: documents.py:Tasks
    checks: [documents.py:follows_the_design]

  coder:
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
    job: Writes new files to the workspace.
    python: new_code.py:write_out
    effects: none   # outside the workspace
    workspace: true
    attempts: 1
