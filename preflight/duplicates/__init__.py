"""Find the items that hold the same picture."""
