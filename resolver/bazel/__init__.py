"""Bazel: labels, Starlark's syntax, and finding and running the program."""
