"""Folds per-channel scales and shifts, such as batch norms, into the layer before them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from resolver.fold.worker.arrays import Value
from resolver.fold.worker.body import control_inputs, data_inputs
from resolver.fold.worker.optimizer.draft import FLOAT, Draft, add_control_inputs, replace_op
from resolver.reference.worker.graphdefs import attr, producer

_BATCH_NORMS = ("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
_LARGEST_SHIFT = 1e4
"""A larger one rounds the sum, which graphs rely on: `x + 2**23 - 2**23` is a whole number."""


class _Affine(NamedTuple):
    """`x * scale + shift`, with a number for each channel or one for all."""

    scale: Any = 1.0
    shift: Any = 0.0


def is_layer(node: Any) -> bool:
    """Whether a node is a product of floats whose last axis has the channels."""
    if node.op not in ("MatMul", "Conv2D", "DepthwiseConv2dNative"):
        return False
    return node.attr["T"].type == FLOAT and (node.op == "MatMul" or has_channels_last(node))


def has_channels_last(node: Any) -> bool:
    return bool(attr(node, "data_format").s == b"NHWC")


def channels_of(layer: Any, weights: Any) -> int:
    if layer.op == "DepthwiseConv2dNative":
        return int(weights.shape[2] * weights.shape[3])
    return int(weights.shape[0 if attr(layer, "transpose_b").b else -1])


def fold_into_weights(draft: Draft) -> None:
    """Fold the scales and shifts after each layer into its weights and at most one `BiasAdd`."""
    users = draft.users()
    for layer in list(filter(is_layer, draft.messages)):
        weights = draft.constant(layer.input[1])
        if weights is None or weights.ndim != (2 if layer.op == "MatMul" else 4):
            continue
        channels = channels_of(layer, weights)
        chain, total = [layer], _Affine(np.ones(channels), np.zeros(channels))
        while True:
            reader = draft.only_reader(chain[-1], users)
            step = reader and _affine(draft, reader, chain[-1].name, weights.ndim, channels)
            if not step or not _has_one_output(draft, reader, users):
                break
            if np.any(np.abs(step.shift) > _LARGEST_SHIFT):
                break
            total = _Affine(total.scale * step.scale, total.shift * step.scale + step.shift)
            chain.append(reader)
        if [node.op for node in chain[1:]] not in ([], ["BiasAdd"]):
            _apply(draft, chain, weights, total)
    draft.prune()


def _has_one_output(draft: Draft, node: Any, users: dict[str, list[Any]]) -> bool:
    """Whether nothing can see the statistics that a batch norm also gives."""
    if node.op not in _BATCH_NORMS:
        return True
    read = [tensor for user in users[node.name] for tensor in draft.reads(user)]
    return node.name not in draft.roots and not any(x for name, x in read if name == node.name)


def _affine(draft: Draft, node: Any, source: str, rank: int, channels: int) -> _Affine | None:
    """What a node does to the output of `source`, if that is to scale and shift each channel."""
    if node.op not in ("BiasAdd", "Add", "AddV2", "Sub", "Mul", "RealDiv", *_BATCH_NORMS):
        return None
    inputs = data_inputs(node)
    is_first = producer(inputs[0]) == source
    operands = [draft.constant(each) for each in inputs if producer(each) != source]
    for each in operands:
        if each is None or each.ndim > rank or each.shape[-1:] not in ((), (1,), (channels,)):
            return None
        if each.size != (each.shape[-1] if each.ndim else 1):
            return None
    first, *others = (each.astype(np.float64).reshape(-1) for each in operands)
    if node.op in ("Add", "AddV2"):
        return _Affine(shift=first)
    if node.op == "Mul":
        return _Affine(scale=first)
    if node.op == "Sub":
        return _Affine(shift=-first) if is_first else _Affine(-1.0, first)
    if not is_first:
        return None
    if node.op == "RealDiv":
        return _Affine(scale=1 / first)
    if not has_channels_last(node) or attr(node, "is_training").b:
        return None
    if node.op == "BiasAdd":
        return _Affine(shift=first)
    offset, mean, variance = others
    scale = first / np.sqrt(variance + attr(node, "epsilon").f)
    return _Affine(scale, offset - mean * scale)


def _apply(draft: Draft, chain: list[Any], weights: Any, total: _Affine) -> None:
    layer, last = chain[0], chain[-1]
    if layer.op == "DepthwiseConv2dNative":
        factors = total.scale.reshape(weights.shape[2:])
    else:
        factors = total.scale[:, None] if attr(layer, "transpose_b").b else total.scale
    is_scaled = np.any(total.scale != 1)
    scaled = Value.of(weights * factors if is_scaled else weights, FLOAT)
    bias = Value.of(total.shift, FLOAT)
    # Infinite weights could add up to NaN, where scaling after the sum gave infinity.
    if not (np.isfinite(scaled.array).all() and np.isfinite(bias.array).all()):
        return
    # A product can be -0 where a sum is +0, and a later division would show that.
    if last.op in ("Mul", "RealDiv") and np.any((total.scale <= 0) & (total.shift == 0)):
        return
    operands = [draft.nodes[name] for node in chain for name, _ in draft.reads(node)]
    waiting = [*chain[1:], *(node for node in operands if node.op == "Const")]
    waits = [edge for node in waiting for edge in control_inputs(node)]
    if is_scaled:
        layer.input[1] = draft.add_constant(f"{layer.name}/weights", scaled, layer.input[1])
    if bias.array.any():
        shift = draft.add_constant(f"{last.name}/bias", bias, layer.input[1])
        replace_op(last, "BiasAdd", [layer.name, shift], T=FLOAT)
    else:
        replace_op(last, "Identity", [layer.name], T=FLOAT)
    add_control_inputs(last, waits)
