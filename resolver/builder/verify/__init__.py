"""Checks that a library has every needed kernel, and computes what TensorFlow computes.

Start with `verification`. docs/verification.md describes the method.
"""
