"""signoff and its peers on the same work. docs/speed.md has the method."""
