"""The findings, the files and the rejected rows, as CSV and as DataFrames."""
