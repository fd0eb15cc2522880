"""grid.png."""
