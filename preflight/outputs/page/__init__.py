"""report.html, and the report that a notebook shows."""
