"""The tools that come with signoff. What each may do is declared in `roster/kits.py`."""
