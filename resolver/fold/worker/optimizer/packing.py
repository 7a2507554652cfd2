"""Which layers the static runtime can compute from packed weights, whether floats or int8."""

from __future__ import annotations

from typing import Any

from resolver.fold.worker.optimizer.draft import Draft
from resolver.fold.worker.optimizer.fusing import ACTIVATIONS
from resolver.fold.worker.optimizer.layers import has_channels_last
from resolver.fold.worker.optimizer.shapes import Shapes
from resolver.kernel_hints import LAYERS
from resolver.reference.worker.graphdefs import attr

LEAST_WEIGHTS = 4096
"""A smaller layer gains too little for the size of the kernels."""
_FUSIONS = [[b"BiasAdd"], *([b"BiasAdd", each.encode()] for each in ACTIVATIONS)]


def has_packed_kernel(draft: Draft, shapes: Shapes, layer: Any, weights: Any) -> bool:
    bias = LAYERS[layer.op][1]
    if bias and draft.constant(layer.input[bias]) is None:
        return False
    if layer.op.startswith("_Fused") and list(attr(layer, "fused_ops").list.s) not in _FUSIONS:
        return False
    if "Conv2D" not in layer.op:
        is_plain = not attr(layer, "transpose_a").b and not attr(layer, "use_peephole").b
        return is_plain and bool(weights.ndim == 2)
    if weights.ndim != 4 or not has_channels_last(layer):
        return False
    # Only the depths reveal a convolution with groups.
    return bool((shapes.of(layer.input[0]) or [])[-1:] == [weights.shape[2]])
