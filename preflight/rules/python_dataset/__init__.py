"""Rules about what the user's own code returns: a dataset's samples, or a loader's results."""
