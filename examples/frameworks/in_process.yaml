# signoff run "When does each lease end?" examples/leases --team examples/frameworks/in_process.yaml
# Set OPENAI_MODEL and OPENAI_API_KEY first, and OPENAI_BASE_URL for a compatible server.
topology: fanout
workers:
  langgraph: {python: "with_langgraph.py:read", effects: none, timeout: 120}
  openai_agents: {python: "with_openai_agents.py:read", effects: none, timeout: 120}
  pydantic_ai: {python: "with_pydantic_ai.py:read", effects: none, timeout: 120}
