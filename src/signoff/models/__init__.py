"""Models: their settings, the small-model profile, and connections to local and remote ones."""
