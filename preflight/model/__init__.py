"""The tables that the stages hand to each other. Nothing here imports pandas."""
