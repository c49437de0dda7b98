"""What a team is made of, and how a team file is read."""
