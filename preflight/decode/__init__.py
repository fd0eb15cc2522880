"""One module or folder for each format proves that an item decodes; formats.py chooses."""
