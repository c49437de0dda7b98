"""A project that a run changes: its copy, the patch, and the proof from its own tests."""
