"""Describe what the user's own code returns, whichever framework made it."""
