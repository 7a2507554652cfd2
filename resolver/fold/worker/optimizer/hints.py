"""Marks the nodes that the static runtime's fused kernels compute faster.

A hint changes nothing about what a graph computes, and other runtimes ignore it. The kernels are in
`native/fused`, and check for themselves that they fit the nodes.
"""

from __future__ import annotations

from collections import Counter
from typing import Any

from resolver import kernel_hints
from resolver.fold.worker.body import data_inputs
from resolver.fold.worker.int8_form import dequantizing_nodes
from resolver.fold.worker.optimizer.draft import FLOAT, Draft
from resolver.fold.worker.optimizer.layers import has_channels_last
from resolver.fold.worker.optimizer.packing import LEAST_WEIGHTS, has_packed_kernel
from resolver.fold.worker.optimizer.shapes import Shapes
from resolver.fold.worker.purity import overwrites_tensors
from resolver.kernel_hints import LAYERS
from resolver.reference.worker.graphdefs import attr, producer

_LEAST_ROW = 16
"""Shorter rows are not worth computing one by one."""
_LONGEST_CHAIN = 40
_ELEMENTWISE = (
    *("Add", "AddV2", "BiasAdd", "Sub", "Mul", "RealDiv", "SquaredDifference", "Maximum"),
    *("Minimum", "Square", "Neg", "Relu", "Relu6", "Elu", "Sigmoid", "Tanh", "Erf", "Rsqrt"),
)


def add_hints(draft: Draft) -> None:
    for node in draft.messages:
        if _hint_of(node) != kernel_hints.INT8:
            node.attr.pop(kernel_hints.ATTRIBUTE, None)
    # A fused kernel reads its inputs at another time than its nodes would.
    if overwrites_tensors(draft.graph):
        return
    users, shapes = draft.users(), Shapes(draft)
    layers = [node for node in draft.messages if _can_pack(draft, shapes, users, node)]
    sizes = (draft.constant(node.input[LAYERS[node.op][0]]).size for node in layers)
    if max(sizes, default=0) < LEAST_WEIGHTS and not any(map(_hint_of, draft.messages)):
        return
    for node in layers:
        _mark(node, kernel_hints.PACKED)
    # The nodes that dequantize weights belong to their layers, as do those after a depthwise one.
    taken = dequantizing_nodes(draft.nodes)
    for node in filter(_is_float, draft.messages):
        if node.op == "MaxPool" and has_channels_last(node):
            _mark(node, kernel_hints.POOLING)
        parts = _depthwise(draft, users, node) if node.op == "DepthwiseConv2dNative" else []
        if parts:
            _mark(parts[-1], kernel_hints.DEPTHWISE)
            taken.update(part.name for part in parts)
    _mark_chains(draft, shapes, users, taken)


def _hint_of(node: Any) -> str:
    return str(attr(node, kernel_hints.ATTRIBUTE).s.decode(errors="replace"))


def _mark(node: Any, hint: str) -> None:
    node.attr[kernel_hints.ATTRIBUTE].s = hint.encode()


def _is_float(node: Any) -> bool:
    return bool(attr(node, "T").type == FLOAT)


def _can_pack(draft: Draft, shapes: Shapes, users: dict[str, list[Any]], layer: Any) -> bool:
    """Whether a layer has constant weights, which nothing needs in another layout."""
    if layer.op not in LAYERS or not _is_float(layer) or _hint_of(layer):
        return False
    position, bias = LAYERS[layer.op]
    reference = layer.input[position]
    weights = draft.constant(reference)

    def packs_alike(node: Any) -> bool:
        return bool(
            node.op == layer.op
            and node.input[position] == reference
            and data_inputs(node).count(reference) == 1
            and attr(node, "transpose_b").b == attr(layer, "transpose_b").b
            and (not bias or node.input[bias] == layer.input[bias])
            and has_packed_kernel(draft, shapes, node, weights)
        )

    return weights is not None and all(map(packs_alike, users[producer(reference)]))


def _depthwise(draft: Draft, users: dict[str, list[Any]], layer: Any) -> list[Any]:
    """The layer with its bias and activation, or nothing if the fused kernel cannot take it."""
    weights = draft.constant(layer.input[1])
    if weights is None or weights.ndim != 4 or not has_channels_last(layer):
        return []
    height, width, channels, multiplier = weights.shape
    if multiplier != 1 or channels % 4 or height * width > 25:
        return []
    parts = [layer]
    reader = draft.only_reader(layer, users)
    if reader and reader.op == "BiasAdd" and draft.constant(reader.input[1]) is not None:
        parts.append(reader)
        reader = draft.only_reader(reader, users)
    if reader and reader.op in ("Relu", "Relu6"):
        parts.append(reader)
    return parts


def _mark_chains(
    draft: Draft, shapes: Shapes, users: dict[str, list[Any]], taken: set[str]
) -> None:
    """A node joins a chain if all its readers are in that one. Otherwise it ends a new chain."""
    ends: dict[str, str] = {}
    lengths: Counter[str] = Counter()
    for node in reversed(draft.ordered()):
        if node.name in taken or node.name in draft.fed or not _has_rows(draft, shapes, node):
            continue
        chains = {ends.get(user.name, "") for user in users[node.name]}
        end = chains.pop() if len(chains) == 1 and node.name not in draft.roots else ""
        # A value with fewer rows than the result would be computed again for each that it serves.
        if end and lengths[end] < _LONGEST_CHAIN and _rows(shapes, node.name) == _rows(shapes, end):
            _mark(node, kernel_hints.ABSORBED)
        else:
            _mark(node, kernel_hints.ELEMENTWISE)
            end = node.name
        ends[node.name] = end
        lengths[end] += 1


def _rows(shapes: Shapes, name: str) -> list[int]:
    return (shapes.of(name) or [])[:-1]


def _has_rows(draft: Draft, shapes: Shapes, node: Any) -> bool:
    """Whether a node can be computed quickly along its last axis."""
    if node.op not in (*_ELEMENTWISE, "Mean") or not _is_float(node):
        return False
    result, operands = shapes.of(node.name), [shapes.of(each) for each in data_inputs(node)]
    if not result:
        return False
    if node.op == "Mean":
        axis, sizes = draft.constant(node.input[1]), operands[0] or [0]
        is_last = axis is not None and axis.size == 1 and axis.item() in (-1, len(sizes) - 1)
        return is_last and attr(node, "keep_dims").b and sizes[-1] >= _LEAST_ROW
    if node.op == "Rsqrt":
        return result[-1] == 1
    if node.op == "BiasAdd" and not has_channels_last(node):
        return False
    is_flat = all(each is not None and (each == result or set(each) <= {1}) for each in operands)
    return is_flat or result[-1] >= _LEAST_ROW
