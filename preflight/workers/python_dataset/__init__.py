"""Run the user's own dataset in the supervised workers."""
