"""Where files live: this machine, or a store that fsspec reaches."""
