"""Boil the tables down to the summary, which report.json holds."""
