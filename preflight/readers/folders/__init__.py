"""A plain folder: its pictures as samples, and the tables and captions that lie in it."""
