"""Open every item in supervised workers, and record facts about it."""

HEARTBEAT_BYTES = 1024  # The start of the file that a worker and its supervisor share.
