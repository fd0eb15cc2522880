"""Each reader turns one kind of input into a Dataset. The registry lists them in order."""
