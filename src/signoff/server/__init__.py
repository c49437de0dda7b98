"""The dashboard over a ledger, and a team served to other programs over A2A and MCP.

`app` builds the application behind `signoff serve`, and `http` listens and checks tokens. `a2a`
and `mcp` translate their protocols into calls on a `host`, which shows callers only what
`redaction` allows. The host and the `dashboard` both execute runs with a `scheduler`, read them
through `run_cache`, and describe them with `status`.
"""
