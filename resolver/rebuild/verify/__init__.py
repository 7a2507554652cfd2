"""Proof that a library registers every needed kernel, and computes what TensorFlow computes."""

from resolver.rebuild.verify.verification import require_comparable, verify

__all__ = ["require_comparable", "verify"]
