"""Patch, build with Bazel, verify."""
