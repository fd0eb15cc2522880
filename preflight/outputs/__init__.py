"""Render one frozen result as text, tables, pictures and pages."""
