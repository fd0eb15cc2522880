"""The kept files as a dataset of their own."""
