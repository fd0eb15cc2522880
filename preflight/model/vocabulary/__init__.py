"""What the names of columns, folders and files usually mean."""
