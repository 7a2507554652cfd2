"""Advice for each family of errors. Each function takes a `Case` and returns a `Fix`."""
