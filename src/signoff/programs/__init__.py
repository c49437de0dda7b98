"""Talks to other programs: local processes, the sandbox, and remote agents over A2A."""
