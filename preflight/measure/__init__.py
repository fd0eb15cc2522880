"""Reduce decoded pixels to the numbers that rules judge and the previews that reports show."""
