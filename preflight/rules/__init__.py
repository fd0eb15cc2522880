"""The rules, which are pure functions from tables to findings, and the engine that runs them."""
