"""Open every item in supervised workers, and record facts about it."""
