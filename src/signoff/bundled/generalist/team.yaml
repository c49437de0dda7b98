# A supervisor over a file reader, a web reader, a coder and an executor.
#
# A run's files are private, and so is `folder`. Once the team has read any of them, a request to the
# web waits for your approval.
settings:
  folder: {kind: folder, about: A folder that the file reader may search.}
  search: {about: The URL of a SearXNG server.}
  allow: {about: A private or loopback host that the web reader may reach.}

topology: supervisor
workers:
  file_reader:
    job: Reads local files, and reports what they say. It cannot open a URL.
    tools:
      - {use: files, read: ["${folder}"], only: [list_files, search_files, read_file], optional: true}

  web_reader:
    job: Opens a URL or searches the web, and reports what it says.
    tools:
      - {use: search, url: "${search}", optional: true}
      - {use: web, allow: ["${allow}"]}
      - {use: browser, allow: ["${allow}"], optional: true}

  coder:
    job: Writes and runs Python, to calculate or to make a file. The code prints its answer.
    optional: true
    checks: [checks.py:shows_what_ran]
    tools:
      - {use: code, only: [run_python]}
      - {use: files, only: [write_file, edit_file]}

  executor:
    job: Runs a shell command or an existing script, and reports what it printed.
    optional: true
    checks: [checks.py:shows_what_ran]
    tools:
      - {use: code, only: [run_shell]}
