"""Find out whether the loaders that users train with accept a file."""
