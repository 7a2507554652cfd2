"""The index: facts about one TensorFlow tree, and their file. `indexer` makes one."""

from resolver.index.bundle import bundled_index, bundled_versions
from resolver.index.index import Index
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
