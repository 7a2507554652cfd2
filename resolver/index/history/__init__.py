"""Which ops, attributes and kernels each TensorFlow release and each add-on package has.

`tools/history` derives this data from the published wheels, and `plan.releases` compares models
with it.
"""

from resolver.index.history.add_ons import AddOn, add_ons_with
from resolver.index.history.ops import OpHistory, Releases, op_history
from resolver.index.history.releases import describe, known_releases, release_of

__all__ = [
    "AddOn",
    "OpHistory",
    "Releases",
    "add_ons_with",
    "describe",
    "known_releases",
    "op_history",
    "release_of",
]
