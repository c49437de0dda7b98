"""Offering a team to other programs."""
