"""The command line. `app.COMMANDS` says which function handles each command."""
