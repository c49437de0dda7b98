# Reviews many files against a guide, and gives one report with findings by file and line.
settings:
  guide:
    kind: document
    about: The rules to review against, as a file or as text.
    value: The goal says what to look for.

topology: review.py:review
accept: [review.py:is_mostly_confirmed]
workers:
  reviewer:
    job: |-
      You review one file against the guide below. Report each line that breaks one of its rules,
      and nothing else. A file may well have no such line. Say what is wrong without counts or sizes.
      In a diff, report only what the change brings in.

      The guide:
      ${guide}
