"""Stores of arrays, whose records lie along the first axis."""
