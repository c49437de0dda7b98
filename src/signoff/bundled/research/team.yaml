# Splits a question, searches the web or your files in parallel, and writes a cited report.
#
# The lead splits the question before anything is read, no searcher has both the web and the folder,
# and the writer has no tools. So private data and the web never meet where something can act.
settings:
  search: {about: The URL of a SearXNG server.}
  folder: {kind: folder, about: A folder to search.}
  allow: {about: A private or loopback host that the web searcher may reach.}

topology: research.py:research
workers:
  web_searcher:
    job: >-
      You look for the answer to one question on the web, and report only what the pages say.
      Quote a page that you fetched, and not a list of search results.
    max_turns: 20
    tools:
      - {use: search, url: "${search}", optional: true}
      - {use: web, allow: ["${allow}"]}

  folder_searcher:
    job: >-
      You look for the answer to one question in a folder, and report only what the files say.
      Quote a file that you read, and not a list of search results.
    max_turns: 20
    optional: true
    tools:
      - {use: files, read: "${folder}", only: [list_files, search_files, read_file]}

  reader:
    job: You report what one document says in answer to a question.

  writer:
    job: You write a report. Each statement says only what the sources that it cites say.
