"""Find the items that a table's rows name, by template or by inference."""
