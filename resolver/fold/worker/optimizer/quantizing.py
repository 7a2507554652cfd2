"""Stores the weights of large layers and embedding tables as int8. See `int8_form`."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import tensorflow as tf

from resolver.fold.worker.arrays import Value
from resolver.fold.worker.body import control_inputs, copy_public_attrs, data_inputs
from resolver.fold.worker.optimizer.draft import FLOAT, Draft, add_control_inputs, replace_op
from resolver.fold.worker.optimizer.packing import LEAST_WEIGHTS, has_packed_kernel
from resolver.fold.worker.optimizer.patterns import source
from resolver.fold.worker.optimizer.shapes import Shapes
from resolver.fold.worker.purity import overwrites_tensors
from resolver.kernel_hints import ATTRIBUTE, INT8, LAYERS, RAW_INPUT
from resolver.reference.worker.graphdefs import attr, producer
from resolver.traversal import reachable

_INT8 = tf.int8.as_datatype_enum
_LEAST_DEPTH = 8
"""A layer with fewer input channels, such as a picture's colours, is no faster in int8."""
_LEAST_TABLE, _LEAST_ROW = 1 << 14, 16
_PRODUCT = re.compile("MatMul|Conv[23][dD]|Einsum|LSTM|GRU")
_INDICES = (tf.int32.as_datatype_enum, tf.int64.as_datatype_enum)
"""Feeds of these types pick rows of an embedding table, whose features are alike in size."""


def quantize(draft: Draft) -> int:
    """Return the number of layers and lookups that now have int8 weights."""
    if overwrites_tensors(draft.graph):
        return 0
    count = _quantize_layers(draft)
    draft.prune()
    count += _quantize_tables(draft)
    draft.prune()
    return count


def _quantize_layers(draft: Draft) -> int:
    layers = [node for node in draft.messages if node.op in LAYERS and node.name not in draft.fed]
    for node in layers:
        _absorb_transpose(draft, node)
    shapes, raw, count = Shapes(draft), _raw_nodes(draft), 0
    made: dict[tuple[object, ...], str] = {}
    for node in layers:
        position, bias = LAYERS[node.op]
        weights = _float_weights(draft, node.input[position], LEAST_WEIGHTS)
        if weights is None or not has_packed_kernel(draft, shapes, node, weights):
            continue
        is_transposed = attr(node, "transpose_b").b
        if weights.shape[-1 if is_transposed else -2] < _LEAST_DEPTH:
            continue
        # The kernel packs the bias with the weights, so only equal layers share theirs.
        axis = 0 if is_transposed else weights.ndim - 1
        is_raw = producer(node.input[1 if "LSTM" in node.op else 0]) in raw
        key = (node.op, node.input[position], bias and node.input[bias], axis, is_raw)
        if key not in made:
            name = producer(node.input[position])
            made[key] = _dequantized(draft, name, *_constants(draft, name, weights, axis))
        node.input[position] = made[key]
        node.attr[ATTRIBUTE].s = INT8.encode()
        if is_raw:
            node.attr[RAW_INPUT].b = True
        count += 1
    return count


def _raw_nodes(draft: Draft) -> set[str]:
    """The nodes whose values come from what a client feeds, through no product."""
    users = draft.users()

    def readers(name: str) -> list[str]:
        return [user.name for user in users[name]]

    fed = (x for x in draft.messages if x.op.startswith("Placeholder") or x.name in draft.fed)
    features = (node.name for node in fed if attr(node, "dtype").type not in _INDICES)
    products = (node.name for node in draft.messages if _PRODUCT.search(node.op))
    return set(reachable(features, readers)) - set(reachable(products, readers))


def _absorb_transpose(draft: Draft, node: Any) -> None:
    """An output layer that is tied to an embedding table may transpose that in every run."""
    transpose = source(draft, node.input[1], "Transpose") if "MatMul" in node.op else None
    if transpose and draft.constant(transpose.input[0]) is not None:
        order = draft.constant(transpose.input[1])
        if order is not None and order.tolist() == [1, 0]:
            node.attr["transpose_b"].b = not attr(node, "transpose_b").b
            node.input[1] = transpose.input[0]
            add_control_inputs(node, control_inputs(transpose))


def _float_weights(draft: Draft, reference: str, least: int) -> Any:
    """The value of a large and finite constant, outside any loop or branch. Otherwise None."""
    weights = None if draft.nodes[producer(reference)].input else draft.constant(reference)
    if weights is None or weights.dtype != np.float32 or weights.size < least:
        return None
    return weights if np.isfinite(weights).all() else None


def _quantize_tables(draft: Draft) -> int:
    """A table that anything else reads would only be stored twice."""
    users, count = draft.users(), 0
    for name in [node.name for node in draft.messages if node.op == "Const"]:
        if not all(_takes_rows(draft, node, name) for node in users[name]):
            continue
        table = _float_weights(draft, name, _LEAST_TABLE)
        if table is None or table.ndim != 2 or table.shape[1] < _LEAST_ROW:
            continue
        constants = _constants(draft, name, table, 0)
        for node in users[name]:
            parts = [draft.add(f"{node.name}/{x}", node.op) for x in ("int8", "scales")]
            for position, part in enumerate(parts):
                part.input[:] = [constants[position], *node.input[1:]]
                copy_public_attrs(node, part)
            parts[0].attr["Tparams"].type = _INT8
            cast = draft.add(f"{node.name}/Cast", "Cast", [parts[0].name], SrcT=_INT8, DstT=FLOAT)
            replace_op(node, "Mul", [cast.name, parts[1].name], T=FLOAT)
            count += 1
    return count


def _takes_rows(draft: Draft, node: Any, table: str) -> bool:
    if node.op not in ("Gather", "GatherV2") or node.name in draft.fed:
        return False
    if producer(node.input[0]) != table or attr(node, "batch_dims").i:
        return False
    axes = [draft.constant(each) for each in data_inputs(node)[2:]]
    return all(axis is not None and axis.size == 1 and axis.item() in (0, -2) for axis in axes)


def _constants(draft: Draft, name: str, weights: Any, axis: int) -> tuple[str, str]:
    """The integers, and the scale of each index along `axis`, shaped to multiply them."""
    others = tuple(each for each in range(weights.ndim) if each != axis)
    scales = np.abs(weights).max(others, keepdims=True) / np.float32(127)
    # Kernels need normal numbers. The weights of such a channel all become zero.
    scales[scales < np.finfo(np.float32).tiny] = 1
    integers = Value.of(np.rint(weights / scales), tf.int8)
    vector = Value.of(scales.reshape(-1) if axis else scales, FLOAT)
    return (
        draft.add_constant(f"{name}/int8", integers, name),
        draft.add_constant(f"{name}/scales", vector, name),
    )


def _dequantized(draft: Draft, name: str, integers: str, scales: str) -> str:
    cast = draft.add(f"{name}/Cast", "Cast", [integers], SrcT=_INT8, DstT=FLOAT)
    return str(draft.add(f"{name}/dequantized", "Mul", [cast.name, scales], T=FLOAT).name)
