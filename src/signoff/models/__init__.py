"""Models: how one is named and set up, and the connections that speak to it."""
