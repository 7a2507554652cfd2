"""Proof that a library has every needed kernel, and computes what TensorFlow computes.

Give `verify` a library, the references of its models, and some settings. docs/verification.md has
the method.
"""

from resolver.builder.verify.outputs import require_comparable
from resolver.builder.verify.runner import Runner
from resolver.builder.verify.verification import Settings, verify

__all__ = ["Runner", "Settings", "require_comparable", "verify"]
