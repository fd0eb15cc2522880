"""Work out what the user left open: which columns mean what, and where the files lie."""
