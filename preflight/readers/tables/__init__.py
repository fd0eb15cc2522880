"""Manifests that are tables: delimited text, JSON Lines, Parquet, xlsx and DataFrames."""
