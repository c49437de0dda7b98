"""Running other programs, on the host or in a sandbox."""
