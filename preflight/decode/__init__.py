"""Check that a file decodes. Each format has a module or a folder, and formats.py picks one."""
