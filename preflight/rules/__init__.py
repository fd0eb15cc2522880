"""Pure rules that judge the rows and the facts."""
