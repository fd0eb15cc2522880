"""The loaders that users train with."""
