"""Open every file in supervised workers and record facts about it."""
