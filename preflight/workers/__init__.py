"""Open every item in supervised workers, and record facts about it."""

HEARTBEAT_BYTES = 32  # The start of the file that a worker and its supervisor share.
