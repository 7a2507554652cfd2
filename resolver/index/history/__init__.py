"""What each released TensorFlow has, and what its add-on packages have.

These are facts alone, which `tools/history` derives from the published wheels. `plan.releases`
holds models against them, and `library.stock.check_release` gives that as a verdict.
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
