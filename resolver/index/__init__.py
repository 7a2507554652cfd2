"""The index: the ops, kernels and Bazel targets of one TensorFlow tree. `indexer` makes one."""

from resolver.index.index import Index, bundled_index, bundled_versions
from resolver.index.records import AttrDef, Kernel, OpDef, Problem, Release, Target

__all__ = [
    "AttrDef",
    "Index",
    "Kernel",
    "OpDef",
    "Problem",
    "Release",
    "Target",
    "bundled_index",
    "bundled_versions",
]
