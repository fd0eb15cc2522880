"""Stores as datasets, and the stores that a table names."""
