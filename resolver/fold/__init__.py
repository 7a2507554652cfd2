"""Precompute a graph's constant subgraphs, so that it needs fewer kernels."""

from resolver.fold.folding import Folded, fold

__all__ = ["Folded", "fold"]
