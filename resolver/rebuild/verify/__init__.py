"""Proof that a library has every needed kernel, and computes what TensorFlow computes.

Give `verify` a library, the references of its models, and some settings. docs/verification.md has
the method.
"""

from resolver.rebuild.verify.outputs import require_comparable
from resolver.rebuild.verify.runner import Runner
from resolver.rebuild.verify.verification import Settings, verify

__all__ = ["Runner", "Settings", "require_comparable", "verify"]
