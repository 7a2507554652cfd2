"""Cheaper ways to compute the same thing, one node at a time."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from resolver.fold.worker.arrays import Value
from resolver.fold.worker.body import control_inputs, data_inputs
from resolver.fold.worker.optimizer.draft import FLOAT, Draft, add_control_inputs, replace_op
from resolver.fold.worker.optimizer.shapes import UNKNOWN, Shapes
from resolver.fold.worker.purity import overwrites_tensors
from resolver.reference.worker.graphdefs import attr, producer

_INT32 = tf.int32.as_datatype_enum


def simplify(draft: Draft, shapes: Shapes) -> None:
    # Each rule turns a copy into an alias, or reads an input at another time.
    if overwrites_tensors(draft.graph):
        return
    for node in list(draft.messages):
        if node.op in _RULES and node.name not in draft.fed:
            _RULES[node.op](draft, shapes, node)


def _scalar(draft: Draft, reference: str) -> Any:
    """The value of an input, if it is a constant that cannot change a shape by broadcasting."""
    node = draft.nodes[producer(reference)]
    if node.op != "Const" or node.attr["value"].tensor.tensor_shape.dim:
        return None
    return draft.constant(reference)


def _make_identity(node: Any, reference: str, dtype: int) -> None:
    """Make a node an identity of one input. Its other inputs become control inputs."""
    others = ["^" + producer(each) for each in data_inputs(node) if each != reference]
    replace_op(node, "Identity", [reference], T=dtype)
    add_control_inputs(node, others)


def _power(draft: Draft, _: Shapes, node: Any) -> None:
    base, exponent = data_inputs(node)
    power, dtype = _scalar(draft, exponent), node.attr["T"].type
    if power is None or power not in (2, 3):
        return
    if power == 2:
        replace_op(node, "Square", [base], T=dtype)
    else:
        square = draft.add(f"{node.name}/square", "Square", [base], T=dtype)
        replace_op(node, "Mul", [base, square.name], T=dtype)
    add_control_inputs(node, control_inputs(draft.nodes[producer(exponent)]))


def _times_one(draft: Draft, _: Shapes, node: Any) -> None:
    left, right = data_inputs(node)
    if _scalar(draft, right) == 1:
        _make_identity(node, left, node.attr["T"].type)
    elif node.op == "Mul" and _scalar(draft, left) == 1:
        _make_identity(node, right, node.attr["T"].type)


def _cast(_: Draft, __: Shapes, node: Any) -> None:
    if node.attr["SrcT"].type == node.attr["DstT"].type:
        _make_identity(node, node.input[0], node.attr["DstT"].type)


def _transpose(draft: Draft, _: Shapes, node: Any) -> None:
    order = draft.constant(node.input[1])
    if order is not None and order.tolist() == list(range(order.size)):
        _make_identity(node, node.input[0], node.attr["T"].type)


def _einsum(draft: Draft, shapes: Shapes, node: Any) -> None:
    """A dense layer that is written as `abc,cde->abde` becomes a `MatMul`, which can be fused."""
    inputs = data_inputs(node)
    if len(inputs) != 2 or node.attr["T"].type != FLOAT:
        return
    operands, _, result = node.attr["equation"].s.decode().partition("->")
    left, _, right = operands.partition(",")
    sizes, weights = shapes.of(inputs[0]), draft.constant(inputs[1])
    if sizes is None or weights is None or not weights.size or not (left + right).isalpha():
        return
    summed = "".join(letter for letter in left if letter in right)
    kept = len(left) - len(summed)
    is_dense = (
        summed
        and left.endswith(summed)
        and right.startswith(summed)
        and result == left[:kept] + right[len(summed) :]
        and len(set(result + summed)) == len(result + summed)
        and sizes[kept:] == list(weights.shape[: len(summed)])
    )
    if not is_dense or 0 in sizes:
        return
    depth = int(np.prod(sizes[kept:]))

    def constant(name: str, numbers: Any, dtype: int = _INT32) -> str:
        return draft.add_constant(f"{node.name}/{name}", Value.of(numbers, dtype), inputs[0])

    outer, inner = sizes[:kept], list(weights.shape[len(summed) :])
    if outer.count(UNKNOWN) < 2:
        shape = constant("shape", outer + inner)
    else:
        whole = draft.add(f"{node.name}/input_shape", "Shape", inputs[:1], T=FLOAT).name
        bounds = [constant("begin", [0]), constant("size", [kept])]
        front = draft.add(f"{node.name}/outer", "Slice", [whole, *bounds], T=_INT32, Index=_INT32)
        parts = [front.name, constant("inner", inner), constant("axis", 0)]
        joined = draft.add(f"{node.name}/shape", "ConcatV2", parts, T=_INT32)
        joined.attr["N"].i = 2
        shape = joined.name
    flat = [inputs[0], constant("rows_shape", [-1, depth])]
    rows = draft.add(f"{node.name}/rows", "Reshape", flat, T=FLOAT).name
    matrix = constant("weights", weights.reshape(depth, -1), FLOAT)
    product = draft.add(f"{node.name}/MatMul", "MatMul", [rows, matrix], T=FLOAT)
    add_control_inputs(product, control_inputs(draft.nodes[producer(inputs[1])]))
    replace_op(node, "Reshape", [product.name, shape], T=FLOAT)


def _padded_convolution(draft: Draft, _: Shapes, node: Any) -> None:
    """A convolution pads with zeros by itself, and needs no copy of its input for that."""
    pad = draft.nodes[producer(node.input[0])]
    if pad.op != "Pad" or pad.name in draft.roots or node.attr["T"].type != FLOAT:
        return
    amounts = draft.constant(pad.input[1])
    if amounts is None or amounts.shape != (4, 2) or amounts[[0, 3]].any() or amounts.min() < 0:
        return
    if node.attr["padding"].s == b"VALID" and attr(node, "data_format").s == b"NHWC":
        node.input[0] = pad.input[0]
        add_control_inputs(
            node, [*control_inputs(pad), *control_inputs(draft.nodes[producer(pad.input[1])])]
        )
        node.attr["padding"].s = b"EXPLICIT"
        node.attr["explicit_paddings"].list.i[:] = amounts.reshape(-1).tolist()


_RULES = {
    "Pow": _power,
    "Mul": _times_one,
    "RealDiv": _times_one,
    "Cast": _cast,
    "Transpose": _transpose,
    "Einsum": _einsum,
    "Conv2D": _padded_convolution,
    "DepthwiseConv2dNative": _padded_convolution,
}
