"""Proof that a library registers every needed kernel, and computes what TensorFlow computes."""

from resolver.rebuild.verify.verification import verify

__all__ = ["verify"]
