"""One module per format proves that a file decodes; registry.py chooses among them."""
