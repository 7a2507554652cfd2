"""The cures, a module for each family of errors. Each is a function from a `Case` to a `Fix`."""
